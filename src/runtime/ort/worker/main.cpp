// onnxsmith-runtime LIBRARY MEMORY_LIMIT PROVIDER: serves the requests of runtime/protocol.h until its parent goes.

#include <cstdio>
#include <cstdlib>
#include <optional>

#include "platform/child_process.h"
#include "base/text.h"
#include "runtime/ort/worker/ort.h"

namespace onnxsmith {
namespace {

void serve(Ort& ort, MessageReader request, MessageWriter& reply) {
  if (static_cast<Request>(request.number()) == Request::load) {
    const std::string path(request.text());
    const std::string_view appended = request.text();
    return ort.load(path, appended, request.number() != 0);
  }
  std::vector<std::string> input_names;
  std::vector<RuntimeValue> inputs;
  for (std::int64_t left = request.number(); left > 0; --left) {
    input_names.emplace_back(request.text());
    inputs.push_back(request.data());
  }
  std::vector<std::string> output_names(request.number());
  for (std::string& name : output_names) name = request.text();
  for (const RuntimeValue& output : ort.run(input_names, inputs, output_names)) reply.data(output);
}

template <class Work>
bool answer(Channel& parent, Work work) {
  MessageWriter reply;
  try {
    work(reply.number(Status::ok));
  } catch (const std::exception& error) {
    reply = MessageWriter();
    reply.number(Status::failed).text(error.what());
  }
  return parent.send(reply.bytes());
}

}  // namespace
}  // namespace onnxsmith

int main(int argc, char** argv) {
  using namespace onnxsmith;
  const std::optional<std::int64_t> memory_limit = argc == 4 ? parse_integer(argv[2]) : std::nullopt;
  if (!memory_limit) {
    std::fputs("This program is started by onnxsmith, to run models in ONNX Runtime.\n", stderr);
    return 2;
  }
  Channel parent = connect_to_parent(*memory_limit);
  std::optional<Ort> ort;
  answer(parent, [&](MessageWriter& reply) { reply.text(ort.emplace(argv[1], argv[3]).version()); });
  while (const std::optional<std::string> request = ort ? parent.receive() : std::nullopt) {
    if (!answer(parent, [&](MessageWriter& reply) { serve(*ort, MessageReader(*request), reply); })) break;
  }
  std::_Exit(0);
}
