#include "driver/pipeline.h"

#include <algorithm>

#include "base/fail.h"
#include "driver/engines.h"
#include "driver/rule_passes.h"
#include "quantize/equalize.h"
#include "quantize/quantizer.h"
#include "transforms/edit/fix_dims.h"
#include "transforms/edit/free_batch.h"
#include "transforms/edit/interface_edits.h"
#include "transforms/edit/last_token.h"
#include "transforms/edit/promises.h"
#include "transforms/edit/remove_zipmap.h"
#include "transforms/edit/rename.h"
#include "transforms/legalize/resize_rules.h"
#include "transforms/minimize/compact_constants.h"
#include "transforms/minimize/strip.h"
#include "transforms/opset/ir_version.h"
#include "transforms/repair/declarations.h"
#include "transforms/repair/repair.h"
#include "transforms/repair/repair_structure.h"
#include "transforms/retype/narrow_doubles.h"
#include "transforms/simplify/inline_functions.h"
#include "transforms/simplify/weights.h"

namespace onnxsmith {

Pipeline::Pipeline(const Input& input, const OptimizeOptions& options, std::span<const Rule> rules,
                   std::unique_ptr<Engine> engine)
    : input_(input), options_(options), folder_(options.fold_limit, std::move(engine)) {
  const auto first_builtin = std::ranges::find_if(rules, [](const Rule& rule) { return !rule.info.is_users; });
  add_repairs();
  add(Stage::transform, ban_removed_operators({rules.begin(), first_builtin}));
  add_edits();
  add_rewriting({rules.begin(), first_builtin}, {first_builtin, rules.end()});
  add_endings();
}

void Pipeline::add_repairs() {
  const Stage stage = Stage::repair;
  // These two change the declared inputs, so they come before inference.
  add(stage, {"fix input dims", {&kFixDims}, [this](Context& context) { fix_input_dims(context, options_); }, false});
  add_if(options_.dynamic_batch.has_value(), stage,
         {"pin the batch", {}, [](Context& context) { pin_batch(context.model); }, false});
  add(stage, repair(input_.file.notes));
  add(stage, {"accept promises", {}, [this](Context& context) {
                accept_promises(context.model.graph(), options_.verification.assume_values);
              }});
}

void Pipeline::add_edits() {
  const Stage stage = Stage::transform;
  const bool frees_batch = options_.dynamic_batch.has_value();
  add_if(options_.freeze_initializers, stage, {"freeze initializers", {}, freeze_initializers});
  add_if(options_.remove_zipmap, stage, {"remove ZipMaps", {&kRemoveZipMap}, remove_zipmaps});
  add(stage, {"cut the graph", {&kCutGraph}, [this](Context& context) { cut_graph(context, options_); }});
  add_if(options_.last_token_logits, stage, {"pick the last logits", {&kLastTokenLogits}, pick_last_logits});
  add(stage, {"plan the renaming", {}, [this](Context& context) {
                new_names_ = plan_renaming(context.model.graph(), options_.rename);
              }});
  add(stage,
      {"set metadata", {&kSetMetadata}, [this](Context& context) { set_metadata(context, options_.set_metadata); }});
  add_if(frees_batch, stage, {"inline all functions", {}, inline_all_functions});
  add_if(frees_batch, stage,
         {"free the batch", {&kFreeBatch}, [this](Context& context) { free_batch(context, *options_.dynamic_batch); }});
  add_if(options_.narrow_doubles, stage, {"narrow doubles", {&kNarrowDoubles}, [this](Context& context) {
                                            narrow_doubles(context, options_.convert_io);
                                          }});
}

void Pipeline::add_rewriting(std::span<const Rule> users_rules, std::span<const Rule> builtin) {
  const Stage stage = Stage::transform;
  const Target* target = input_.target.target.get();
  const bool minimizes_memory = options_.minimize == Minimize::memory;
  add_if(target != nullptr && target->needs_repeated_quantizers(), stage,
         {"keep repeated quantizers", {}, [](Context& context) {
            context.unmerged_operators = {"QuantizeLinear", "DequantizeLinear"};
          }});
  // A user's pattern may be written for the model as it was exported, or as it is after simplifying.
  add(stage, apply_users_rules(users_rules));
  add_if(options_.opset.has_value(), stage, move_to_opset(options_.opset.value_or(0), builtin, folder_));
  add_if(quantizes(options_), stage,
         {"get ready to quantize", {&kEqualizeChannels, &kQuantize}, [=, this](Context& context) {
            inline_all_functions(context);
            const std::int64_t needed = opset_for_quantizing(context.model, options_, target);
            const std::int64_t present = context.model.graph().opset();
            if (present == 0 || present >= needed) return;
            if (options_.opset)
              fail_usage("quantizing this way needs opset {}, but --opset is {}\nRaise it, or leave it out.", needed,
                         present);
            run_pass(move_to_opset(needed, builtin, folder_), context);
          }});
  // A mask needs float32, and would keep a whole fused attention from being converted.
  const RuntimeFusions fusions = half_type_of(options_) ? RuntimeFusions::unmasked : RuntimeFusions::all;
  add_if(target != nullptr && target->has_runtime_fusions() && !options_.standard_ops, stage,
         {"allow the runtime's operators", {}, [=](Context& context) { context.runtime_fusions = fusions; }});
  add(stage, simplify_within(target, builtin, folder_));
  add(stage, apply_users_rules_and_tidy(users_rules, folder_));
  add_if(options_.last_token_logits, stage, {"spare the earlier logits", {}, spare_earlier_logits});
  add(stage, {"explain the kept resizes", {}, explain_kept_resizes});
  add_if(minimizes_memory, stage, minimize_memory(target, builtin, folder_));
  // A shared weight is transposed at run time into a tensor of its own, which costs memory.
  add_if(!minimizes_memory, stage, {"share transposed weights", {&kShareTransposedWeights}, [this](Context& context) {
                                      const auto names_it = [](const std::vector<std::string>& rules) {
                                        return std::ranges::count(rules, kShareTransposedWeights.name) > 0;
                                      };
                                      share_transposed_weights(context, options_.minimize == Minimize::size ||
                                                                            names_it(options_.enable) ||
                                                                            names_it(options_.only));
                                    }});
  add_if(options_.drop_unused_inputs, stage, {"drop unused inputs", {&kDropUnusedInputs}, drop_unused_inputs});
}

void Pipeline::add_endings() {
  const bool fixes_dims = !options_.dims.empty() || !options_.input_shapes.empty();
  const bool minimizes_size = options_.minimize == Minimize::size;
  add_if(options_.precision || options_.weights_only, Stage::convert,
         {"convert the precision", {&kConvertPrecision}, [this](Context& context) {
            const PrecisionPlan& plan = plan_precision(context);
            for (const std::string& name : integer_convolutions(context.model, options_, input_.target.target.get()))
              measured_.emplace(name, kept_for::kQuantization);
            kept_regions_ = plan.apply(context, measured_);
          }});

  add_if(options_.opset || options_.ir_version, Stage::declare, {"drop unused imports", {}, drop_unused_imports});
  add(Stage::declare, {"correct declarations", {}, [](Context& context) { correct_declarations(context, {}); }});
  add_if(fixes_dims, Stage::declare, {"fix output dims", {}, [](Context& context) { fix_output_dims(context.model); }});
  // More of it than the input had stops tract, and leads ONNX Runtime into fusions that are slower.
  const bool declares_all = options_.value_info || (input_.target.target && input_.target.target->needs_value_info());
  add(Stage::declare, {"write value_info", {}, [=](Context& context) { write_value_info(context, declares_all); }});
  add_if(input_.target.scorer() != nullptr, Stage::declare, {"declare the scored shapes", {}, [this](Context& context) {
                                                               declare_open_shapes(context.model.graph(),
                                                                                   input_.scored_values);
                                                             }});
  add(Stage::declare, {"warn of invalid nodes", {}, warn_of_invalid_nodes});

  add_if(options_.ir_version.has_value(), Stage::conclude,
         {"set the IR version", {&kSetIrVersion}, [this](Context& context) {
            set_ir_version(context, *options_.ir_version);
          }});
  add_if(minimizes_size, Stage::conclude, {"compact constants", {&kCompactConstants}, compact_constants});
  add_if(minimizes_size, Stage::conclude, {"strip notes", {&kStripNotes}, strip_notes});
  add_if(minimizes_size, Stage::conclude, {"shorten names", {&kShortenNames}, shorten_names});
  add(Stage::conclude,
      {"rename values", {&kRenameValues}, [this](Context& context) { rename_values(context, new_names_); }});
}

void Pipeline::run(Stage stage, Context& context) {
  for (const Entry& entry : entries_) {
    if (entry.stage == stage && entry.is_chosen) run_pass(entry.pass, context);
  }
}

std::vector<const RuleInfo*> Pipeline::rewrites() const {
  std::vector<const RuleInfo*> all;
  for (const Entry& entry : entries_) {
    for (const RuleInfo* rewrite : entry.pass.rewrites) {
      if (std::ranges::find(all, rewrite) == all.end()) all.push_back(rewrite);
    }
  }
  return all;
}

const PrecisionPlan& Pipeline::plan_precision(Context& context) {
  if (!precision_plan_) precision_plan_.emplace(context, options_);
  return *precision_plan_;
}

std::unique_ptr<Engine> folding_engine(const OptimizeOptions& options) {
  return make_engine(folding_setup(options.verification), ConstantFolder::budget());
}

}  // namespace onnxsmith
