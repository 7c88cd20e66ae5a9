#pragma once

#include <absl/functional/function_ref.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace onnxsmith {

// The matcher behind the built-in fusions and the rule files. A pattern is built once, never changes, and is matched
// by backtracking from its root. rewrite/formula.h has the words to write one in.

class Capture;
// Only its address counts.
using CaptureKey = std::shared_ptr<const void>;

// What a search has found so far, and where its nearest miss was.
class Match {
 public:
  // Only for a capture that every alternative of the pattern has.
  const Value& operator[](const Capture& capture) const { return *find(capture); }
  const Value* find(const Capture& capture) const;
  const Value* find(const CaptureKey& key) const;
  bool holds(const Node& node) const;
  std::int64_t node_count() const;
  // Whether only the root's result is read from outside.
  bool is_self_contained() const;
  bool has_only_scalar_constants() const;

  using Variables = std::vector<std::pair<std::string, std::optional<Attribute>>>;
  const Variables& variables() const { return variables_; }
  // Of a search that failed: what stopped the attempt that came furthest, if its pattern said.
  const std::string& nearest_miss() const { return nearest_miss_; }

  // The rest is for patterns. What they add is taken back when they fail.
  void take(const Node& node) { nodes_.push_back(&node); }
  // A constant in the right place brings a search nearer, even if its numbers then differ.
  void note_constant() { ++constants_; }
  void bind(const CaptureKey& key, const Value& value) { values_.emplace_back(key.get(), &value); }
  // False if the variable already stands for another attribute. An absent attribute is a value like any other.
  bool bind_variable(const std::string& name, std::optional<Attribute> attribute);
  // Always false.
  bool miss(std::string reason);
  // False once the search has gone on for too long.
  bool step();
  // Calls `attempt`, and takes back what that added if it fails.
  bool tentatively(absl::FunctionRef<bool()> attempt);

 private:
  std::vector<const Node*> nodes_;  // the root first, and with repeats
  std::vector<std::pair<const void*, const Value*>> values_;
  Variables variables_;
  size_t constants_ = 0;
  std::string nearest_miss_;
  size_t progress_at_miss_ = 0;
  int steps_ = 0;
  int depth_ = 0;
};

class Pattern {
 public:
  // The rest of the search. A pattern calls it for each way in which it matches, until it returns true.
  using Rest = absl::FunctionRef<bool()>;
  using Test = std::function<bool(const Value& value, Match& match, Rest rest)>;

  // It matches only an input that is left out.
  Pattern() = default;
  explicit Pattern(Test test) : test_(std::make_shared<const Test>(std::move(test))) {}

  bool matches(const Value* value, Match& match, Rest rest) const;
  // The first way in which the node's first output matches.
  std::optional<Match> match(const Node& root) const;

 private:
  std::shared_ptr<const Test> test_;
};

// Matches the node's first inputs, the last of them first. Two operands that commute are tried either way round.
bool operands_match(const Node& node, std::span<const Pattern> operands, Match& match, Pattern::Rest rest);

Pattern any_value();

// It stands for one value wherever it or a copy of it occurs, and the Match gives that value.
class Capture : public Pattern {
 public:
  Capture() : Capture(any_value()) {}
  explicit Capture(Pattern inner) : Capture(new_key(), std::move(inner)) {}
  // For a pattern that binds the key itself too. `name` is for the reason of a miss.
  Capture(CaptureKey key, Pattern inner, std::string name = {});

  static CaptureKey new_key() { return std::make_shared<const char>(); }
  const CaptureKey& key() const { return key_; }

 private:
  CaptureKey key_;
};

}  // namespace onnxsmith
