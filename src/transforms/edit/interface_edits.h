#pragma once

#include "onnxsmith/options.h"
#include "rewrite/context.h"

namespace onnxsmith {

inline constexpr RuleInfo kCutGraph{"cut-graph", "--inputs, --outputs and --add-output give the graph other ends",
                                    Fidelity::exact, Phase::edit, true};
inline constexpr RuleInfo kDropUnusedInputs{"drop-unused-inputs",
                                            "--drop-unused-inputs removes the inputs that nothing reads",
                                            Fidelity::exact, Phase::edit, true};
inline constexpr RuleInfo kRenameValues{"rename-values", "--rename gives inputs, outputs and inner values other names",
                                        Fidelity::exact, Phase::edit, true};
inline constexpr RuleInfo kSetMetadata{"set-metadata", "--set-metadata sets entries of the model's metadata",
                                       Fidelity::exact, Phase::edit, true};

// Each takes a sorted and inferred model, leaves it so, and throws usage errors.

void cut_graph(Context& context, const OptimizeOptions& options);
// Makes both ends of that cut the outputs, so that the model can show what goes into it and what should come out.
void expose_cut(Context& context, const OptimizeOptions& options);

void drop_unused_inputs(Context& context);
// Takes the initializers out of the inputs, which makes them constants. It records no step.
void freeze_initializers(Context& context);
void set_metadata(Context& context, const std::map<std::string, std::string>& entries);

}  // namespace onnxsmith
