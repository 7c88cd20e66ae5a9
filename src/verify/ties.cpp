#include "verify/ties.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "ops/traits.h"
#include "verify/comparison.h"
#include "verify/counterparts.h"
#include "verify/output_traits.h"

namespace onnxsmith {
namespace {

constexpr std::string_view kTiePrefix = "choice";
constexpr double kAmplifiersSlack = 4;

bool rounds_to_levels(const Node& node) {
  const bool casts_to_integers = node.op == Op::Cast && is_integer(node.output().dtype());
  return casts_to_integers || node.op == Op::Round || node.op == Op::Floor || node.op == Op::Ceil ||
         node.op == Op::QuantizeLinear;
}

bool makes_choice(const Node& node) {
  switch (node.op) {
    case Op::ArgMax:
    case Op::ArgMin:
    case Op::DynamicQuantizeLinear:
    case Op::Equal:
    case Op::Greater:
    case Op::GreaterOrEqual:
    case Op::Hardmax:
    case Op::Less:
    case Op::LessOrEqual:
    case Op::NonMaxSuppression:
    case Op::Sign:
    case Op::TopK: return true;
    default:
      return rounds_to_levels(node) || node.op_type == "QuantizeLinear" ||
             node.op_type.starts_with("DynamicQuantize") || node.op_type.starts_with("TreeEnsemble") ||
             (node.domain == "ai.onnx.ml" && node.op_type.ends_with("Classifier"));
  }
}

// Whether its levels are only moved about on their way out, as the pixels of an image are.
bool only_reaches_outputs(const Value& value) {
  constexpr size_t kMostNodes = 16;
  std::vector<const Value*> reached{&value};
  for (size_t i = 0; i < reached.size(); ++i) {
    for (const Use& use : reached[i]->uses()) {
      const Node& node = *use.node;
      if (node.is_result()) continue;
      const bool moves = node.op == Op::Cast || node.op == Op::Clip || node.op == Op::Transpose ||
                         node.op == Op::Identity || is_reshaping(node.op);
      if (!moves || reached.size() == kMostNodes) return false;
      reached.push_back(&node.output());
    }
  }
  return true;
}

// The result that holds the choice itself.
const Value* choice_of(const Node& node) { return node.optional_output(node.op == Op::TopK ? 1 : 0); }

// How many of `ours` are not among `theirs`, wherever they stand in their row.
std::uint64_t count_missing(const Ints& ours, const Ints& theirs, const Ints& shape, size_t axis) {
  const auto run = static_cast<std::int64_t>(*element_count(std::span(shape).subspan(axis + 1)));
  std::set<std::array<std::int64_t, 3>> chosen;
  const auto key = [&](const Ints& indices, std::int64_t i) {
    return std::array{i / run / shape[axis], i % run, indices[i]};
  };
  for (std::int64_t i = 0; i < std::ssize(theirs); ++i) chosen.insert(key(theirs, i));
  std::uint64_t missing = 0;
  for (std::int64_t i = 0; i < std::ssize(ours); ++i) missing += chosen.contains(key(ours, i)) ? 0 : 1;
  return missing;
}

// The boxes that only one of two suppressions kept. Where one stands in for another, that is one tie.
std::uint64_t count_other_boxes(const Ints& ours, const Ints& theirs) {
  std::map<std::array<std::int64_t, 3>, int> balance;
  for (size_t i = 0; i + 2 < ours.size(); i += 3) ++balance[{ours[i], ours[i + 1], ours[i + 2]}];
  for (size_t i = 0; i + 2 < theirs.size(); i += 3) --balance[{theirs[i], theirs[i + 1], theirs[i + 2]}];
  return (std::ranges::count_if(balance, [](const auto& box) { return box.second != 0; }) + 1) / 2;
}

std::uint64_t count_other_choices(const Node& node, const Tensor& ours, const Tensor& theirs, double tolerance) {
  if (node.op == Op::NonMaxSuppression) return count_other_boxes(ours.ints(), theirs.ints());
  if (ours.shape() != theirs.shape()) return ours.count();
  std::uint64_t count = 0;
  if (ours.dtype() == DType::string && theirs.dtype() == DType::string) {
    for (size_t i = 0; i < ours.count(); ++i) count += ours.strings()[i] != theirs.strings()[i] ? 1 : 0;
    return count;
  }
  if (!is_arithmetic(ours.dtype()) || !is_arithmetic(theirs.dtype())) return ours.count();
  if (node.op == Op::TopK) {
    const std::int64_t axis = node.integer("axis", -1);
    return count_missing(ours.ints(), theirs.ints(), ours.shape(), axis < 0 ? axis + ours.rank() : axis);
  }
  const std::vector<double> a = ours.doubles();
  const std::vector<double> b = theirs.doubles();
  double allowed = 0;
  if (rounds_to_levels(node) && only_reaches_outputs(node.output())) {
    for (const double level : a) allowed = std::max(allowed, tolerance * std::abs(level));
  }
  for (size_t i = 0; i < a.size(); ++i) count += std::abs(a[i] - b[i]) > allowed ? 1 : 0;
  return count;
}

}  // namespace

Ties::Ties(const Side& original, const Side& candidate, double tolerance, bool is_strict)
    : original_(original), candidate_(candidate), tolerance_(tolerance), is_strict_(is_strict) {
  const auto choices_in = [](const Side& side) {
    const Dependence dependence(side.runnable().model());
    return nodes_such_as(side.graph(), [&](const Node& node) {
      const auto is_chosen_from = [&](const Value* value) {
        return value != nullptr && is_float(value->dtype()) && dependence.on_inputs[value->id()];
      };
      return makes_choice(node) && choice_of(node) != nullptr && std::ranges::any_of(node.inputs(), is_chosen_from);
    });
  };
  const std::vector<const Node*> ours = choices_in(original);
  if (ours.empty()) return;
  const std::vector<const Node*> theirs = counterparts(ours, choices_in(candidate));
  const Dependence dependence(original.runnable().model());
  for (size_t i = 0; i < ours.size(); ++i) {
    if (theirs[i] == nullptr) continue;
    Choice choice{ours[i], theirs[i]};
    for (size_t slot = 0; slot < ours[i]->inputs().size(); ++slot) {
      const Value* operand = ours[i]->inputs()[slot];
      const Value* other = theirs[i]->optional_input(slot);
      if (operand != nullptr && other != nullptr && is_float(operand->dtype()) && is_float(other->dtype()) &&
          dependence.on_inputs[operand->id()] && operand->producer() != nullptr && other->producer() != nullptr)
        choice.slots.push_back(slot);
    }
    if (!choice.slots.empty()) choices_.push_back(std::move(choice));
  }
}

// Only choices with no tipped one before them count, since the others are made from other data.
std::set<size_t> Ties::first_tipped(const NamedValues& ours, const NamedValues& theirs) const {
  std::set<size_t> tipped;
  std::vector<bool> is_after_tie(original_.runnable().model().value_id_limit());
  size_t next = 0;
  for (const Node& node : original_.graph().nodes()) {
    bool follows = std::ranges::any_of(dependencies(node), [&](const Value* read) { return is_after_tie[read->id()]; });
    if (next < choices_.size() && choices_[next].ours == &node) {
      const RuntimeValue& wanted = ours.at(choice_of(node)->name());
      const RuntimeValue& got = theirs.at(choice_of(*choices_[next].theirs)->name());
      if (!follows && compare(wanted, in_type_of(wanted.tensor.dtype(), got)).error > 0) {
        tipped.insert(next);
        follows = true;
      }
      ++next;
    }
    for (const Value* output : node.outputs()) {
      if (output != nullptr) is_after_tie[output->id()] = follows;
    }
  }
  return tipped;
}

void Ties::count(const std::set<size_t>& tipped, const NamedValues& ours, const NamedValues& theirs) {
  for (size_t i = 0; i < choices_.size(); ++i) {
    Choice& choice = choices_[i];
    const Tensor& wanted = ours.at(choice_of(*choice.ours)->name()).tensor;
    choice.made += wanted.count() / (choice.ours->op == Op::NonMaxSuppression ? 3 : 1);
    if (!tipped.contains(i)) continue;
    const RuntimeValue got = in_type_of(wanted.dtype(), theirs.at(choice_of(*choice.theirs)->name()));
    choice.tipped += count_other_choices(*choice.ours, wanted, got.tensor, tolerance_);
  }
}

void Ties::settle_some(const Samples& samples, std::vector<std::optional<Tie>>& ties) {
  std::vector<std::string> our_names;
  std::vector<std::string> their_choices;
  std::vector<std::string> their_names;
  std::vector<const Value*> our_operands;
  std::vector<Use> their_operands;
  std::vector<size_t> owners;
  for (const Choice& choice : choices_) {
    our_names.push_back(choice_of(*choice.ours)->name());
    their_choices.push_back(choice_of(*choice.theirs)->name());
    for (const size_t slot : choice.slots) {
      our_names.push_back(our_operands.emplace_back(&choice.ours->input(slot))->name());
      their_operands.push_back({choice.theirs, static_cast<std::uint32_t>(slot)});
      their_names.push_back(choice.theirs->input(slot).name());
      owners.push_back(their_choices.size() - 1);
    }
  }
  for (const std::string& name : candidate_.outputs()) their_names.push_back(candidate_.own_name(name));

  std::vector<RunResult> ours = original_.run_own(samples, our_names);
  std::vector<RunResult> theirs = candidate_.run_own(samples, their_choices);
  std::vector<Sample> led;
  for (size_t i = 0; i < samples.size(); ++i) {
    Sample& sample = led.emplace_back(*samples[i]);
    for (size_t k = 0; k < our_operands.size(); ++k)
      sample.feeds.emplace_back(Side::fed_name(kTiePrefix, k), ours[i].get().at(our_operands[k]->name()));
  }
  std::vector<RunResult> followed =
      candidate_.fed_at(their_operands, kTiePrefix).run_own(pointers_to(led), their_names);

  for (size_t i = 0; i < samples.size(); ++i) {
    ++settled_;
    std::optional<Tie>& tie = ties.emplace_back();
    if (theirs[i].failure || followed[i].failure) continue;
    const std::set<size_t> tipped = first_tipped(ours[i].values, theirs[i].values);
    double error = 0;
    for (size_t k = 0; k < our_operands.size(); ++k) {
      if (!is_strict_ && !tipped.contains(owners[k])) continue;
      const RuntimeValue& wanted = ours[i].values.at(our_operands[k]->name());
      error = std::max(error,
                       compare(wanted, in_type_of(wanted.tensor.dtype(), followed[i].values.at(their_names[k]))).error);
    }
    if (error > tolerance_ * (is_strict_ ? 1 : kAmplifiersSlack)) continue;
    count(tipped, ours[i].values, theirs[i].values);
    if (tipped.empty()) continue;
    const Node& first = *choices_[*tipped.begin()].ours;
    tie = {{}, error, first.describe(), !only_reaches_outputs(*choice_of(first))};
    for (const std::string& name : candidate_.outputs()) {
      const RuntimeValue& data = followed[i].values.at(candidate_.own_name(name));
      const DType dtype = samples[i]->expected.at(name).tensor.dtype();
      tie->outputs[name] = is_float(dtype) && is_float(data.tensor.dtype()) ? in_type_of(dtype, data) : data;
    }
  }
}

std::vector<std::optional<Ties::Tie>> Ties::settle(const Samples& samples) {
  // A quantized model makes a choice of every activation, and all of them are held.
  constexpr size_t kAtOnce = 8;
  std::vector<std::optional<Tie>> ties;
  try {
    for (size_t first = 0; !choices_.empty() && first < samples.size(); first += kAtOnce) {
      const auto some = std::span(samples).subspan(first, std::min(kAtOnce, samples.size() - first));
      settle_some({some.begin(), some.end()}, ties);
      if (std::ranges::none_of(ties, &std::optional<Tie>::has_value)) break;
    }
  } catch (const RuntimeFailure&) {
    // The runtime will not show the values, so the difference stands.
    ties.clear();
  }
  ties.resize(samples.size());
  return ties;
}

std::optional<std::string> Ties::too_many(size_t sample_count, double share) const {
  for (const Choice& choice : choices_) {
    const double made =
        static_cast<double>(choice.made * sample_count) / static_cast<double>(std::max<size_t>(settled_, 1));
    if (static_cast<double>(choice.tipped) > std::max(1.0, share * made)) {
      return fmt::format("the {} chose otherwise in {} of about {} cases, too many for near ties",
                         choice.ours->describe(), with_commas(choice.tipped),
                         with_commas(static_cast<std::uint64_t>(made)));
    }
  }
  return std::nullopt;
}

}  // namespace onnxsmith
