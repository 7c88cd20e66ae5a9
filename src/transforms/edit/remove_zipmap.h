#pragma once

#include "rewrite/context.h"

namespace onnxsmith {

inline constexpr RuleInfo kRemoveZipMap{"remove-zipmap",
                                        "--remove-zipmap makes a classifier give its scores as a tensor",
                                        Fidelity::exact, Phase::edit, true};

// Each output that a ZipMap makes keeps its name, and holds the scores with a column for each class.
void remove_zipmaps(Context& context);

}  // namespace onnxsmith
