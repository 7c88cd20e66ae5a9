#pragma once

#include <map>
#include <string>

#include "rewrite/journal.h"

namespace onnxsmith {

inline constexpr RuleInfo kStripNotes{"strip-notes", "doc strings, the metadata of nodes and values, and value_info go",
                                      Fidelity::exact, Phase::minimize};
inline constexpr RuleInfo kShortenNames{"shorten-names", "nodes and inner values get short names", Fidelity::exact,
                                        Phase::minimize};

// The model's own metadata stays, and so do the declarations that an unknown operator's results need.
void strip_notes(Model& model, Journal& journal);

// Returns the new names of the main graph's values, by their old ones.
std::map<std::string, std::string> shorten_names(Model& model, Journal& journal);

}  // namespace onnxsmith
