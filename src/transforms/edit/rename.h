#pragma once

#include <map>
#include <string>

#include "ir/renaming.h"
#include "rewrite/journal.h"

namespace onnxsmith {

// What --rename asks for, by the values' present names. Throws usage errors.
std::map<std::string, std::string> plan_renaming(const Graph& graph, const std::map<std::string, std::string>& given);

// Last of all, since until then a name holds the same data as in the input. `renamed` has the earlier changes of names,
// and gets these. An inner value whose name is wanted makes way.
void rename_values(Graph& graph, const std::map<std::string, std::string>& plan, Renaming& renamed, Journal& journal);

}  // namespace onnxsmith
