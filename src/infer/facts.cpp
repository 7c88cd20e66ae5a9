#include "infer/facts.h"

#include <fmt/format.h>

#include <set>

namespace onnxsmith {
namespace {

// Definitions lead from later symbols to earlier ones, and from the inputs' symbols to nothing else, so none is
// circular and none outlives the symbols that it names.
bool can_define(const Symbol& symbol, const Dim& value) {
  if (value.symbol() != nullptr && value.symbol()->is_input && symbol.is_input) return value.symbol()->id < symbol.id;
  return !value.any_symbol([&](const Symbol& other) {
    return &other == &symbol || (!other.is_input && (symbol.is_input || other.id > symbol.id));
  });
}

}  // namespace

bool Facts::bind(const Dim& target, const Dim& value) {
  if (target.symbol() == nullptr || !can_define(*target.symbol(), value)) return false;
  Symbol& symbol = model_.symbol(target.symbol()->id);
  symbol.equal_to = value;
  if (symbol.at_least > 0) require_positive(value);
  has_equalities = true;
  has_learned = has_learned || symbol.is_input;
  return true;
}

Dim Facts::require_equal(const Dim& first, const Dim& second) {
  if (first == second || !first.is_known() || !second.is_known()) return first.is_known() ? first : second;
  Dim a = resolved(first);
  Dim b = resolved(second);
  if (a.constant() && b.constant() && a != b) {
    contradict(fmt::format("sizes that must agree are {} and {}", to_string(a), to_string(b)));
    return {};
  }
  if (is_certain && a != b) {
    if (bind(b, a)) return a;
    if (bind(a, b)) return b;
  }
  expect_equal(a, b);
  return b.constant() || (a.has_choice() && !b.has_choice()) ? b : a;
}

void Facts::require_positive(const Dim& dim) {
  constexpr int kMostTries = 1024;
  if (!is_certain || dim.polynomial() == nullptr || dim.bounds().low >= 1) return;
  std::set<std::uint32_t> ids;
  dim.any_symbol([&](const Symbol& symbol) {
    ids.insert(symbol.id);
    return false;
  });
  for (const std::uint32_t id : ids) {
    Symbol& symbol = model_.symbol(id);
    const auto is_ruled_out = [&](std::int64_t size) {
      return provably_at_most(
          dim.substituted([&](const Symbol& each) { return &each == &symbol ? Dim(size) : Dim(each); }), 0);
    };
    for (int tries = 0; tries < kMostTries && is_ruled_out(symbol.at_least); ++tries) {
      ++symbol.at_least;
      has_learned = has_learned || symbol.is_input;
    }
  }
}

void Facts::expect_equal(const Dim& a, const Dim& b) {
  if (a.polynomial() == nullptr || b.polynomial() == nullptr || a == b) return;
  for (const auto& [target, value] : {std::pair(a, b), std::pair(b, a)}) {
    const Symbol* symbol = target.symbol();
    if (symbol == nullptr || !symbol->is_input || symbol->likely.is_known() || value.has_choice() ||
        !can_define(*symbol, value))
      continue;
    model_.symbol(symbol->id).likely = value;
    return;
  }
}

}  // namespace onnxsmith
