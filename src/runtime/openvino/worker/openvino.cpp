#include "runtime/openvino/worker/openvino.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <optional>

#include "base/text.h"
#include "platform/folder.h"
#include "platform/mapped_file.h"
#include "runtime/openvino/worker/tensors.h"

namespace onnxsmith {
namespace {

constexpr const char* kCpu = "CPU";

// By the name that OpenVINO gives an input, of several that it may have.
using FedInputs = std::map<std::string, const RuntimeValue*>;
using Ranks = std::map<std::string, std::int64_t>;

// Earlier releases number the element types otherwise.
bool is_new_enough(std::string_view version) {
  const std::vector<std::string_view> parts = split(version, '.');
  return parts.size() > 1 &&
         std::pair(parse_integer(parts[0]).value_or(0), parse_integer(parts[1]).value_or(0)) >= std::pair(2025, 1);
}

// Names and values in turn. Left to itself, OpenVINO computes in 16 bits where the device can, and rounds the operands
// of some products to 8 bits. That is part of a run's time, but would blur a comparison.
std::vector<std::string> properties_for(const LoadRequest& request, const std::string& device) {
  std::vector<std::string> properties;
  const auto set = [&](const char* name, const std::string& value) {
    properties.insert(properties.end(), {name, value});
  };
  if (request.optimization < Optimization::deployed) set("EXECUTION_MODE_HINT", "ACCURACY");
  if (device == kCpu && request.optimization != Optimization::timed) set("INFERENCE_PRECISION_HINT", "f32");
  if (device == kCpu && request.threads > 0) set("INFERENCE_NUM_THREADS", std::to_string(request.threads));
  if (!request.profile.empty()) set("PERF_COUNT", "YES");
  return properties;
}

class OpenVino final : public Backend {
 public:
  OpenVino(const std::string& library, const std::string& device);

  std::string version() const override { return version_; }
  void load(const LoadRequest& request) override;
  BackendRun run(const std::vector<std::string>& input_names, const std::vector<RuntimeValue>& inputs,
                 const std::vector<std::string>& output_names) override;
  std::vector<NodeTime> end_profile() override;

 private:
  std::string device_named(const std::string& wanted) const;
  void read();
  void list_inputs();
  void compile();
  std::string name_of_port(const ov::Port& port) const;
  FedInputs match(const std::vector<std::string>& names, const std::vector<RuntimeValue>& inputs) const;
  void fit_ranks(const FedInputs& inputs);
  std::map<std::string, NodeTime> mean_times() const;

  ov::Api api_;
  ov::Core* core_ = nullptr;
  std::string version_;
  std::string device_ = kCpu;

  LoadRequest source_;
  std::shared_ptr<ov::Model> model_;
  std::vector<std::string> inputs_;
  // Of the inputs that declare none, as the model was last given them.
  Ranks open_ranks_;
  std::shared_ptr<ov::CompiledModel> compiled_;
  std::shared_ptr<ov::Request> request_;
  std::int64_t runs_ = 0;
  std::map<std::string, NodeTime> first_times_;
};

OpenVino::OpenVino(const std::string& library, const std::string& device) : api_{library} {
  ov::Version version{};
  api_.check(api_.get_version(&version));
  version_ = split(version.build, '-').front();
  if (!is_new_enough(version_))
    throw std::runtime_error("version " + version_ + " is too old; 2025.1 or later is needed");
  api_.check(api_.create_core(&core_));
  if (!device.empty()) device_ = device_named(device);
}

std::string OpenVino::device_named(const std::string& wanted) const {
  ov::Devices listed{};
  api_.check(api_.list_devices(core_, &listed));
  const std::vector<std::string> names(listed.names, listed.names + listed.count);
  api_.free_devices(&listed);
  for (const std::string& name : names) {
    // Several of a kind are GPU.0, GPU.1 and so on.
    if (lower_case(name) == lower_case(wanted) || lower_case(name) == lower_case(wanted) + ".0") return name;
  }
  throw std::runtime_error("version " + version_ + " finds no device " + quote(wanted) + ", only " + join(names, ", "));
}

void OpenVino::load(const LoadRequest& request) {
  source_ = request;
  read();
  list_inputs();
  // No device compiles a model without knowing the ranks of its inputs.
  if (open_ranks_.empty()) compile();
}

void OpenVino::read() {
  request_.reset();
  compiled_.reset();
  model_.reset();
  ov::Model* model = nullptr;
  if (source_.appended.empty()) {
    api_.check(api_.read_file(core_, source_.path.c_str(), nullptr, &model));
  } else {
    const std::string bytes =
        (source_.path.empty() ? "" : std::string(MappedFile(source_.path).bytes())) + source_.appended;
    // The data files of a model in memory are looked for in the working folder.
    const std::filesystem::path before = std::filesystem::current_path();
    std::filesystem::current_path(folder_of(source_.path));
    const ov::Code code = api_.read_bytes(core_, bytes.data(), bytes.size(), nullptr, &model);
    std::filesystem::current_path(before);
    api_.check(code);
  }
  model_ = {model, api_.free_model};
}

std::string OpenVino::name_of_port(const ov::Port& port) const {
  char* name = nullptr;
  api_.check(api_.port_name(&port, &name));
  const std::shared_ptr<char> owner(name, api_.free_text);
  return name;
}

void OpenVino::list_inputs() {
  inputs_.clear();
  open_ranks_.clear();
  size_t count = 0;
  api_.check(api_.count_inputs(model_.get(), &count));
  for (size_t slot = 0; slot < count; ++slot) {
    ov::Port* port = nullptr;
    api_.check(api_.input_at(model_.get(), slot, &port));
    const std::shared_ptr<ov::Port> owner(port, api_.free_port);
    inputs_.push_back(name_of_port(*port));
    ov::PartialShape shape{};
    api_.check(api_.port_shape(port, &shape));
    if (shape.rank.least < 0 || shape.rank.least != shape.rank.most) open_ranks_[inputs_.back()] = -1;
    api_.free_partial_shape(&shape);
  }
}

void OpenVino::compile() {
  const std::vector<std::string> properties = properties_for(source_, device_);
  std::array<const char*, 8> texts{};
  for (size_t i = 0; i < properties.size(); ++i) texts.at(i) = properties[i].c_str();
  ov::CompiledModel* compiled = nullptr;
  const auto call = [&](auto... each) {
    return api_.compile(core_, model_.get(), device_.c_str(), properties.size(), &compiled, each...);
  };
  api_.check(std::apply(call, texts));
  compiled_ = {compiled, api_.free_compiled};
  ov::Request* request = nullptr;
  api_.check(api_.create_request(compiled, &request));
  request_ = {request, api_.free_request};
  runs_ = 0;
}

// OpenVINO drops the inputs that have defaults, and some that nothing reads. One that it keeps would be read as it lies
// in memory if it were not fed.
FedInputs OpenVino::match(const std::vector<std::string>& names, const std::vector<RuntimeValue>& inputs) const {
  FedInputs matched;
  std::vector<const RuntimeValue*> unmatched;
  for (size_t i = 0; i < names.size(); ++i) {
    ov::Port* port = nullptr;
    if (api_.input_named(model_.get(), names[i].c_str(), &port) != 0) {
      unmatched.push_back(&inputs[i]);
      continue;
    }
    const std::shared_ptr<ov::Port> owner(port, api_.free_port);
    matched[name_of_port(*port)] = &inputs[i];
  }
  // An input that a Dropout reads takes the name of its result.
  const bool has_one_renamed = unmatched.size() == 1 && matched.size() + 1 == inputs_.size();
  for (const std::string& name : inputs_) {
    if (has_one_renamed) matched.emplace(name, unmatched.front());
    if (!matched.contains(name)) throw std::runtime_error("OpenVINO wants the input " + quote(name) + " too");
  }
  return matched;
}

void OpenVino::fit_ranks(const FedInputs& inputs) {
  Ranks ranks;
  for (const auto& [name, rank] : open_ranks_) ranks[name] = static_cast<std::int64_t>(inputs.at(name)->tensor.rank());
  if (ranks == open_ranks_ && (ranks.empty() || request_)) return;
  // An earlier rank may have left its mark.
  if (open_ranks_.begin()->second >= 0) read();
  open_ranks_ = ranks;
  std::vector<const char*> names;
  std::vector<std::vector<ov::Interval>> dims;
  std::vector<ov::PartialShape> shapes;
  for (const auto& [name, rank] : ranks) {
    names.push_back(name.c_str());
    shapes.push_back({{rank, rank}, dims.emplace_back(rank, ov::Interval{-1, -1}).data()});
  }
  api_.check(api_.reshape(model_.get(), names.data(), shapes.data(), shapes.size()));
}

BackendRun OpenVino::run(const std::vector<std::string>& input_names, const std::vector<RuntimeValue>& inputs,
                         const std::vector<std::string>& output_names) {
  if (!model_) throw std::runtime_error("no model is loaded");
  const FedInputs fed = match(input_names, inputs);
  fit_ranks(fed);
  if (!request_) compile();
  for (const auto& [name, data] : fed)
    api_.check(api_.set_tensor(request_.get(), name.c_str(), to_openvino(api_, *data).get()));

  BackendRun result;
  const auto start = std::chrono::steady_clock::now();
  const ov::Code code = api_.infer(request_.get());
  result.duration = std::chrono::steady_clock::now() - start;
  if (code != 0) {
    // Its nodes remember the shapes of the last run, and a failure leaves them half changed.
    request_.reset();
    compiled_.reset();
  }
  api_.check(code);
  if (++runs_ == 1 && !source_.profile.empty()) first_times_ = mean_times();

  for (const std::string& name : output_names) {
    ov::Tensor* tensor = nullptr;
    api_.check(api_.get_tensor(request_.get(), name.c_str(), &tensor));
    const std::shared_ptr<ov::Tensor> owner(tensor, api_.free_tensor);
    result.outputs.emplace_back(from_openvino(api_, *tensor));
  }
  return result;
}

// By the name of the node.
std::map<std::string, NodeTime> OpenVino::mean_times() const {
  if (!request_) throw std::runtime_error("no model has run");
  ov::Profile profile{};
  api_.check(api_.get_profile(request_.get(), &profile));
  std::map<std::string, NodeTime> times;
  for (const ov::NodeProfile& node : std::span(profile.nodes, profile.count)) {
    if (node.status == ov::NodeProfile::executed) times[node.name] = {node.type, node.microseconds};
  }
  api_.free_profile(&profile);
  return times;
}

std::vector<NodeTime> OpenVino::end_profile() {
  std::vector<NodeTime> times;
  for (const auto& [name, mean] : mean_times())
    times.push_back({mean.op, std::max<std::int64_t>(0, mean.microseconds * runs_ - first_times_[name].microseconds)});
  return times;
}

}  // namespace

std::unique_ptr<Backend> open_openvino(const std::string& library, const std::string& device) {
  return std::make_unique<OpenVino>(library, device);
}

}  // namespace onnxsmith
