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

std::optional<Equation> axis_labels_of(const Node& node) {
  constexpr std::string_view kHidden = "9876543210";
  Equation equation = equation_of(node);
  if (equation.operands.size() != node.inputs().size()) return std::nullopt;
  const auto fill = [&](std::string& term, std::int64_t count) {
    const size_t dots = term.find("...");
    const bool fits = dots != std::string::npos && count >= 0 && count <= std::ssize(kHidden);
    if (fits) term.replace(dots, 3, kHidden.substr(kHidden.size() - count));
    return fits ? count : 0;
  };
  std::int64_t most_hidden = 0;
  for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
    std::string& term = equation.operands[slot];
    const std::int64_t rank = node.input(slot).rank().value_or(-1);
    most_hidden = std::max(most_hidden, fill(term, rank + 3 - std::ssize(term)));
    if (std::ssize(term) != rank || term.find('.') != std::string::npos) return std::nullopt;
  }
  fill(equation.result, most_hidden);
  return equation;
}

}  // namespace onnxsmith
