#include "verify/detours.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "ops/operands.h"
#include "ops/traits.h"
#include "verify/comparison.h"
#include "verify/counterparts.h"
#include "verify/samples/textures.h"

namespace onnxsmith {
namespace {

constexpr std::string_view kDetourPrefix = "detour";

// Fewer show nothing of how they suppress each other.
constexpr std::uint64_t kFewestBoxes = 8;

// A node that lets nothing through on the samples, unless `result` holds something.
struct Gate {
  Use scores;
  const Value* result;
  double threshold;
  bool opens_above;
};

// Whether the truths decide which elements or rows are kept.
bool selects(const Value& truths) {
  constexpr size_t kMostNodes = 16;
  std::vector<const Value*> reached{&truths};
  for (size_t i = 0; i < reached.size() && i < kMostNodes; ++i) {
    for (const Use& use : reached[i]->uses()) {
      const Op op = use.node->op;
      if (op == Op::NonZero || (op == Op::Compress && use.slot == 1)) return true;
      if (op == Op::Cast || op == Op::And || op == Op::Expand || only_picks(*use.node) || is_reshaping(op))
        reached.push_back(&use.node->output());
    }
  }
  return false;
}

std::optional<Gate> gate_at(const Node& node) {
  if (node.op == Op::NonMaxSuppression) {
    const std::optional<double> threshold = scalar_in(node.optional_input(4));
    return threshold ? std::optional(Gate{{&node, 1}, &node.output(), *threshold, true}) : std::nullopt;
  }
  const bool is_greater = node.op == Op::Greater || node.op == Op::GreaterOrEqual;
  if ((!is_greater && node.op != Op::Less && node.op != Op::LessOrEqual) || !is_float(node.input(0).dtype()) ||
      !selects(node.output()))
    return std::nullopt;
  for (const std::uint32_t slot : {0, 1}) {
    const std::optional<double> threshold = scalar_in(&node.input(1 - slot));
    if (threshold) return Gate{{&node, slot}, &node.output(), *threshold, is_greater == (slot == 0)};
  }
  return std::nullopt;
}

// The same scores with some of them, neighbours for the most part, lifted over the threshold.
Tensor lifted(const Tensor& scores, const Gate& gate, Dice& dice) {
  constexpr size_t kMostLifted = 48;
  constexpr size_t kNeighbours = 12;
  std::vector<double> numbers = scores.doubles();
  const double room = gate.threshold > 0 && gate.threshold < 1
                          ? (gate.opens_above ? 1 - gate.threshold : -gate.threshold)
                          : std::max(1.0, std::abs(gate.threshold)) * (gate.opens_above ? 1 : -1);
  size_t place = 0;
  for (size_t i = 0; i < std::min(kMostLifted, numbers.size()); ++i) {
    place = (i % kNeighbours == 0 ? dice() : place + 1) % numbers.size();
    numbers[place] = gate.threshold + room * (0.02 + 0.96 * dice.unit());
  }
  return Tensor::from_doubles(scores.dtype(), scores.shape(), numbers);
}

// Boxes of which neighbours overlap by any amount, whether the four numbers are corners or a centre and a size.
Tensor overlapping_boxes(const Tensor& boxes, Dice& dice) {
  constexpr size_t kPerCluster = 6;
  std::vector<double> numbers(boxes.count());
  for (size_t i = 0; i < numbers.size(); ++i) {
    const size_t cluster = i / 4 / kPerCluster % 16;
    numbers[i] = static_cast<double>(cluster) + (i % 4 < 2 ? 0 : 4) + 1.5 * dice.unit();
  }
  return Tensor::from_doubles(boxes.dtype(), boxes.shape(), numbers);
}

const Value& operand_of(const Use& use) { return use.node->input(use.slot); }

std::vector<RunResult> values_or_none(const std::function<std::vector<RunResult>()>& run) try {
  return run();
} catch (const RuntimeFailure&) {
  return {};
}

// Empty unless every sample shows them.
std::vector<RunResult> watch(const Side& side, const Samples& samples, const std::vector<std::string>& names) {
  std::vector<RunResult> outcomes = values_or_none([&] { return side.run_own(samples, names, true); });
  if (std::ranges::any_of(outcomes, [](const RunResult& each) { return each.failure.has_value(); })) outcomes.clear();
  return outcomes;
}

bool is_fork(const Node& node) { return node.op == Op::If && !known_data(node.input(0)); }

struct UntakenBranch {
  const Node* fork;
  std::string part;
  Tensor condition;  // that would take it
};

std::vector<UntakenBranch> untaken_branches(const Side& side, const Samples& samples) {
  const std::vector<const Node*> forks = nodes_such_as(side.graph(), is_fork);
  std::vector<std::string> names(forks.size());
  std::ranges::transform(forks, names.begin(), [](const Node* node) { return node->input(0).name(); });
  const std::vector<RunResult> seen = forks.empty() ? std::vector<RunResult>() : watch(side, samples, names);
  std::vector<UntakenBranch> branches;
  for (size_t k = 0; k < forks.size() && !seen.empty(); ++k) {
    const auto condition_in = [&](const RunResult& outcome) { return outcome.values.at(names[k]).tensor; };
    const Tensor first = condition_in(seen.front());
    const auto is_as_first = [&](const RunResult& outcome) { return condition_in(outcome).ints() == first.ints(); };
    if (first.count() != 1 || !std::ranges::all_of(seen, is_as_first)) continue;
    const bool took_then = first.ints().front() != 0;
    branches.push_back({forks[k],
                        fmt::format("the {} branch of the {}", took_then ? "else" : "then", forks[k]->describe()),
                        Tensor::from_ints(DType::boolean, first.shape(), Ints{took_then ? 0 : 1})});
  }
  return branches;
}

class Explorer {
 public:
  Explorer(const Side& original, const Samples& samples) : original_(original), samples_(samples) {}

  Unreached run() {
    explore_branches();
    explore_gates();
    return std::move(found_);
  }

 private:
  using Filler = std::function<Tensor(size_t operand, size_t sample)>;

  void add_detour(std::string part, bool is_branch, std::vector<Use> operands, const Filler& fill) {
    constexpr size_t kMostSamples = 2;
    constexpr size_t kMostDetours = 8;
    if (found_.detours.size() == kMostDetours) return found_.never_run.push_back(std::move(part));
    Detour detour{std::move(part), is_branch, operands, original_.fed_at(operands, kDetourPrefix)};
    std::vector<Sample> tried;
    for (size_t i = 0; i < std::min(kMostSamples, samples_.size()); ++i) {
      Sample& sample = tried.emplace_back(Sample{samples_[i]->feeds, samples_[i]->description, SampleRole::probe});
      for (size_t k = 0; k < operands.size(); ++k)
        sample.feeds.emplace_back(Side::fed_name(kDetourPrefix, k), fill(k, i));
    }
    std::vector<RunResult> outcomes = values_or_none([&] { return detour.original.run(pointers_to(tried)); });
    for (size_t i = 0; i < outcomes.size(); ++i) {
      if (outcomes[i].failure) continue;
      tried[i].expected = std::move(outcomes[i].values);
      detour.samples.push_back(std::move(tried[i]));
    }
    if (detour.samples.empty()) {
      found_.never_run.push_back(std::move(detour.part));
    } else {
      found_.detours.push_back(std::move(detour));
    }
  }

  void explore_branches() {
    for (const UntakenBranch& branch : untaken_branches(original_, samples_)) {
      add_detour(branch.part, true, {{branch.fork, 0}}, [&](size_t, size_t) { return branch.condition; });
    }
  }

  void explore_gates() {
    std::vector<Gate> gates;
    std::vector<std::string> names;
    for (const Node& node : original_.graph().nodes()) {
      const std::optional<Gate> gate = gate_at(node);
      if (!gate) continue;
      gates.push_back(*gate);
      names.push_back(gate->result->name());
    }
    const auto lets_through = [&](const RunResult& outcome) {
      return std::ranges::any_of(gates, [&](const Gate& gate) {
        const Tensor& result = outcome.values.at(gate.result->name()).tensor;
        return result.dtype() == DType::boolean ? std::ranges::count(result.ints(), 1) > 0
                                                : result.count() >= 3 * kFewestBoxes;
      });
    };
    if (gates.empty()) return;
    // The first sample alone settles it for most models.
    for (const Samples& some : {Samples{samples_.front()}, samples_}) {
      const std::vector<RunResult> seen = watch(original_, some, names);
      if (seen.empty() || std::ranges::any_of(seen, lets_through)) return;
    }

    // A later gate sees data of another shape once an earlier one is open, so only those of the first rank are fed.
    std::vector<bool> is_behind(original_.runnable().model().value_id_limit());
    for (const Gate& gate : gates) is_behind[gate.result->id()] = true;
    for (const Node& node : original_.graph().nodes()) {
      if (std::ranges::none_of(dependencies(node), [&](const Value* read) { return is_behind[read->id()]; })) continue;
      for (const Value* output : node.outputs()) {
        if (output != nullptr) is_behind[output->id()] = true;
      }
    }
    std::erase_if(gates, [&](const Gate& gate) { return is_behind[operand_of(gate.scores).id()]; });
    std::vector<Use> operands;
    std::vector<const Gate*> owners;  // null for boxes
    for (const Gate& gate : gates) {
      operands.push_back(gate.scores);
      owners.push_back(&gate);
      if (gate.scores.node->op != Op::NonMaxSuppression) continue;
      operands.push_back({gate.scores.node, 0});
      owners.push_back(nullptr);
    }
    names.clear();
    for (const Use& operand : operands) names.push_back(operand_of(operand).name());
    const std::vector<RunResult> scores = watch(
        original_, {samples_.begin(), samples_.begin() + std::min<std::ptrdiff_t>(2, std::ssize(samples_))}, names);
    if (gates.empty() || scores.empty()) return;
    Dice dice(0);
    add_detour(fmt::format("what lies behind the threshold of the {}", gates.front().scores.node->describe()), false,
               operands, [&](size_t k, size_t i) {
                 const Tensor& own = scores[i].values.at(names[k]).tensor;
                 return owners[k] != nullptr ? lifted(own, *owners[k], dice) : overlapping_boxes(own, dice);
               });
  }

  const Side& original_;
  const Samples& samples_;
  Unreached found_;
};

std::optional<std::vector<Use>> operands_in(const Side& candidate, const Detour& detour) {
  const Node& first = *detour.operands.front().node;
  const auto is_alike = [&](const Node& node) {
    return detour.is_branch ? node.op == Op::If : gate_at(node).has_value();
  };
  const std::vector<const Node*> ours = nodes_such_as(first.graph(), is_alike);
  const std::vector<const Node*> theirs = counterparts(ours, nodes_such_as(candidate.graph(), is_alike));
  std::vector<Use> operands;
  for (const Use& use : detour.operands) {
    const Node* other = theirs[std::ranges::find(ours, use.node) - ours.begin()];
    if (other == nullptr) return std::nullopt;
    operands.push_back({other, use.slot});
  }
  return operands;
}

}  // namespace

Unreached find_unreached(const Side& original, const Samples& samples) { return Explorer(original, samples).run(); }

std::optional<std::string> untaken_branch_only_in(const Side& side, const Side& other, const Samples& samples) {
  const std::vector<const Node*> forks = nodes_such_as(side.graph(), is_fork);
  const std::vector<const Node*> partners = counterparts(forks, nodes_such_as(other.graph(), is_fork));
  if (std::ranges::count(partners, nullptr) == 0) return std::nullopt;
  for (const UntakenBranch& branch : untaken_branches(side, samples)) {
    if (partners[std::ranges::find(forks, branch.fork) - forks.begin()] == nullptr) return branch.part;
  }
  return std::nullopt;
}

std::optional<Side> take_detour(const Detour& detour, const Side& candidate) {
  const std::optional<std::vector<Use>> operands = operands_in(candidate, detour);
  return operands ? std::optional(candidate.fed_at(*operands, kDetourPrefix)) : std::nullopt;
}

bool means_the_same(const Detour& detour, const Side& original, const Side& candidate, double tolerance) try {
  const std::vector<Use> operands = *operands_in(candidate, detour);
  const auto names_of = [](const std::vector<Use>& uses) {
    std::vector<std::string> names(uses.size());
    std::ranges::transform(uses, names.begin(), [](const Use& use) { return operand_of(use).name(); });
    return names;
  };
  const Samples first{&detour.samples.front()};
  const NamedValues ours = original.run_own(first, names_of(detour.operands), true).front().get();
  const NamedValues theirs = candidate.run_own(first, names_of(operands), true).front().get();
  for (size_t k = 0; k < operands.size(); ++k) {
    const RuntimeValue& expected = ours.at(operand_of(detour.operands[k]).name());
    if (compare(expected, in_type_of(expected.tensor.dtype(), theirs.at(operand_of(operands[k]).name()))).error >
        tolerance)
      return false;
  }
  return true;
} catch (const RuntimeFailure&) {
  return false;
}

}  // namespace onnxsmith
