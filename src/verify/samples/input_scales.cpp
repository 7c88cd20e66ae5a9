#include "verify/samples/input_scales.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "ops/operands.h"
#include "ops/traits.h"
#include "verify/samples/input_roles.h"

namespace onnxsmith {
namespace {

using Numbers = std::vector<double>;
using Features = std::vector<Landmarks>;

constexpr std::uint64_t kMostFeatures = 4096;
constexpr std::uint64_t kLargestMatrix = 1 << 20;

double at(const Numbers& numbers, size_t i) { return numbers[numbers.size() == 1 ? 0 : i % numbers.size()]; }
bool is_between(double number, double low, double high) { return number >= low && number <= high; }

// A value that is factor * input + offset, with one number of each for every feature or for all.
struct Affine {
  size_t size() const { return std::max(factor.size(), offset.size()); }
  double input_for(double number, size_t feature) const { return (number - at(offset, feature)) / at(factor, feature); }

  // False if the numbers do not fit the features.
  bool apply(const Numbers& times, const Numbers& plus) {
    const size_t count = std::max({size(), times.size(), plus.size()});
    for (const size_t each : {size(), times.size(), plus.size()}) {
      if (each != 1 && each != count) return false;
    }
    Affine next{value, Numbers(count), Numbers(count)};
    for (size_t i = 0; i < count; ++i) {
      next.factor[i] = at(factor, i) * at(times, i);
      next.offset[i] = at(offset, i) * at(times, i) + at(plus, i);
    }
    *this = std::move(next);
    return true;
  }

  const Value* value;
  Numbers factor{1};
  Numbers offset{0};
};

Numbers numbers_in(const Value* value, std::uint64_t most = kMostFeatures) {
  const Tensor* tensor = value != nullptr && value->stored ? &value->stored->tensor : nullptr;
  return tensor != nullptr && is_arithmetic(tensor->dtype()) && tensor->count() <= most ? tensor->doubles() : Numbers();
}

// A list of floats, which the classical operators also take as a tensor.
Numbers numbers_in(const Node& node, const std::string& name) {
  for (const std::string& key : {name, name + "_as_tensor"}) {
    const Attribute* attribute = node.attribute(key);
    if (attribute == nullptr) continue;
    if (attribute->tensors.empty()) return {attribute->floats.begin(), attribute->floats.end()};
    if (is_arithmetic(attribute->tensors.front().tensor.dtype())) return attribute->tensors.front().tensor.doubles();
  }
  return {};
}

template <class Change>
Numbers changed(Numbers numbers, Change change) {
  std::ranges::transform(numbers, numbers.begin(), change);
  return numbers;
}

Numbers negated(Numbers numbers) { return changed(std::move(numbers), std::negate()); }
Numbers inverted(Numbers numbers) {
  return changed(std::move(numbers), [](double number) { return 1 / number; });
}

bool keeps_numbers(const Use& use) {
  const Node& node = *use.node;
  if (node.is_result() || node.optional_output(0) == nullptr) return false;
  return node.op == Op::Concat ||
         (use.slot == 0 &&
          (only_picks(node) || is_reshaping(node.op) || node.op == Op::Cast || node.op == Op::Identity ||
           node.op == Op::ReduceMax || node.op == Op::ReduceMin || node.op == Op::Pad || node.op == Op::Resize ||
           node.op == Op::Clip || node.op_type == "Imputer" || node.op_type == "ArrayFeatureExtractor" ||
           node.op_type == "ImageScaler"));
}

// Follows the node, if it is one more step of a normalisation.
bool step(Affine& affine, const Use& use) {
  const Node& node = *use.node;
  if (node.op_type == "Scaler")
    return affine.apply({1}, negated(numbers_in(node, "offset"))) && affine.apply(numbers_in(node, "scale"), {0});
  if (node.op == Op::BatchNormalization && use.slot == 0) {
    const Numbers deviations = changed(numbers_in(&node.input(4)), [](double variance) { return std::sqrt(variance); });
    return affine.apply({1}, negated(numbers_in(&node.input(3)))) && affine.apply(inverted(deviations), {0});
  }
  if (node.op != Op::Add && node.op != Op::Sub && node.op != Op::Mul && node.op != Op::Div) return false;
  const Numbers other = numbers_in(&node.input(1 - use.slot));
  if (node.op == Op::Add) return affine.apply({1}, other);
  if (node.op == Op::Mul) return affine.apply(other, {0});
  if (node.op == Op::Sub) return use.slot == 0 ? affine.apply({1}, negated(other)) : affine.apply({-1}, other);
  return use.slot == 0 && affine.apply(inverted(other), {0});
}

// What makes the normalised value about as large as 1.
Landmarks range_before(double factor, double offset, bool is_image) {
  const double unit = 1 / std::abs(factor);
  const double centre = -offset / factor;
  if (offset == 0) {
    if (is_between(unit, 254, 257) || is_between(unit, 127, 128)) return {0, 255};
    if (is_between(factor, 254, 257)) return {0, 1};
    return unit >= 4 ? Landmarks{-unit, unit} : Landmarks{-1, 1};
  }
  if (is_image && is_between(centre, 64, 192)) return {0, 255};
  if (is_image && is_between(centre, 0.3, 0.7)) return {0, 1};
  // This makes pixels, and does not take them.
  if (is_between(factor, 127, 128)) return {-1, 1};
  const double reach = unit == 1 ? std::max(1.0, std::abs(centre) / 2) : 2 * unit;
  return {centre - reach, centre + reach};
}

// With room on both sides, so that every mark is passed.
Features around(Features marks, const Affine& affine) {
  for (size_t i = 0; i < marks.size(); ++i) {
    Landmarks& each = marks[i];
    each = changed(each, [&](double mark) { return affine.input_for(mark, i); });
    std::erase_if(each, [](double mark) { return !(std::abs(mark) < 1e15); });
    if (each.empty()) each = {0};
    std::ranges::sort(each);
    each.erase(std::ranges::unique(each).begin(), each.end());
    const double spread = each.back() - each.front();
    const double room = spread > 0 ? spread / 4 : each.front() != 0 ? std::abs(each.front()) / 2 : 1;
    each.insert(each.begin(), each.front() - room);
    each.push_back(each.back() + room);
  }
  return marks;
}

std::int64_t width_of(const Value& value) {
  return value.rank() > 0 ? value.shape()->back().constant().value_or(0) : 0;
}

Features thresholds_of(const Node& trees) {
  const Ints* features = trees.integers("nodes_featureids");
  const Numbers thresholds =
      numbers_in(trees, trees.attribute("nodes_splits") != nullptr ? "nodes_splits" : "nodes_values");
  const Attribute* modes = trees.attribute("nodes_modes");
  if (features == nullptr || features->size() != thresholds.size() || modes == nullptr) return {};
  Features marks(std::min<std::uint64_t>(width_of(trees.input(0)), kMostFeatures));
  for (size_t i = 0; i < thresholds.size(); ++i) {
    const auto feature = static_cast<std::uint64_t>((*features)[i]);
    if (feature >= kMostFeatures || (i < modes->strings.size() && modes->strings[i] == "LEAF")) continue;
    marks.resize(std::max<size_t>(marks.size(), feature + 1));
    marks[feature].push_back(thresholds[i]);
  }
  return marks;
}

// The numbers of each feature in a matrix that has `width` features, along its rows or its columns.
Features by_feature(const Numbers& matrix, std::int64_t width, bool in_rows) {
  if (width <= 0 || matrix.empty() || matrix.size() % width != 0) return {};
  Features features(width);
  const size_t others = matrix.size() / width;
  for (size_t i = 0; i < matrix.size(); ++i) features[in_rows ? i / others : i % width].push_back(matrix[i]);
  return features;
}

Features weights_by_feature(const Use& use) {
  const Node& node = *use.node;
  const bool is_product = node.op == Op::MatMul || (node.op == Op::Gemm && node.integer("transA", 0) == 0);
  if (!is_product || use.slot != 0 || node.input(1).rank() != 2) return {};
  return by_feature(numbers_in(&node.input(1), kLargestMatrix), width_of(node.input(0)),
                    node.integer("transB", 0) == 0);
}

Features centres_of(const Use& use) {
  const Node& node = *use.node;
  const Value& points = node.input(use.slot);
  if (node.op_type == "SVMClassifier" || node.op_type == "SVMRegressor")
    return by_feature(numbers_in(node, "support_vectors"), width_of(points), false);
  if (node.op_type == "CDist" && use.slot == 0)
    return by_feature(numbers_in(node.optional_input(1), kLargestMatrix), width_of(points), false);
  // A squared distance is spelled |x|^2 - 2 x.c + |c|^2.
  const auto sums_squares = [](const Use& other) { return other.node->op == Op::ReduceSumSquare; };
  return std::ranges::any_of(points.uses(), sums_squares) ? weights_by_feature(use) : Features();
}

// The numbers that the node tells apart.
Features marks_of(const Use& use) {
  const Node& node = *use.node;
  if (node.op_type.starts_with("TreeEnsemble")) return thresholds_of(node);
  if (node.op_type == "Binarizer") return {{node.real("threshold", 0)}};
  if (is_comparison(node.op) && node.op != Op::Equal) {
    const Numbers bounds = numbers_in(&node.input(1 - use.slot));
    return by_feature(bounds, std::ssize(bounds), true);
  }
  if (node.op == Op::QuantizeLinear && use.slot == 0 && bit_width(node.output().dtype()) == 8 &&
      is_integer(node.output().dtype())) {
    const std::optional<double> scale = scalar_in(&node.input(1));
    const double lowest =
        (is_unsigned(node.output().dtype()) ? 0 : -128) - scalar_in(node.optional_input(2)).value_or(0);
    // With the room that is added, these span the 255 steps.
    if (scale) return {{*scale * (lowest + 42.5), *scale * (lowest + 212.5)}};
  }
  return centres_of(use);
}

Landmarks bounds_of(const Node& node) {
  constexpr double kLargestBound = 1e4;
  Landmarks bounds;
  if (node.op != Op::Clip && node.op != Op::Min && node.op != Op::Max) return bounds;
  for (const Value* operand : node.inputs()) {
    const std::optional<double> bound = scalar_in(operand);
    if (bound && std::abs(*bound) <= kLargestBound) bounds.push_back(*bound);
  }
  return bounds;
}

Features guessed_from_weights(const Use& use) {
  Numbers largest;
  for (const Numbers& weights : weights_by_feature(use))
    largest.push_back(std::ranges::max(changed(weights, [](double weight) { return std::abs(weight); })));
  if (largest.empty()) return {};
  Numbers sorted = largest;
  std::ranges::sort(sorted);
  const double usual = sorted[sorted.size() / 2];
  Features features;
  for (const double weight : largest)
    features.push_back(is_between(usual / weight, 1e3, 1e10) ? Landmarks{0, usual / weight} : Landmarks{-1, 1});
  return features;
}

bool tells_something(const Features& features) {
  const auto is_usable = [](const Landmarks& marks) {
    return std::abs(marks.front()) < 1e15 && std::abs(marks.back()) < 1e15;
  };
  const auto is_plain = [](const Landmarks& marks) {
    return marks.size() <= 3 && is_between(marks.front(), -1.5, -0.5) && is_between(marks.back(), 0.5, 1.5);
  };
  return std::ranges::all_of(features, is_usable) && !std::ranges::all_of(features, is_plain);
}

// Features that cannot be told apart along an axis of the input share all their landmarks.
InputScale merged(const std::vector<Features>& findings, const Value& input) {
  const size_t count = findings.front().size();
  const Shape shape = input.type.shape.value_or(Shape());
  std::optional<size_t> axis;
  for (size_t each = 0; each < shape.size(); ++each) {
    if (shape[each] == static_cast<std::int64_t>(count) ||
        (!axis && each == 1 && shape.size() == 2 && !shape[1].constant()))
      axis = each;
  }
  const bool is_aligned =
      axis && std::ranges::all_of(findings, [&](const Features& each) { return each.size() == count; });
  InputScale scale{Features(is_aligned ? count : 1), axis.value_or(0)};
  for (const Features& finding : findings) {
    for (size_t i = 0; i < finding.size(); ++i) {
      Landmarks& marks = scale.features[is_aligned ? i : 0];
      marks.insert(marks.end(), finding[i].begin(), finding[i].end());
    }
  }
  for (Landmarks& marks : scale.features) {
    std::ranges::sort(marks);
    marks.erase(std::ranges::unique(marks).begin(), marks.end());
    if (marks.size() == 1) marks.push_back(marks.front());
  }
  return scale;
}

}  // namespace

std::optional<InputScale> scale_of(const Value& input, const Value* other) {
  constexpr size_t kMostValues = 128;
  std::vector<Features> findings;
  std::vector<Features> guesses;
  std::vector<Affine> reached{{&input}};
  if (other != nullptr) reached.push_back({other});
  std::set<const Node*> seen;
  for (size_t i = 0; i < reached.size() && i < (other != nullptr ? 2 : 1) * kMostValues; ++i) {
    const Affine here = reached[i];
    bool is_normalised = false;
    for (const Use& use : here.value->uses()) {
      if (use.node->op == Op::Shape || use.node->op == Op::Size || !seen.insert(use.node).second) continue;
      if (const Landmarks bounds = bounds_of(*use.node); other != nullptr && !bounds.empty())
        findings.push_back(around({bounds}, here));
      if (Affine next = here; keeps_numbers(use) || step(next, use)) {
        for (const Value* output : use.node->outputs()) {
          if (output != nullptr) reached.push_back({output, next.factor, next.offset});
        }
      } else if (Features marks = marks_of(use); !marks.empty()) {
        findings.push_back(around(std::move(marks), here));
      } else {
        is_normalised = true;
        if (here.factor == Numbers{1}) guesses.push_back(guessed_from_weights(use));
      }
    }
    if (!is_normalised) continue;
    Features& ranges = findings.emplace_back();
    for (size_t feature = 0; feature < here.size(); ++feature) {
      const double factor = at(here.factor, feature);
      ranges.push_back(std::isnormal(factor) ? range_before(factor, at(here.offset, feature), is_picture(input))
                                             : Landmarks{-1, 1});
    }
  }
  std::erase_if(findings, std::not_fn(tells_something));
  std::erase_if(guesses, std::not_fn(tells_something));
  if (findings.empty() && guesses.empty()) return std::nullopt;
  InputScale scale = merged(findings.empty() ? guesses : findings, input);
  scale.is_guess = findings.empty();
  return scale;
}

}  // namespace onnxsmith
