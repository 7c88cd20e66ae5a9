#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace onnxsmith {

struct Symbol;
struct Polynomial;

// The extremes of int64 stand for "unbounded".
struct Bounds {
  std::int64_t low = std::numeric_limits<std::int64_t>::min();
  std::int64_t high = std::numeric_limits<std::int64_t>::max();
};

// An integer: a constant, an expression over symbols, or unknown.
//
// Expressions are kept in one normal form, so that == proves two equal; != proves nothing, and an unknown Dim equals
// none, not even itself. Arithmetic gives an unknown result on overflow and for an expression that grows too large.
class Dim {
 public:
  Dim() = default;
  Dim(std::int64_t constant) : constant_(constant), known_(true) {}
  explicit Dim(const Symbol& symbol);
  explicit Dim(std::shared_ptr<const Polynomial> polynomial) : polynomial_(std::move(polynomial)), known_(true) {}

  bool is_known() const { return known_; }
  std::optional<std::int64_t> constant() const {
    return known_ && !polynomial_ ? std::optional(constant_) : std::nullopt;
  }
  // The symbol, if this is one and nothing more.
  const Symbol* symbol() const;
  const Polynomial* polynomial() const { return polynomial_.get(); }

  bool operator==(const Dim& other) const;
  std::uint64_t hash() const;

  Bounds bounds() const;
  bool any_symbol(const std::function<bool(const Symbol&)>& test) const;
  // Whether it holds a min, a max or a broadcast.
  bool has_choice() const;
  // With each symbol replaced by what `replacement` gives for it.
  Dim substituted(const std::function<Dim(const Symbol&)>& replacement) const;

 private:
  std::shared_ptr<const Polynomial> polynomial_;
  std::int64_t constant_ = 0;
  bool known_ = false;
};

// A size that is known only when the model runs.
struct Symbol {
  std::uint32_t id = 0;
  std::string name;
  bool is_placeholder = true;  // it has no name, or one such as "?" that claims no equality
  bool is_input = false;       // it stands in the shape of one of the model's inputs
  // Where one input gives a name to two dims, each dim of that name is a size of its own. This is the name's symbol.
  const Symbol* namesake = nullptr;

  // What inference has found to hold in every run that succeeds.
  std::int64_t at_least = 0;
  Dim equal_to;
  // What it probably equals, for choosing samples.
  Dim likely;
};

Dim operator+(const Dim& a, const Dim& b);
Dim operator-(const Dim& a, const Dim& b);
Dim operator*(const Dim& a, const Dim& b);

// Rounding down and up. Unknown unless the divisor is provably not negative.
Dim floor_div(const Dim& a, const Dim& b);
Dim ceil_div(const Dim& a, const Dim& b);
// Unknown unless `b` divides `a` term by term.
Dim exact_div(const Dim& a, const Dim& b);

Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
// The size that two sizes broadcast to, given that they do.
Dim broadcast(const Dim& a, const Dim& b);

bool provably_at_most(const Dim& a, const Dim& b);
inline bool provably_less(const Dim& a, const Dim& b) { return provably_at_most(a + 1, b); }
inline bool provably_different(const Dim& a, const Dim& b) { return provably_less(a, b) || provably_less(b, a); }

// Whether `b` is 0 in every run in which `a` is.
bool provably_zero_with(const Dim& a, const Dim& b);
// Stronger than ==, and slower: it also sees through n % 2 against n / 2, by trying each remainder of one symbol.
bool provably_equal(const Dim& a, const Dim& b);

// With  every symbol that was found equal to something replaced by it.
Dim resolved(const Dim& dim);

std::string to_string(const Dim& dim);

}  // namespace onnxsmith
