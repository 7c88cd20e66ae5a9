#include "verify/samples/sampler.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/fail.h"
#include "base/hash.h"
#include "ir/interface.h"

namespace onnxsmith {
namespace {

bool name_has(const Value& input, std::string_view word) {
  return lower_case(input.name()).find(word) != std::string::npos;
}

const Type& unwrapped(const Type& type) {
  return type.kind == Type::Kind::optional && type.element ? *type.element : type;
}

void check_range(const Value& input, const SampleRange& range) {
  constexpr double kLargestInteger = 9e18;
  const DType dtype = input.dtype();
  const auto fits = [&](double number) {
    return std::abs(number) < kLargestInteger && holds_integer(dtype, std::llround(number));
  };
  const bool is_ordered = range.low <= range.high && std::isfinite(range.high - range.low);
  const double last = std::max(std::ceil(range.low), std::ceil(range.high) - 1);
  if (is_ordered && (!is_integer_or_bool(dtype) || (fits(std::ceil(range.low)) && fits(last)))) return;
  fail_usage(
      "--sample-range {}:{} does not fit the input {}, which is {}\nGive LOW:HIGH, where LOW is included and HIGH is "
      "not.",
      range.low, range.high, quote(input.name()), name_of(dtype));
}

void check_promise(const std::vector<double>& promised, const Value& input, const GivenInputs& given) {
  const auto data = given.find(input.name());
  if (data == given.end() || data->second.kind != RuntimeValue::Kind::tensor) return;
  for (const double number : data->second.tensor.doubles()) {
    if (std::ranges::any_of(promised, [&](double each) {
          return (is_float(input.dtype()) ? rounded_to(input.dtype(), each) : each) == number;
        }))
      continue;
    fail_usage("--sample-inputs gives the input {} the number {}, against --assume-values\nCorrect one of them.",
               quote(input.name()), number);
  }
}

}  // namespace

Sampler::Sampler(Model& model, const VerifyOptions& options, const Target* target)
    : model_(model),
      seed_(options.seed),
      target_(target),
      fixed_shapes_(options.sample_shapes),
      given_(read_sample_files(options.sample_inputs, model.graph())) {
  const Graph& graph = model.graph();
  for (const auto& [name, shape] : fixed_shapes_)
    check_shape_fits(input_named(graph, name, "--sample-shape"), shape, "--sample-shape");
  for (const auto& [name, range] : options.sample_ranges)
    check_range(input_named(graph, name, "--sample-range"), range);
  if (given_.empty()) given_.emplace_back();

  for (const Value* value : required_inputs(graph)) {
    const Type& held = unwrapped(value->type);
    const Type& type = held.kind == Type::Kind::sequence && held.element ? *held.element : held;
    Input input{value, type.is_tensor() ? type.dtype : DType::undefined, role_of(*value)};
    if (const auto range = options.sample_ranges.find(value->name()); range != options.sample_ranges.end())
      input.range = range->second;
    if (const auto promise = options.assume_values.find(value->name()); promise != options.assume_values.end()) {
      input.values = promise->second;
      input.range = SampleRange();
      for (const GivenInputs& given : given_) check_promise(input.values, *value, given);
    }
    const bool is_single = value->shape() != nullptr && product(*value->shape()) == 1;
    input.is_switch = is_single && !input.range &&
                      (input.dtype == DType::boolean || (is_integer(input.dtype) && !input.role.compared_with.empty()));
    inputs_.push_back(std::move(input));
  }
}

std::optional<std::string> Sampler::obstacle() const {
  for (const Input& input : inputs_) {
    const bool is_given =
        std::ranges::all_of(given_, [&](const GivenInputs& given) { return given.contains(input.value->name()); });
    if (is_given || is_arithmetic(input.dtype) || input.dtype == DType::string) continue;
    return fmt::format("no sample can be made for the input {}, which is {}", quote(input.value->name()),
                       to_string(input.value->type));
  }
  return std::nullopt;
}

bool Sampler::guesses_floats() const {
  return std::ranges::any_of(inputs_, [&](const Input& input) {
    return is_float(input.dtype) && !input.range && !given_.front().contains(input.value->name());
  });
}

bool Sampler::guesses_integers() const {
  return std::ranges::any_of(inputs_, [&](const Input& input) {
    return is_integer(input.dtype) && !input.range && !input.is_switch && !given_.front().contains(input.value->name());
  });
}

size_t Sampler::switch_count() const { return std::ranges::count(inputs_, true, &Input::is_switch); }

std::vector<InputShapes> Sampler::shapes(const GivenInputs& given) const {
  InputShapes fixed = fixed_shapes_;
  for (const auto& [name, data] : given) fixed[name] = (data.items.empty() ? data : data.items.front()).tensor.shape();
  return candidate_shapes(model_, fixed);
}

Tensor Sampler::fill(const Input& input, const Ints& shape, const Draw& how, size_t switch_index) const {
  // The standard fixes what this engine gives, but not what its distributions make of it.
  std::mt19937_64 engine(hash_mix(hash_bytes(input.value->name(), seed_), how.index));
  const auto unit = [&] { return static_cast<double>(engine() >> 11) * 0x1p-53; };
  const std::uint64_t count = *element_count(shape);
  if (input.dtype == DType::string) {
    std::vector<std::string> words(count);
    for (std::string& word : words) word = std::string(1 + engine() % 3, static_cast<char>('a' + engine() % 26));
    return {shape, std::move(words)};
  }
  if (input.is_switch) {
    // Draws 0 and 1 are all on and all off; later ones mix the switches by the bits of their positions.
    const size_t index = how.flips_switches ? how.index : 0;
    const size_t side = index < 2 ? index : (switch_index >> (index / 2 - 1) & 1) ^ (index & 1);
    const Ints& known = input.role.compared_with;
    const std::int64_t on = input.dtype == DType::boolean ? 1 : known.front();
    const std::int64_t off = input.dtype == DType::boolean ? 0
                             : known.back() != on          ? known.back()
                             : on > 0                      ? on / 2
                                                           : 1;
    return Tensor::from_ints(input.dtype, shape, Ints(count, side == 0 ? on : off));
  }

  const bool allows_zeros_and_ones =
      input.values.empty() ? !input.range
                           : std::ranges::count(input.values, 0) > 0 && std::ranges::count(input.values, 1) > 0;
  if (target_ != nullptr && allows_zeros_and_ones && how.index % 2 == 0) {
    if (const auto numbers = target_->draw_sample(shape, std::ref(engine)))
      return Tensor::from_doubles(input.dtype, shape, *numbers);
  }
  if (!input.values.empty()) {
    std::vector<double> picks(count);
    for (double& pick : picks) pick = input.values[engine() % input.values.size()];
    return Tensor::from_doubles(input.dtype, shape, picks);
  }

  SampleRange range = how.floats;
  if (input.range) {
    range = *input.range;
  } else if (input.dtype == DType::boolean || (!is_float(input.dtype) && name_has(*input.value, "mask"))) {
    range = {input.dtype != DType::boolean && how.index == 0 ? 1.0 : 0.0, 2};
  } else if (is_integer(input.dtype) && how.integers != Draw::Integers::varied) {
    range.low = range.high = how.integers == Draw::Integers::ones ? 1 : 0;
  } else if (is_integer(input.dtype)) {
    const std::int64_t largest = input.dtype == DType::int8 ? 128 : input.dtype == DType::uint8 ? 256 : 0;
    const std::int64_t size = input.role.table_size.value_or(largest > 0 ? largest : 10);
    range = {0, static_cast<double>(holds_integer(input.dtype, size - 1) ? size : 128)};
  }
  if (!is_float(input.dtype)) range = {std::ceil(range.low), std::max(std::ceil(range.low), std::ceil(range.high))};
  std::vector<double> numbers(count);
  for (double& number : numbers) {
    const double offset = unit() * (range.high - range.low);
    number = range.low + (is_float(input.dtype) ? offset : std::floor(offset));
  }
  return Tensor::from_doubles(input.dtype, shape, numbers);
}

Sample Sampler::draw(const GivenInputs& given, const InputShapes& shapes, const Draw& how) const {
  constexpr size_t kMostDescribed = 4;
  Sample sample;
  sample.feeds.assign(given.begin(), given.end());
  size_t switches = 0;
  for (const Input& input : inputs_) {
    const std::string& name = input.value->name();
    if (given.contains(name)) continue;
    RuntimeValue data = fill(input, shapes.at(name), how, input.is_switch ? switches++ : 0);
    if (unwrapped(input.value->type).kind == Type::Kind::sequence) {
      data.items = {data, fill(input, shapes.at(name), {how.index + 1, how.floats, how.integers}, 0)};
      data.kind = RuntimeValue::Kind::sequence;
    }
    sample.feeds.emplace_back(name, std::move(data));
  }

  sample.description = given.empty() ? fmt::format("random draw {}", how.index) : "given data";
  for (size_t i = 0; i < sample.feeds.size() && i < kMostDescribed; ++i) {
    const auto& [name, data] = sample.feeds[i];
    const bool is_number = data.tensor.count() == 1 && is_integer_or_bool(data.tensor.dtype());
    sample.description +=
        fmt::format(", {}={}", printable(name),
                    is_number ? std::to_string(data.tensor.ints().front()) : format_dims(data.tensor.shape()));
  }
  if (sample.feeds.size() > kMostDescribed) sample.description += ", ...";
  return sample;
}

}  // namespace onnxsmith
