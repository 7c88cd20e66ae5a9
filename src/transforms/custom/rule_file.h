#pragma once

#include <filesystem>
#include <vector>

#include "rewrite/rule.h"

namespace onnxsmith {

// The rules of a user's file, in its order; docs/rules.md gives the format. Throws input errors.
std::vector<Rule> read_rule_file(const std::filesystem::path& path);

}  // namespace onnxsmith
