#pragma once

#include "format/read_notes.h"
#include "rewrite/context.h"

namespace onnxsmith {

inline constexpr RuleInfo kCollapseRepeats{"collapse-repeats",
                                           "a node or initializer that is given twice under one name is kept once",
                                           Fidelity::exact, Phase::repair, true};
inline constexpr RuleInfo kRenameShadowingValues{"rename-shadowing-values",
                                                 "a value of a subgraph that reuses a visible outer name gets its own",
                                                 Fidelity::exact, Phase::repair, true};
inline constexpr RuleInfo kNormalizeDefaultDomain{
    "normalize-default-domain", "the domain \"ai.onnx\" becomes the empty one, which every tool knows", Fidelity::exact,
    Phase::repair, true};
inline constexpr RuleInfo kListInitializers{"list-initializers", "before IR 4, every initializer is listed as an input",
                                            Fidelity::exact, Phase::repair, true};
inline constexpr RuleInfo kAddOpsetImports{"add-opset-imports", "a domain that is used but not imported gets an import",
                                           Fidelity::assumed, Phase::repair, true};
inline constexpr RuleInfo kFixOpsetImports{"fix-opset-imports",
                                           "an import of a version that does not exist goes if nothing uses it, and so "
                                           "does any unused one for an older runtime",
                                           Fidelity::exact, Phase::repair};
inline constexpr RuleInfo kSortNodes{"sort-nodes", "every node comes after those that it reads", Fidelity::exact,
                                     Phase::repair, true};
inline constexpr RuleInfo kNameNodes{"name-nodes",
                                     "an unnamed node, or one whose name is taken, gets a name of its own",
                                     Fidelity::exact, Phase::repair, true};
// The same rewrite to a user. It is kept apart because `check` counts a repeated name as an error.
inline constexpr RuleInfo kRenameRepeatedNodes = kNameNodes;
inline constexpr RuleInfo kBindSubgraphOutputs{
    "bind-subgraph-outputs", "a subgraph that returns an outer value, or a function an input, gets an Identity",
    Fidelity::exact, Phase::repair, true};

// Turns a model as read into one that every other pass can rely on: sorted, with unique node names and with its
// operators resolved. What cannot be mended is an input error.
void repair_structure(Context& context, const ReadNotes& notes);

// An older runtime refuses even an unused import of a version that it lacks.
void drop_unused_imports(Context& context);

}  // namespace onnxsmith
