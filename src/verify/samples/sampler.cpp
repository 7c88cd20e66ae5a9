#include "verify/samples/sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "base/fail.h"
#include "base/hash.h"
#include "ir/interface.h"
#include "ir/limits.h"

namespace onnxsmith {
namespace {

const Type& unwrapped(const Value& input) {
  return input.type.kind == Type::Kind::optional && input.type.element ? *input.type.element : input.type;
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

std::int64_t switch_setting(const Sampler::Input& input, const Draw& how, size_t switch_index) {
  // Draws 0 and 1 are all on and all off; later ones mix the switches by the bits of their positions.
  constexpr size_t kMixes = 8;
  const size_t index = how.flips_switches ? how.index % kMixes : 0;
  const bool is_on = (index < 2 ? index : (switch_index >> (index / 2 - 1) & 1) ^ (index & 1)) == 0;
  if (input.dtype == DType::boolean) return is_on ? 1 : 0;
  const Ints& known = input.role.compared_with;
  const std::int64_t on = known[index / 2 % known.size()];
  if (is_on) return on;
  return known.back() != on ? known.back() : on > 0 ? on / 2 : 1;
}

SampleRange range_of_type(DType dtype) {
  const double count = std::ldexp(1, bit_width(dtype));
  return is_unsigned(dtype) ? SampleRange{0, count} : SampleRange{-count / 2, count / 2};
}

SampleRange range_of_integers(const Sampler::Input& input, const Draw& how) {
  constexpr double kSmallCount = 10;
  if (input.dtype == DType::boolean) return {0, 2};
  if (how.integers == Draw::Integers::ones) return {1, 1};
  if (how.integers == Draw::Integers::zeros) return {0, 0};
  const SampleRange whole = range_of_type(input.dtype);
  if (input.role.table_size) return {0, std::min(static_cast<double>(*input.role.table_size), whole.high)};
  const int bits = bit_width(input.dtype);
  if (bits <= 16 && input.role.becomes_float && how.scale != Draw::Scale::plain) return whole;
  if (input.role.is_hashed && how.index > 0) return {0, std::min(whole.high, 0x1p31)};
  return {0, bits == 8 ? whole.high : kSmallCount};
}

// Turns numbers from [0, 1) into what each feature expects.
void place_among(const InputScale& scale, const Ints& shape, bool hits_landmarks, std::vector<double>& numbers) {
  const bool has_axis = scale.features.size() > 1 && scale.axis < shape.size();
  const std::uint64_t run = has_axis ? *element_count(std::span(shape).subspan(scale.axis + 1)) : 1;
  const std::uint64_t size = has_axis ? shape[scale.axis] : 1;
  for (size_t i = 0; i < numbers.size(); ++i) {
    const Landmarks& marks = scale.features[i / run % size % scale.features.size()];
    const double place = numbers[i] * static_cast<double>(marks.size() - 1);
    const auto below = static_cast<size_t>(place);
    numbers[i] = std::lerp(marks[below], marks[below + 1], hits_landmarks ? 0 : place - std::floor(place));
  }
}

bool uses_scale(const Sampler::Input& input, const Draw& how) {
  if (!input.scale || input.range || how.scale == Draw::Scale::plain) return false;
  if (!is_float(input.dtype) && (!input.role.becomes_float || input.role.table_size || bit_width(input.dtype) <= 16))
    return false;
  return !input.scale->is_guess || how.scale == Draw::Scale::guessed;
}

void place_ids(const Sampler::Input& input, const Draw& how, std::vector<double>& numbers) {
  const std::int64_t rows = input.role.table_size.value_or(0);
  if (how.integers == Draw::Integers::sweep && rows > 0 && holds_integer(input.dtype, rows - 1)) {
    // Any step that shares no factor with the size reaches every row, and a long one spreads a short sweep.
    std::int64_t step = std::min<std::int64_t>(rows, INT32_MAX) * 5 / 13 + 1;
    while (std::gcd(step, rows) != 1) ++step;
    for (size_t i = 0; i < numbers.size(); ++i)
      numbers[i] = static_cast<double>((how.first_row + static_cast<std::int64_t>(i)) * step % rows);
  }
  const auto chosen = how.ids.find(input.value->name());
  Ints ids = chosen != how.ids.end() ? chosen->second : Ints();
  if (ids.empty() && how.integers == Draw::Integers::notable) {
    ids = input.role.compared_with;
    if (rows > 0) ids.insert(ids.end(), {rows - 1, 0});
  }
  std::erase_if(
      ids, [&](std::int64_t id) { return !holds_integer(input.dtype, id) || (rows > 0 && (id < 0 || id >= rows)); });
  if (ids.empty()) return;
  // The first token stays ordinary where there is room, since a row that starts with padding attends to nothing.
  const size_t step = numbers.size() > 2 * ids.size() ? 2 : 1;
  const size_t first = chosen != how.ids.end() ? 0 : how.index;
  for (size_t i = step - 1; i < numbers.size(); i += step)
    numbers[i] = static_cast<double>(ids[(first + i / step) % ids.size()]);
}

std::vector<std::string> draw_words(const std::vector<std::string>& known, std::uint64_t count, Dice& dice) {
  std::vector<std::string> words(count);
  for (std::string& word : words) {
    const std::uint64_t length = 1 + dice() % 3;
    const bool is_known = !known.empty() && dice() % 4 != 0;
    word = is_known ? known[dice() % known.size()] : std::string(length, static_cast<char>('a' + dice() % 26));
    if (!is_known && length == 3) word.front() += 'A' - 'a';
  }
  return words;
}

// Puts the picks in place of about one in `rarity` of the numbers, as far as the input can hold them.
void sprinkle(const Sampler::Input& input, std::vector<double> picks, std::uint64_t rarity,
              std::vector<double>& numbers, Dice& dice) {
  const SampleRange held =
      input.role.table_size ? SampleRange{0, static_cast<double>(*input.role.table_size)} : range_of_type(input.dtype);
  if (!is_float(input.dtype))
    std::erase_if(picks, [&](double pick) { return pick != std::floor(pick) || pick < held.low || pick >= held.high; });
  if (picks.empty()) return;
  const bool is_small = numbers.size() < rarity;
  for (double& number : numbers) {
    if (dice() % (is_small ? 2 : rarity) == 0) number = picks[dice() % picks.size()];
  }
}

void place_special_values(const Sampler::Input& input, const Draw& how, std::vector<double>& numbers, Dice& dice) {
  if (input.range || input.dtype == DType::boolean) return;
  const SpecialValues& special = input.special;
  if (how.integers == Draw::Integers::varied || how.integers == Draw::Integers::notable)
    sprinkle(input, {special.categories.begin(), special.categories.end()}, 2, numbers, dice);
  if (how.quirk == Draw::Quirk::special_numbers) sprinkle(input, special.numbers, 3, numbers, dice);
  if (how.quirk == Draw::Quirk::missing_numbers && special.may_be_nan) sprinkle(input, {NAN}, 4, numbers, dice);
}

// No axis comes twice, since engines differ on what that means.
Ints draw_axes(std::int64_t rank, size_t count, Dice& dice) {
  Ints axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  for (size_t i = 0; i < count; ++i) {
    std::swap(axes[i], axes[i + dice() % (axes.size() - i)]);
    if (dice() % 2 == 0) axes[i] -= rank;
  }
  axes.resize(count);
  return axes;
}

Tensor other_than(const Tensor& usual, Dice& dice) {
  std::vector<double> numbers = usual.doubles();
  for (double& number : numbers) {
    const double change = 0.1 + 0.3 * dice.unit();
    if (is_float(usual.dtype())) {
      number = number != 0 ? number * (1 - change) : change;
    } else if (numbers.size() == 1) {
      number = number > 0 ? number - 1 : number + 1;
    }
  }
  return Tensor::from_doubles(usual.dtype(), usual.shape(), numbers);
}

std::string describe(const Feeds& feeds, const Recipe& recipe) {
  constexpr size_t kMostDescribed = 4;
  std::string text = recipe.given.empty() ? fmt::format("random draw {}", recipe.how.index) : "given data";
  if (!recipe.kind.empty()) text += fmt::format(" ({})", recipe.kind);
  for (size_t i = 0; i < feeds.size() && i < kMostDescribed; ++i) {
    const auto& [name, data] = feeds[i];
    const bool is_number = data.tensor.count() == 1 && is_integer_or_bool(data.tensor.dtype());
    text += fmt::format(", {}={}", printable(name),
                        is_number ? std::to_string(data.tensor.ints().front()) : format_dims(data.tensor.shape()));
  }
  return feeds.size() > kMostDescribed ? text + ", ..." : text;
}

}  // namespace

Sampler::Sampler(Model& model, const VerifyOptions& options, const Target* target, const OtherModel& other)
    : model_(model),
      other_graph_(other.graph),
      seed_(options.seed),
      target_(target),
      caches_(caches_of(model.graph())),
      tokens_(tokens_of(model.graph())),
      fixed_shapes_(options.sample_shapes),
      given_(read_sample_files(options, model.graph())) {
  const Graph& graph = model.graph();
  for (const auto& [name, shape] : fixed_shapes_)
    check_shape_fits(input_named(graph, name, "--sample-shape"), shape, "--sample-shape");
  for (const auto& [name, range] : options.sample_ranges)
    check_range(input_named(graph, name, "--sample-range"), range);
  fixed_shapes_.insert(other.dims.begin(), other.dims.end());

  constexpr std::uint64_t kLargestSetting = 4096;
  constexpr size_t kMostSettings = 16;
  for (const Value* input : graph.inputs()) {
    const bool is_setting =
        input->stored && is_arithmetic(input->dtype()) && input->stored->tensor.count() <= kLargestSetting;
    if (is_setting && settings_.size() < kMostSettings && !options.assume_values.contains(input->name()))
      settings_.push_back(input);
  }

  for (const Value* value : required_inputs(graph)) {
    const Type& held = unwrapped(*value);
    const Type& type = held.kind == Type::Kind::sequence && held.element ? *held.element : held;
    const Value* partner = other.graph != nullptr ? find_input(*other.graph, other.names(value->name())) : nullptr;
    Input input{value, type.is_tensor() ? type.dtype : DType::undefined, role_of(*value), scale_of(*value, partner),
                special_values_of(partner != nullptr ? std::vector{value, partner} : std::vector{value})};
    for (const std::int64_t number : partner != nullptr ? role_of(*partner).compared_with : Ints()) {
      if (std::ranges::count(input.role.compared_with, number) == 0) input.role.compared_with.push_back(number);
    }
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
    const bool is_given = !given_.empty() && std::ranges::all_of(given_, [&](const GivenInputs& given) {
      return given.contains(input.value->name());
    });
    if (is_given || is_arithmetic(input.dtype) || input.dtype == DType::string) continue;
    return fmt::format("no sample can be made for the input {}, which is {}", quote(input.value->name()),
                       to_string(input.value->type));
  }
  return std::nullopt;
}

bool Sampler::may_take_pixels(const Input& input) const {
  return is_picture(*input.value) && std::ranges::count(caches_, input.value, &Cache::input) == 0;
}

bool Sampler::guesses_floats() const {
  return std::ranges::any_of(inputs_, [&](const Input& input) { return is_float(input.dtype) && !input.range; });
}

bool Sampler::guesses_integers() const {
  return std::ranges::any_of(
      inputs_, [&](const Input& input) { return is_integer(input.dtype) && !input.range && !input.is_switch; });
}

size_t Sampler::switch_count() const { return std::ranges::count(inputs_, true, &Input::is_switch); }

InputShapes Sampler::fixed_shapes(const GivenInputs& given) const {
  InputShapes fixed = fixed_shapes_;
  for (const auto& [name, data] : given) fixed[name] = (data.items.empty() ? data : data.items.front()).tensor.shape();
  return fixed;
}

Sampler::Lengths Sampler::lengths_in(const InputShapes& shapes) const {
  Lengths lengths;
  if (!caches_.empty()) lengths.cached = shapes.at(caches_.front().input->name()).at(caches_.front().axis);
  if (tokens_ != nullptr) lengths.fresh = shapes.at(tokens_->name()).at(1);
  for (const Input& input : inputs_) {
    if (input.role.kind != InputRole::Kind::data) continue;
    for (std::int64_t axis = 1; !lengths.fresh && axis < input.value->rank(); ++axis) {
      if (!(*input.value->shape())[axis].constant()) lengths.fresh = shapes.at(input.value->name()).at(axis);
    }
  }
  return lengths;
}

// Masks, positions and lengths. In odd draws the last row ends in padding, unless a cache would have to agree.
std::optional<std::vector<double>> Sampler::bookkeeping(const Input& input, const Ints& shape, const Draw& how,
                                                        const Lengths& lengths, Dice& dice) const {
  using Kind = InputRole::Kind;
  const Kind kind = input.role.kind;
  const bool is_fallback = how.integers == Draw::Integers::ones || how.integers == Draw::Integers::zeros;
  if (kind == Kind::data || (kind != Kind::mask && (is_fallback || !lengths.fresh))) return std::nullopt;
  std::vector<double> numbers(*element_count(shape), 1);
  if (numbers.empty()) return numbers;
  const bool pads = how.index % 2 == 1 && caches_.empty();
  const auto kept_of = [](std::int64_t length) { return length - length / 3; };
  const std::int64_t row = shape.empty() ? 1 : shape.back();
  if (kind == Kind::mask && (shape.size() > 2 || (input.dtype == DType::boolean && tokens_ == nullptr))) {
    for (double& number : numbers) number = static_cast<double>(dice() % 2);
  } else if (kind == Kind::mask) {
    const std::int64_t padding = row - kept_of(row);
    if (how.quirk == Draw::Quirk::left_padding) {
      std::fill_n(numbers.end() - row, padding, 0);
    } else if (pads) {
      std::fill_n(numbers.end() - padding, padding, 0);
    }
  } else if (kind == Kind::positions) {
    const std::int64_t limit = std::max<std::int64_t>(input.role.table_size.value_or(INT64_MAX), 1);
    for (size_t i = 0; i < numbers.size(); ++i)
      numbers[i] = static_cast<double>((lengths.cached + static_cast<std::int64_t>(i) % row) % limit);
  } else {
    const std::int64_t total = lengths.cached + *lengths.fresh;
    std::ranges::fill(numbers, kind == Kind::lengths ? *lengths.fresh : kind == Kind::total_length ? total : total - 1);
    if (kind == Kind::lengths && pads && numbers.size() > 1)
      numbers.back() = static_cast<double>(kept_of(*lengths.fresh));
  }
  return numbers;
}

Tensor Sampler::fill(const Input& input, const Recipe& recipe, const Lengths& lengths, size_t switch_index,
                     size_t item) const {
  const Draw& how = recipe.how;
  const Ints& shape = recipe.shapes.at(input.value->name());
  const std::uint64_t count = *element_count(shape);
  Dice dice(hash_mix(hash_bytes(input.value->name(), seed_), how.index + item + (how.salt << 32)));
  if (input.dtype == DType::string) return {shape, draw_words(input.special.words, count, dice)};
  if (input.is_switch) {
    // A merged decoder asks whether its cache holds anything.
    const bool tells_of_cache = !recipe.given.empty() && !caches_.empty() && input.dtype == DType::boolean;
    const std::int64_t setting =
        tells_of_cache ? std::min<std::int64_t>(lengths.cached, 1) : switch_setting(input, how, switch_index);
    return Tensor::from_ints(input.dtype, shape, Ints(count, setting));
  }
  const bool allows_zeros_and_ones =
      input.values.empty() ? !input.range
                           : std::ranges::count(input.values, 0) > 0 && std::ranges::count(input.values, 1) > 0;
  if (target_ != nullptr && allows_zeros_and_ones && how.index % 2 == 0) {
    if (const auto numbers = target_->draw_sample(shape, std::ref(dice)))
      return Tensor::from_doubles(input.dtype, shape, *numbers);
  }
  if (!input.values.empty()) {
    std::vector<double> picks(count);
    for (double& pick : picks) pick = input.values[dice() % input.values.size()];
    return Tensor::from_doubles(input.dtype, shape, picks);
  }
  if (const auto rank = static_cast<size_t>(input.role.axes_among);
      !input.range && count > 1 && count <= rank && rank <= kMaxRank)
    return Tensor::from_ints(input.dtype, shape, draw_axes(input.role.axes_among, count, dice));
  if (const auto numbers = input.range ? std::nullopt : bookkeeping(input, shape, how, lengths, dice))
    return Tensor::from_doubles(input.dtype, shape, *numbers);

  const bool is_whole = !is_float(input.dtype);
  std::vector<double> numbers = how.has_waves && !input.role.table_size ? waves(shape, dice) : white_noise(shape, dice);
  if (uses_scale(input, how)) {
    place_among(*input.scale, shape, input.special.meets_trees && how.quirk == Draw::Quirk::special_numbers, numbers);
    const SampleRange whole =
        is_whole ? range_of_type(input.dtype) : SampleRange{-largest_finite(input.dtype), largest_finite(input.dtype)};
    for (double& number : numbers)
      number = std::clamp(is_whole ? std::round(number) : number, whole.low, whole.high - 1);
    place_special_values(input, how, numbers, dice);
    return Tensor::from_doubles(input.dtype, shape, numbers);
  }
  const bool holds_pixels = how.scale == Draw::Scale::pixels && may_take_pixels(input);
  SampleRange range = input.range    ? *input.range
                      : is_whole     ? range_of_integers(input, how)
                      : holds_pixels ? SampleRange{0, 255}
                                     : how.floats;
  if (is_whole) range = {std::ceil(range.low), std::max(std::ceil(range.low), std::ceil(range.high))};
  for (double& number : numbers) {
    const double offset = number * (range.high - range.low);
    number = range.low + (is_whole ? std::floor(offset) : offset);
  }
  if (is_integer(input.dtype) && !input.range) place_ids(input, how, numbers);
  place_special_values(input, how, numbers, dice);
  return Tensor::from_doubles(input.dtype, shape, numbers);
}

Sample Sampler::draw(const Recipe& recipe) const {
  Sample sample{.role = recipe.role, .is_real = !recipe.given.empty()};
  sample.feeds.assign(recipe.given.begin(), recipe.given.end());
  const Lengths lengths = lengths_in(recipe.shapes);
  size_t switches = 0;
  for (const Input& input : inputs_) {
    if (recipe.given.contains(input.value->name())) continue;
    RuntimeValue data = fill(input, recipe, lengths, input.is_switch ? switches++ : 0, 0);
    if (unwrapped(*input.value).kind == Type::Kind::sequence) {
      data.items = {data, fill(input, recipe, lengths, 0, 1)};
      data.kind = RuntimeValue::Kind::sequence;
    }
    sample.feeds.emplace_back(input.value->name(), std::move(data));
  }
  if (recipe.how.overrides_defaults) {
    Dice dice(hash_mix(seed_, recipe.how.salt));
    for (const Value* setting : settings_) {
      // An integer may be a size, which the model might not survive, so the fallback leaves those alone.
      if (is_float(setting->dtype()) || recipe.how.index % 2 == 0)
        sample.feeds.emplace_back(setting->name(), other_than(setting->stored->tensor, dice));
    }
  }
  sample.description = describe(sample.feeds, recipe);
  if (!sample.is_real) sample.recipe = std::make_shared<const Recipe>(recipe);
  return sample;
}

}  // namespace onnxsmith
