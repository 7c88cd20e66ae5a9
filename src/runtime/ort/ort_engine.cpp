#include "runtime/ort/ort_engine.h"

#include <fmt/format.h>

#include <algorithm>
#include <system_error>

#include "platform/system.h"
#include "base/text.h"
#include "runtime/ort/locations.h"

namespace onnxsmith {
namespace {

using Cause = RuntimeFailure::Cause;

constexpr size_t kStatusBytes = sizeof(Status);

bool names_cpu(std::string_view provider) {
  const std::string name = lower_case(trim(provider));
  return name == "cpu" || name == "cpuexecutionprovider";
}

// The runtime's messages are long, and studded with its own source locations and signatures.
std::string tidy(std::string_view message) {
  if (const size_t start = message.find(" failed:");
      message.starts_with("Load model from") && start != std::string_view::npos) {
    message.remove_prefix(start + 8);
  }
  std::string text(trim(message));
  std::ranges::replace(text, '\n', ' ');
  for (const std::string_view marker : {".cc:", ".h:"}) {
    const size_t location = text.find(marker);
    if (location == std::string::npos) continue;
    const size_t start = text.rfind(' ', location) + 1;
    const size_t condition = text.find(" was false. ", location);
    const size_t signature = text.find(") ", location);
    const size_t end = condition != std::string::npos   ? condition + 12
                       : signature != std::string::npos ? signature + 2
                                                        : text.find(' ', location);
    text.erase(start, end == std::string::npos ? end : end - start);
  }
  constexpr size_t kLongest = 400;
  return printable(trim(std::string_view(text).substr(0, kLongest))) + (text.size() > kLongest ? "..." : "");
}

}  // namespace

RuntimeBudget RuntimeBudget::for_model(std::uint64_t bytes, std::uint64_t nodes) {
  // A small model can need much: the runtime unfolds a convolution's input, for one.
  const std::uint64_t base_memory = std::min(std::uint64_t{8} << 30, physical_memory() / 2);
  constexpr std::uint64_t kMemoryPerNode = 16 << 10;
  const auto time = std::chrono::seconds(60 + bytes / 10'000'000 + nodes / 500);
  return {time, std::min(base_memory + 4 * bytes + kMemoryPerNode * nodes, physical_memory() / 10 * 9 + bytes)};
}

Runtime::Runtime(std::filesystem::path library, RuntimeBudget budget, std::string provider)
    : library_(std::move(library)), provider_(names_cpu(provider) ? "" : std::move(provider)), budget_(budget) {}

const std::string& Runtime::version() {
  if (version_.empty()) start();
  return version_;
}

void Runtime::start() {
  std::optional<RuntimeFailure> first_failure;
  for (const std::string& library :
       library_.empty() ? runtime_paths() : std::vector{std::filesystem::absolute(library_).string()}) {
    try {
      start_with(library);
      library_ = library;
      return;
    } catch (const RuntimeFailure& failure) {
      if (!first_failure) first_failure = failure;
    }
  }
  throw RuntimeFailure(*first_failure);
}

void Runtime::start_with(const std::string& library) {
  const Deadline work_deadline = std::exchange(deadline_, std::chrono::steady_clock::now() + std::chrono::minutes(1));
  // A GPU driver reserves far more address space than it uses.
  const std::uint64_t memory = provider_.empty() ? budget_.memory : INT64_MAX;
  try {
    child_.emplace(std::vector<std::string>{worker_path(), library, std::to_string(memory), provider_});
    version_ = MessageReader(std::string_view(await_reply()).substr(kStatusBytes)).text();
  } catch (const std::system_error& error) {
    throw RuntimeFailure(Cause::unavailable, fmt::format("cannot start {}: {}", quote(worker_path()), error.what()));
  } catch (const RuntimeFailure& failure) {
    child_.reset();
    throw RuntimeFailure(Cause::unavailable,
                         fmt::format("cannot load ONNX Runtime from {}: {}", quote(library), failure.what()));
  }
  deadline_ = work_deadline;
}

void Runtime::load(ModelSource model) {
  model_ = std::move(model);
  deadline_ = std::chrono::steady_clock::now() + budget_.time;
  send_model();
}

void Runtime::send_model() {
  if (!child_) start();
  exchange(
      MessageWriter().number(Request::load).text(model_.path.string()).text(model_.bytes).number(model_.optimized));
}

std::vector<RuntimeValue> Runtime::run(const Feeds& feeds, const std::vector<std::string>& outputs) {
  if (!child_) send_model();
  MessageWriter request;
  request.number(Request::run).number(feeds.size());
  for (const auto& [name, data] : feeds) request.text(name).data(data);
  request.number(outputs.size());
  for (const std::string& name : outputs) request.text(name);

  const std::string reply = exchange(request);
  MessageReader reader(std::string_view(reply).substr(kStatusBytes));
  std::vector<RuntimeValue> results(outputs.size());
  for (RuntimeValue& result : results) result = reader.data();
  return results;
}

std::string Runtime::exchange(const MessageWriter& request) {
  // If this fails, so does the wait, which tells why.
  child_->channel().send(request.bytes(), deadline_);
  return await_reply();
}

std::string Runtime::await_reply() {
  std::optional<std::string> reply = child_->channel().receive(deadline_);
  if (!reply) {
    const ChildProcess::Ending ending = child_->stop();
    child_.reset();
    if (std::chrono::steady_clock::now() >= deadline_) {
      throw RuntimeFailure(Cause::out_of_time,
                           fmt::format("it went over the time budget of {} s", budget_.time.count() / 1000));
    }
    // A kill comes from outside, usually from a system that is short of memory.
    if (ending.was_killed)
      throw RuntimeFailure(Cause::out_of_memory, "the runtime was killed, perhaps for lack of memory");
    throw RuntimeFailure(Cause::crashed, fmt::format("the runtime crashed ({})", ending.description));
  }
  MessageReader reader(*reply);
  if (static_cast<Status>(reader.number()) == Status::ok) return std::move(*reply);
  const std::string_view message = reader.text();
  for (const std::string_view sign : {"bad_alloc", "Failed to allocate memory", "Cannot allocate memory"}) {
    if (message.find(sign) == std::string_view::npos) continue;
    throw RuntimeFailure(Cause::out_of_memory,
                         fmt::format("it went over the memory budget of {}", format_bytes(budget_.memory)));
  }
  for (const std::string_view sign : {"official support for domain", "Unsupported model IR version"}) {
    if (message.find(sign) == std::string_view::npos) continue;
    throw RuntimeFailure(
        Cause::unavailable,
        fmt::format("ONNX Runtime {} is too old for this opset or IR version (give a newer one with --runtime-library)",
                    version_));
  }
  throw RuntimeFailure(Cause::refused, tidy(message));
}

}  // namespace onnxsmith
