#include "runtime/worker_engine.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <system_error>

#include "base/text.h"
#include "format/encode.h"
#include "platform/child_process.h"
#include "platform/folder.h"
#include "runtime/locations.h"
#include "runtime/protocol.h"

namespace onnxsmith {
namespace {

using Cause = RuntimeFailure::Cause;

constexpr size_t kStatusBytes = sizeof(Status);

bool names_cpu(std::string_view provider) {
  const std::string name = lower_case(trim(provider));
  return name == "cpu" || name == "cpuexecutionprovider";
}

class WorkerEngine final : public Engine, private Session {
 public:
  WorkerEngine(EngineSetup setup, RuntimeBudget budget) : setup_(std::move(setup)), budget_(budget) {
    if (names_cpu(setup_.provider)) setup_.provider.clear();
  }

  EngineKind kind() const override { return setup_.kind; }
  std::string provider() const override { return setup_.provider; }
  std::string version() override;
  Session& load(ModelSource model) override;

 private:
  std::vector<RuntimeValue> run(const Feeds& feeds, const std::vector<std::string>& outputs,
                                std::optional<std::chrono::milliseconds> patience) override;
  const Magnitudes& magnitudes() const override { return magnitudes_; }
  std::chrono::nanoseconds duration() const override { return duration_; }
  std::vector<OperatorTime> operator_times() override;
  void start();
  void start_with(const std::string& library);
  void send_model();
  std::string await_reply();
  std::string exchange(const MessageWriter& request);

  EngineSetup setup_;
  RuntimeBudget budget_;
  std::optional<ChildProcess> child_;
  std::string version_;
  ModelSource model_;
  Deadline deadline_;
  Magnitudes magnitudes_;
  std::chrono::nanoseconds duration_{};
};

std::string WorkerEngine::version() {
  if (version_.empty()) start();
  return version_;
}

void WorkerEngine::start() {
  const std::vector<std::string> libraries =
      setup_.library.empty() ? library_paths(kind()) : std::vector{absolute_path(setup_.library).string()};
  if (libraries.empty()) throw RuntimeFailure(Cause::unavailable, name() + " was not found");
  std::optional<RuntimeFailure> first_failure;
  for (const std::string& library : libraries) {
    try {
      start_with(library);
      setup_.library = library;
      return;
    } catch (const RuntimeFailure& failure) {
      if (!first_failure) first_failure = failure;
    }
  }
  throw RuntimeFailure(*first_failure);
}

void WorkerEngine::start_with(const std::string& library) {
  deadline_ = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  // A GPU driver reserves far more address space than it uses.
  const std::uint64_t memory = setup_.provider.empty() ? budget_.memory : INT64_MAX;
  try {
    std::vector<std::string> command{worker_path(), name(), library, std::to_string(memory), setup_.provider};
    for (const std::filesystem::path& path : setup_.custom_ops) command.push_back(absolute_path(path).string());
    child_.emplace(command);
    version_ = MessageReader(std::string_view(await_reply()).substr(kStatusBytes)).text();
  } catch (const std::system_error& error) {
    throw RuntimeFailure(Cause::unavailable, fmt::format("cannot start {}: {}", quote(worker_path()), error.what()));
  } catch (const RuntimeFailure& failure) {
    child_.reset();
    throw RuntimeFailure(Cause::unavailable,
                         fmt::format("cannot load {} from {}: {}", name(), quote(library), failure.what()));
  }
}

Session& WorkerEngine::load(ModelSource model) {
  model_ = std::move(model);
  send_model();
  return *this;
}

void WorkerEngine::send_model() {
  if (!child_) start();
  deadline_ = std::chrono::steady_clock::now() + budget_.time;
  // Protobuf merges what is appended to a message, so the file itself stays as it is.
  const std::string appended = model_.bytes + encode_added_outputs(model_.added_outputs);
  exchange(MessageWriter()
               .number(Request::load)
               .text(model_.path.string())
               .text(appended)
               .number(model_.optimization)
               .number(budget_.threads)
               .text(model_.profile.string()));
}

std::vector<RuntimeValue> WorkerEngine::run(const Feeds& feeds, const std::vector<std::string>& outputs,
                                            std::optional<std::chrono::milliseconds> patience) {
  if (!child_) send_model();
  deadline_ = std::chrono::steady_clock::now() + std::min(budget_.time, patience.value_or(budget_.time));
  MessageWriter request;
  request.number(Request::run).number(feeds.size());
  for (const auto& [name, data] : feeds) request.text(name).data(data);
  request.number(outputs.size());
  for (const std::string& name : outputs) request.text(name);

  const std::string reply = exchange(request);
  MessageReader reader(std::string_view(reply).substr(kStatusBytes));
  std::vector<RuntimeValue> results(outputs.size());
  for (RuntimeValue& result : results) result = reader.data();
  magnitudes_.clear();
  for (std::int64_t left = reader.number(); left > 0; --left) {
    float& largest = magnitudes_[std::string(reader.text())];
    largest = std::bit_cast<float>(static_cast<std::uint32_t>(reader.number()));
  }
  duration_ = std::chrono::nanoseconds(reader.number());
  return results;
}

std::vector<OperatorTime> WorkerEngine::operator_times() {
  const std::string reply = exchange(MessageWriter().number(Request::end_profile));
  MessageReader reader(std::string_view(reply).substr(kStatusBytes));
  std::map<std::string, OperatorTime> by_operator;
  double all = 0;
  for (std::int64_t left = reader.number(); left > 0; --left) {
    OperatorTime& time = by_operator[std::string(reader.text())];
    const auto microseconds = static_cast<double>(reader.number());
    ++time.nodes;
    time.share += microseconds;
    all += microseconds;
  }
  std::vector<OperatorTime> times;
  times.reserve(by_operator.size());
  for (const auto& [op, time] : by_operator) times.push_back({op, time.nodes, all > 0 ? time.share / all : 0});
  std::ranges::stable_sort(times, std::greater(), &OperatorTime::share);
  return times;
}

std::string WorkerEngine::exchange(const MessageWriter& request) {
  // If this fails, so does the wait, which tells why.
  child_->channel().send(request.bytes(), deadline_);
  return await_reply();
}

std::string WorkerEngine::await_reply() {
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
  switch (static_cast<Status>(reader.number())) {
    case Status::ok: return std::move(*reply);
    case Status::out_of_memory:
      throw RuntimeFailure(Cause::out_of_memory,
                           fmt::format("it went over the memory budget of {}", format_bytes(budget_.memory)));
    case Status::model_too_new:
      throw RuntimeFailure(
          Cause::unavailable,
          fmt::format("{} {} is too old for this opset or IR version (give a newer one with --runtime-library)", name(),
                      version_));
    case Status::unknown_operator: throw RuntimeFailure(Cause::unknown_operator, std::string(reader.text()));
    default: throw RuntimeFailure(Cause::refused, std::string(reader.text()));
  }
}

}  // namespace

std::unique_ptr<Engine> make_engine(EngineSetup setup, RuntimeBudget budget) {
  return std::make_unique<WorkerEngine>(std::move(setup), budget);
}

}  // namespace onnxsmith
