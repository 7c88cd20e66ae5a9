#pragma once

#include <map>
#include <string>

#include "ir/renaming.h"
#include "rewrite/context.h"

namespace onnxsmith {

// What --rename asks for, by the values' present names. Throws usage errors.
std::map<std::string, std::string> plan_renaming(Graph& graph, const std::map<std::string, std::string>& given);

// Last of all, since until then a name holds the same data as in the input. The context's `renamed` has the earlier
// changes of names, and gets these. An inner value whose name is wanted makes way.
void rename_values(Context& context, const std::map<std::string, std::string>& plan);

}  // namespace onnxsmith
