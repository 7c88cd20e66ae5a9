#include "verify/judge.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.h"
#include "runtime/engine.h"
#include "verify/comparison.h"

namespace onnxsmith {
namespace {

using Values = std::vector<const Value*>;

bool is_informative(const Value& value, const Results& results) {
  std::vector<const RuntimeValue*> seen;
  seen.reserve(results.size());
  for (const auto& sample : results) seen.push_back(&sample.at(value.name()));
  return is_informative(value, seen);
}

std::string listed(const Values& values) {
  constexpr size_t kMostListed = 3;
  std::vector<std::string> names;
  for (size_t i = 0; i < values.size() && i < kMostListed; ++i) names.push_back(quote(values[i]->name()));
  return join(names, ", ") +
         (values.size() > kMostListed ? fmt::format(" and {} more", values.size() - kMostListed) : "");
}

class Judge {
 public:
  Judge(const Trial& trial, Verification& verdict) : trial_(trial), verdict_(verdict) {
    for (const Node& node : trial.candidate.nodes()) {
      for (const Value* output : node.outputs()) {
        if (output != nullptr) survivors_.emplace(output->name(), &node);
      }
    }
  }

  void run() {
    expected_ = trial_.run_original({});
    actual_ = trial_.run_candidate({});
    verdict_.status = VerificationStatus::verified;
    verdict_.max_error = 0;
    Values random;
    Values silent;
    const size_t count = trial_.original.visible_output_count();
    for (const Value* output : std::span(trial_.original.outputs()).first(count)) {
      if (!actual_.front().contains(output->name())) continue;
      const bool is_random = trial_.dependence.on_chance[output->id()];
      const bool is_silent =
          !is_random && trial_.dependence.on_inputs[output->id()] && !is_informative(*output, expected_);
      if (is_random) random.push_back(output);
      if (is_silent) silent.push_back(output);
      for (size_t sample = 0; sample < expected_.size(); ++sample) {
        if (!check_output(*output, sample, is_random, is_silent)) return;
      }
    }
    if (!random.empty()) admit_chance(random, random.size() == count);
    if (!silent.empty()) check_values_before(silent, silent.size() + random.size() == count);
  }

 private:
  void note(std::string text) {
    if (std::ranges::find(verdict_.notes, text) == verdict_.notes.end()) verdict_.notes.push_back(std::move(text));
  }

  void admit_chance(const Values& random, bool is_every_output) {
    std::string finding = "a random operator decides " + listed(random) + ", so only type and shape were compared";
    if (!is_every_output) return note(std::move(finding));
    verdict_.status = VerificationStatus::unverified;
    verdict_.reason = std::move(finding);
  }

  bool can_probe(const Value& value) const { return survivors_.contains(trial_.renamed(value.name())); }

  // False if the runtime will not show them.
  bool probe(const Values& values) {
    std::set<std::string> names;
    for (const Value* value : values) {
      if (!value->is_output()) names.insert(value->name());
    }
    try {
      Results expected = trial_.run_original({names.begin(), names.end()});
      actual_ = trial_.run_candidate({names.begin(), names.end()});
      expected_ = std::move(expected);
      return true;
    } catch (const RuntimeFailure&) {
      return false;
    }
  }

  Difference difference_in(const Value& value, size_t sample, double least_scale = 0) const {
    const RuntimeValue& expected = expected_[sample].at(value.name());
    const RuntimeValue& actual = actual_[sample].at(value.name());
    return compare(expected, value.is_output() ? actual : in_type_of(expected.tensor.dtype(), actual), least_scale);
  }

  bool accept(const Difference& difference, const Value& value, size_t sample) {
    verdict_.max_error = std::max(*verdict_.max_error, difference.error);
    if (difference.error <= trial_.tolerance || !trial_.stops_at_difference) return true;
    verdict_.status = VerificationStatus::differs;
    verdict_.reason = fmt::format("{} {} {}\n  worst element  {}", trial_.terms.difference,
                                  value.is_output() ? "output" : "value", quote(value.name()), difference.where);
    if (std::isfinite(difference.error)) {
      verdict_.reason += fmt::format("\n  error          {:.2g} of the largest magnitude (tolerance {:.2g})",
                                     difference.error, trial_.tolerance);
    }
    verdict_.reason += "\n  inputs         " + verdict_.samples[sample];
    return false;
  }

  bool check_output(const Value& output, size_t sample, bool is_random, bool is_silent) {
    if (is_random) {
      const bool has_fixed_shape = output.shape() != nullptr && is_fixed_by_inputs(*output.shape());
      return accept(
          compare_layout(expected_[sample].at(output.name()), actual_[sample].at(output.name()), has_fixed_shape),
          output, sample);
    }
    // The error of a Sigmoid that is near 0 everywhere, as a share of its own size, is noise.
    const Difference difference = difference_in(output, sample, is_silent && is_squashed(output) ? 1 : 0);
    return (difference.error > trial_.tolerance && is_explained_by_tie(output, sample)) ||
           accept(difference, output, sample);
  }

  bool is_unchanged(const Node& node) const {
    const auto found =
        node.optional_output(0) != nullptr ? survivors_.find(trial_.renamed(node.output().name())) : survivors_.end();
    return found != survivors_.end() && found->second->op == node.op &&
           std::ranges::equal(node.attributes, found->second->attributes, [](const Attribute& a, const Attribute& b) {
             return a.name == b.name && (!a.graphs.empty() || same_value(a, b));
           });
  }

  // Whether the first choice that came out differently is made by an unchanged node, from the same integers and from
  // floats that differ, but within the tolerance.
  bool is_explained_by_tie(const Value& output, size_t sample) {
    const std::vector<const Node*> choices = choices_before(output);
    const auto operands_of = [&](const Node& node) {
      Values operands;
      for (const Value* value : dependencies(node)) {
        if (value->producer() != nullptr && trial_.dependence.on_inputs[value->id()]) operands.push_back(value);
      }
      return operands;
    };
    const auto results_of = [&](const Node& node) {
      Values results(node.outputs().begin(), node.outputs().end());
      std::erase_if(results, [&](const Value* value) { return value == nullptr || !can_probe(*value); });
      return results;
    };
    Values wanted;
    for (const Node* node : choices) {
      for (const Values& values : {operands_of(*node), results_of(*node)})
        wanted.insert(wanted.end(), values.begin(), values.end());
    }
    std::erase_if(wanted, [&](const Value* value) { return !can_probe(*value); });
    const bool is_at_hand =
        std::ranges::all_of(wanted, [&](const Value* value) { return expected_[sample].contains(value->name()); });
    if (wanted.empty() || (!is_at_hand && !probe(wanted))) return false;

    const auto largest_error = [&](const Values& values) {
      double largest = 0;
      for (const Value* value : values)
        largest = std::max(largest, can_probe(*value) ? difference_in(*value, sample).error : INFINITY);
      return largest;
    };
    for (const Node* node : choices) {
      if (largest_error(results_of(*node)) <= trial_.tolerance) continue;
      const double before = largest_error(operands_of(*node));
      if (before == 0 || before > trial_.tolerance || !is_unchanged(*node)) return false;
      verdict_.max_error = std::max(*verdict_.max_error, before);
      note(fmt::format("rounding tipped a near tie in the {}, so on that sample the values before it were compared",
                       node->describe()));
      return true;
    }
    return false;
  }

  void check_values_before(const Values& silent, bool nothing_else_tells) {
    Values before;
    for (const Value* output : silent) {
      for (const Value* value :
           values_before(*output, trial_.dependence, [&](const Value& each) { return can_probe(each); })) {
        if (std::ranges::find(before, value) == before.end()) before.push_back(value);
      }
    }
    const bool had_candidates = !before.empty();
    if (had_candidates && !probe(before)) before.clear();
    std::erase_if(before, [&](const Value* value) { return !is_informative(*value, expected_); });
    for (const Value* value : before) {
      for (size_t sample = 0; sample < expected_.size(); ++sample) {
        const Difference difference = difference_in(*value, sample);
        if (difference.error > trial_.tolerance && is_explained_by_tie(*value, sample)) return;
        if (!accept(difference, *value, sample)) return;
      }
    }
    const std::string finding = listed(silent) + " came out constant, saturated, empty or NaN on every sample";
    if (!before.empty()) return note(finding + ", so the values before were compared too");
    if (!nothing_else_tells || !had_candidates) return note(finding + ", which shows little");
    verdict_.status = VerificationStatus::unverified;
    verdict_.reason = finding + ", and so did the values before (give real data with --sample-inputs)";
  }

  const Trial& trial_;
  Verification& verdict_;
  std::map<std::string_view, const Node*> survivors_;  // the candidate's producers, by the value's name
  Results expected_;
  Results actual_;
};

}  // namespace

void judge(const Trial& trial, Verification& verdict) { Judge(trial, verdict).run(); }

}  // namespace onnxsmith
