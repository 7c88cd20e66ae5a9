#pragma once

#include <map>
#include <string>

#include "rewrite/context.h"

namespace onnxsmith {

inline constexpr RuleInfo kStripNotes{"strip-notes", "doc strings, the metadata of nodes and values, and value_info go",
                                      Fidelity::exact, Phase::minimize};
inline constexpr RuleInfo kShortenNames{"shorten-names", "nodes and inner values get short names", Fidelity::exact,
                                        Phase::minimize};

// The model's own metadata stays, and so do the declarations that an unknown operator's results need.
void strip_notes(Context& context);

// The context is told the new names of the main graph's values.
void shorten_names(Context& context);

}  // namespace onnxsmith
