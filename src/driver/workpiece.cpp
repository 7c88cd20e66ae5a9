#include "driver/workpiece.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/figures.h"
#include "analysis/summary.h"
#include "platform/mapped_file.h"
#include "format/encode.h"
#include "format/text_parser.h"
#include "transforms/opset/change_opset.h"
#include "transforms/minimize/compact_constants.h"
#include "transforms/repair/declarations.h"
#include "transforms/edit/fix_dims.h"
#include "transforms/edit/free_batch.h"
#include "transforms/simplify/inline_functions.h"
#include "transforms/edit/interface_edits.h"
#include "transforms/minimize/narrow_types.h"
#include "transforms/edit/promises.h"
#include "transforms/edit/rename.h"
#include "transforms/repair/repair.h"
#include "transforms/simplify/simplify.h"
#include "transforms/minimize/strip.h"
#include "transforms/simplify/weights.h"
#include "driver/catalogue.h"
#include "transforms/simplify/rules/rules.h"
#include "targets/assessment.h"
#include "targets/opset_ceiling.h"
#include "transforms/legalize/resize_rules.h"

namespace onnxsmith {
namespace {

std::span<const Rule> up_to(Phase last, std::span<const Rule> rules) {
  return {rules.begin(), std::ranges::find_if(rules, [&](const Rule& rule) { return rule.info.phase > last; })};
}

// The scorer needs every shape, and takes the author's word for those that depend on the data.
void declare_scored_shapes(Graph& graph, const std::map<std::string, StrictValue>& scored) {
  for_each_value(graph, [&](Value& value) {
    const auto found = scored.find(value.name());
    if (!value.declared || value.producer() == nullptr || static_bytes(value.type) || found == scored.end() ||
        !found->second.shape)
      return;
    value.declared->type.shape = to_shape(*found->second.shape);
  });
}

}  // namespace

FileFacts file_facts(const std::filesystem::path& path, const LoadedModel& loaded) {
  std::uint64_t largest = std::filesystem::file_size(path);
  for (const std::filesystem::path& data : loaded.data_files)
    largest = std::max<std::uint64_t>(largest, std::filesystem::file_size(data));
  return {loaded.notes.twin_branches, loaded.bytes, largest, [path, is_text = loaded.encoding == Encoding::text] {
            const MappedFile file(path);
            return is_text ? text_to_binary(file.bytes()) : std::string(file.bytes());
          }};
}

Workpiece::Workpiece(std::filesystem::path input, LoadedModel loaded, OptimizeOptions options, RuleFilter filter)
    : input_(std::move(input)),
      options_(std::move(options)),
      target_(find_target(options_.target)),
      loaded_(std::move(loaded)),
      before_(summarize(loaded_)),
      inferrer_(model()),
      journal_(model(), std::move(filter)),
      folder_(options_.fold_limit, journal_.filter().uses_runtime
                                       ? std::optional(options_.verification.runtime_library)
                                       : std::nullopt) {
  fix_input_dims(model(), options_, journal_);
  if (options_.dynamic_batch) pin_batch(model());
  repair(model(), loaded_.notes, inferrer_, journal_);
  accept_promises(model().graph(), options_.verification.assume_values);
  if (options_.minimize == Minimize::memory && model().functions.empty())
    before_.intermediate_bytes = figures_of(model().graph()).intermediate_bytes.value;
  if (!is_golf()) return;
  Scored scored = score_for_neurogolf(model(), file_facts(input_, loaded_));
  before_.neurogolf = std::move(scored.score);
  scored_values_ = std::move(scored.values);
}

Verifier::Original Workpiece::as_reference() {
  const size_t repairs = journal_.steps().size();
  expose_cut(model(), options_, inferrer_, journal_);
  // What the standard leaves open, the reference must choose as the result does.
  journal_.constraints = target_.target.get();
  if (journal_.constraints != nullptr) apply_rules(model(), {&builtin_rule("sort-top-k"), 1}, inferrer_, journal_);
  const bool runs_as_it_is = journal_.steps().size() == repairs && loaded_.encoding == Encoding::binary;
  finish();
  return {runs_as_it_is ? input_ : "", &model(), repairs > 0, RuntimeBudget::for_model(before_.bytes, before_.nodes),
          is_golf()};
}

// Legalizing comes second, so that it is not spent on nodes that would have gone anyway.
void Workpiece::rewrite_within(const Constraints* constraints, std::span<const Rule> rules, const DeclineListener& on_decline) {
  journal_.constraints = constraints;
  if (constraints != nullptr) inline_functions();
  simplify(model(), up_to(Phase::simplify, rules), folder_, inferrer_, journal_, on_decline);
  if (constraints != nullptr || journal_.is_enabled(kResizeToConvTranspose))
    simplify(model(), up_to(Phase::legalize, rules), folder_, inferrer_, journal_, on_decline);
}

void Workpiece::minimize_memory(std::span<const Rule> rules, const DeclineListener& on_decline) {
  static const Cpu cpu;
  const AlsoOnCpu constraints(target_.target ? *target_.target : static_cast<const Target&>(cpu));
  const Constraints* target = std::exchange(journal_.constraints, &constraints);
  inline_functions();
  // Narrower types open new orders of work, and those new types.
  for (int round = 0; round < 2; ++round) {
    simplify(model(), rules, folder_, inferrer_, journal_, on_decline);
    narrow_types(model(), inferrer_, journal_);
  }
  simplify(model(), rules, folder_, inferrer_, journal_, on_decline);
  journal_.constraints = target;
}

void Workpiece::edit() {
  if (options_.freeze_initializers) {
    model().graph().unlist_initializers();
    inferrer_.infer_model();
  }
  cut_graph(model(), options_, inferrer_, journal_);
  new_names_ = plan_renaming(model().graph(), options_.rename);
  set_metadata(model(), options_.set_metadata, journal_);
  if (!options_.dynamic_batch) return;
  inline_functions();
  batch_axes_ = free_batch(model(), *options_.dynamic_batch, inferrer_, journal_, renamed_);
}

// With no built-in rule beside them that could undo their work, but those that resolve the CastLikes of their
// constants.
void Workpiece::apply_users_rules(std::span<const Rule> rules, const DeclineListener& on_decline) {
  static const std::vector<Rule> casts = cast_rules();
  if (rules.empty()) return;
  const size_t steps = journal_.steps().size();
  apply_rules(model(), rules, inferrer_, journal_, on_decline);
  if (journal_.steps().size() > steps) apply_rules(model(), casts, inferrer_, journal_);
}

void Workpiece::transform(std::span<const Rule> all_rules, const DeclineListener& on_decline) {
  const std::span users_rules(all_rules.begin(),
                              std::ranges::find_if(all_rules, [](const Rule& rule) { return !rule.info.is_users; }));
  const std::span rules = all_rules.subspan(users_rules.size());
  for (const Rule& rule : users_rules) {
    if (rule.removes_operator && rule.roots.front() != Op::Other && journal_.is_enabled(rule.info))
      journal_.unwanted_operators.insert(rule.roots.front());
  }
  edit();
  // Their patterns may be written for the model as it was exported, or as it is after simplifying.
  apply_users_rules(users_rules, on_decline);
  if (options_.opset) {
    check_opset_request(model().graph().opset(), *options_.opset);
    const OpsetCeiling ceiling(*options_.opset);
    if (*options_.opset < model().graph().opset()) rewrite_within(&ceiling, rules, on_decline);
    journal_.constraints = nullptr;
    if (model().graph().opset() < 13 && *options_.opset >= 13)
      apply_rules(model(), {&retire_tf_half_pixel(), 1}, inferrer_, journal_);
    change_opset(model(), *options_.opset, journal_);
    inferrer_.infer_model();
  }
  rewrite_within(target_.target.get(), rules, on_decline);
  const size_t steps = journal_.steps().size();
  apply_users_rules(users_rules, on_decline);
  if (journal_.steps().size() > steps) simplify(model(), {}, folder_, inferrer_, journal_);
  explain_kept_resizes(model(), journal_);
  // A shared weight is transposed at run time, into a tensor of its own.
  options_.minimize == Minimize::memory ? minimize_memory(rules, on_decline)
                                        : share_transposed_weights(model(), inferrer_, journal_);
  if (options_.drop_unused_inputs) drop_unused_inputs(model().graph(), journal_);
}

PrecisionChange& Workpiece::precision_change() {
  return precision_change_ ? *precision_change_ : precision_change_.emplace(model(), options_, inferrer_, journal_);
}

void Workpiece::finish() {
  correct_declarations(model(), {}, journal_);
  if (!options_.dims.empty() || !options_.input_shapes.empty()) fix_output_dims(model());
  write_value_info(model(), inferrer_, journal_);
  if (is_golf()) declare_scored_shapes(model().graph(), scored_values_);
  // In a subgraph it may be a branch that is never taken.
  for (const auto& [node, problem] : inferrer_.contradictions()) {
    if (node->graph().is_main() && !node->is_erased())
      journal_.warn(fmt::format("the {} looks invalid: {}", node->describe(), problem));
  }
}

void Workpiece::conclude() {
  if (options_.minimize == Minimize::size) {
    compact_constants(model(), inferrer_, journal_);
    strip_notes(model(), journal_);
    renamed_.merge(shorten_names(model(), journal_));
  }
  rename_values(model().graph(), new_names_, renamed_, journal_);
}

void Workpiece::inline_functions() { inline_all_functions(model(), inferrer_, journal_); }

FileFacts Workpiece::result_facts() {
  const auto encoded = std::make_shared<EncodedModel>(encode_model(model()));
  return {{}, encoded->message.size(), encoded->message.size(), [encoded] { return encoded->message.to_string(); }};
}

TargetSummary Workpiece::assess(const FileFacts& file, std::vector<Finding>& findings) {
  target_.target->examine_model(model(), file, findings);
  inline_functions();
  return assess_nodes(model(), target_, findings);
}

ModelSummary Workpiece::summarize_result() {
  ModelSummary summary = summarize(model(), 0);
  if (options_.minimize == Minimize::memory)
    summary.intermediate_bytes = figures_of(model().graph()).intermediate_bytes.value;
  if (is_golf()) summary.neurogolf = score_for_neurogolf(model(), result_facts()).score;
  return summary;
}

}  // namespace onnxsmith
