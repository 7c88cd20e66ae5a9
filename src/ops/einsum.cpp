#include "ops/einsum.h"

#include <algorithm>

#include "base/text.h"

namespace onnxsmith {

Equation parse_equation(std::string text) {
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  const std::vector<std::string_view> terms = split(std::string_view(text).substr(0, arrow), ',');
  std::vector<std::string> operands(terms.begin(), terms.end());
  if (arrow != std::string::npos) return {std::move(operands), text.substr(arrow + 2), true};

  std::string result = "...";
  for (char label = 'A'; label <= 'z'; ++label) {
    if (std::ranges::count(text, label) == 1) result += label;
  }
  return {std::move(operands), std::move(result), false};
}

Equation equation_of(const Node& node) { return parse_equation(std::string(node.text("equation", ""))); }

}  // namespace onnxsmith
