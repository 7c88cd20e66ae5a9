#pragma once

#include "format/read_notes.h"
#include "infer/inferrer.h"
#include "rewrite/journal.h"

// Brings what the file declares into line with what inference found.
namespace onnxsmith {

inline constexpr RuleInfo kRefreshValueInfo{"refresh-value-info",
                                            "stale value_info is dropped, and all of it is inferred afresh",
                                            Fidelity::exact, Phase::repair};
inline constexpr RuleInfo kCorrectOutputTypes{"correct-output-types",
                                              "a declared output shape or type that contradicts the graph is corrected",
                                              Fidelity::exact, Phase::repair};

// What a file can say of an inferred value.
Declaration declaration_of(const Value& value);

// Drops the stale value_info, and corrects the outputs of every graph and the inputs of subgraphs.
void correct_declarations(Model& model, const ReadNotes& notes, Journal& journal);

// Declares the inferred type of every inner value. The outputs of unknown operators keep what they had.
void write_value_info(Model& model, const Inferrer& inferrer, Journal& journal);

}  // namespace onnxsmith
