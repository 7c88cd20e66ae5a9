// onnxsmith-runtime ENGINE LIBRARY MEMORY_LIMIT PROVIDER [CUSTOM_OPS...]: serves the requests of runtime/protocol.h
// until its parent goes.

#include <bit>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <optional>

#include "base/text.h"
#include "platform/child_process.h"
#include "runtime/engine_kind.h"
#include "runtime/openvino/worker/openvino.h"
#include "runtime/openvino/worker/wording.h"
#include "runtime/ort/worker/ort.h"
#include "runtime/ort/worker/wording.h"

namespace onnxsmith {
namespace {

void serve(Backend& backend, LoadRequest& model, MessageReader request, MessageWriter& reply) {
  const auto kind = static_cast<Request>(request.number());
  if (kind == Request::end_profile) {
    const std::vector<NodeTime> times = backend.end_profile();
    reply.number(times.size());
    for (const NodeTime& time : times) reply.text(time.op).number(time.microseconds);
    return;
  }
  if (kind == Request::load) {
    model.path = request.text();
    model.appended = request.text();
    model.optimization = static_cast<Optimization>(request.number());
    model.threads = static_cast<unsigned>(request.number());
    model.profile = request.text();
    return backend.load(model);
  }
  std::vector<std::string> input_names;
  std::vector<RuntimeValue> inputs;
  for (std::int64_t left = request.number(); left > 0; --left) {
    input_names.emplace_back(request.text());
    inputs.push_back(request.data());
  }
  std::vector<std::string> output_names(request.number());
  for (std::string& name : output_names) name = request.text();
  const BackendRun run = backend.run(input_names, inputs, output_names);
  for (const RuntimeValue& output : run.outputs) reply.data(output);
  reply.number(run.magnitudes.size());
  for (const auto& [label, largest] : run.magnitudes) reply.text(label).number(std::bit_cast<std::uint32_t>(largest));
  reply.number(run.duration.count());
}

template <class Work>
bool answer(Channel& parent, const Wording& wording, const LoadRequest& model, Work work) {
  MessageWriter reply;
  try {
    work(reply.number(Status::ok));
  } catch (const std::exception& error) {
    reply = MessageWriter();
    const Failure failure = classify(error, wording, model);
    reply.number(failure.status).text(failure.message);
  }
  return parent.send(reply.bytes());
}

}  // namespace
}  // namespace onnxsmith

int main(int argc, char** argv) {
  using namespace onnxsmith;
  const std::optional<std::int64_t> memory_limit = argc >= 5 ? parse_integer(argv[3]) : std::nullopt;
  if (!memory_limit) {
    std::fputs("This program is started by onnxsmith, to run models.\n", stderr);
    return 2;
  }
  Channel parent = connect_to_parent(*memory_limit);
  const bool is_openvino = argv[1] == title_of(EngineKind::openvino);
  const Wording wording = is_openvino ? openvino_wording() : ort_wording();
  std::unique_ptr<Backend> backend;
  LoadRequest model;
  answer(parent, wording, model, [&](MessageWriter& reply) {
    if (is_openvino) {
      backend = open_openvino(argv[2], argv[4]);
    } else {
      backend = std::make_unique<Ort>(argv[2], argv[4], std::vector<std::string>(argv + 5, argv + argc));
    }
    reply.text(backend->version());
  });
  while (const std::optional<std::string> request = backend ? parent.receive() : std::nullopt) {
    const auto work = [&](MessageWriter& reply) { serve(*backend, model, MessageReader(*request), reply); };
    if (!answer(parent, wording, model, work)) break;
  }
  std::_Exit(0);
}
