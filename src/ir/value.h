#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/owned.h"
#include "ir/attribute.h"
#include "ir/op.h"
#include "ir/type.h"

namespace onnxsmith {

class Node;
class Value;

// A list of values that cannot be changed through it.
using Values = std::span<const Value* const>;

// A read of a value. Reads from subgraphs, and graph outputs, are uses like any other.
struct Use {
  const Node* node;
  std::uint32_t slot;
};

// A type as the file states it, which may be stale.
struct Declaration {
  Type type;
  std::string encoded_type;  // as read: the source of the denotations and other fields that `type` leaves out
  std::string extra;
};

// The elements of a small tensor, in terms of sizes. Each is items[i] / denominator, and some may be unknown.
struct Contents {
  static constexpr size_t kMostItems = 64;
  static constexpr double kExactInFloat = 1 << 24;

  std::vector<Dim> items;
  std::int64_t denominator = 1;  // other than 1 only for floats
};

// Bounds on the elements of a tensor. If both are finite, no element is NaN.
struct ValueRange {
  bool is_bounded() const { return std::isfinite(low) && std::isfinite(high); }
  bool operator==(const ValueRange&) const = default;

  double low = -INFINITY;
  double high = INFINITY;
  bool is_whole = false;
};

// A graph input, an initializer or a node's output. It belongs to its Model and never moves.
class Value {
 public:
  Value(Graph& graph, std::uint32_t id, std::string name) : graph_(&graph), id_(id), name_(std::move(name)) {}

  // Unique in the main graph or function, subgraphs included. A name that came from the file always holds the same
  // data, whatever is rewritten.
  const std::string& name() const { return name_; }
  // Dense and stable, for side tables.
  std::uint32_t id() const { return id_; }
  Graph& graph() { return *graph_; }
  const Graph& graph() const { return *graph_; }
  bool is_erased() const { return erased_; }

  Node* producer() { return producer_; }
  const Node* producer() const { return producer_; }
  const Node* producer_if(Op op) const;

  const std::vector<Use>& uses() const { return uses_; }
  // The node that makes one of its uses, to be changed.
  Node& reader(const Use& use);
  bool has_one_use() const { return uses_.size() == 1; }
  // The node that makes the only use, unless that use is as a graph output.
  const Node* sole_reader() const;

  bool is_input() const { return is_input_; }
  bool is_output() const { return output_uses_ > 0; }
  bool is_initializer() const { return producer_ == nullptr && (stored || sparse); }

  // The data, if it is the same in every run: not for an initializer that a caller or a training step may replace.
  const Tensor* constant() const { return stored && !is_input_ && !is_trained ? &stored->tensor : nullptr; }

  DType dtype() const { return type.is_tensor() ? type.dtype : DType::undefined; }
  const Shape* shape() const { return type.is_tensor() && type.shape ? &*type.shape : nullptr; }
  std::optional<std::int64_t> rank() const { return shape() ? std::optional(std::ssize(*shape())) : std::nullopt; }

  Type type;                                         // inferred
  mutable std::shared_ptr<const Contents> contents;  // inferred; read it through contents_of()
  mutable std::optional<ValueRange> range;           // inferred; read it through range_of()
  Owned<Declaration> declared;
  Owned<StoredTensor> stored;  // of an initializer, or of a Constant node's output
  Owned<SparseTensor> sparse;
  bool is_trained = false;

 private:
  friend class Graph;
  friend class ModelCopier;
  friend class Node;

  Graph* graph_;
  std::uint32_t id_;
  std::uint32_t output_uses_ = 0;
  std::string name_;
  Node* producer_ = nullptr;
  std::vector<Use> uses_;
  bool is_input_ = false;
  bool erased_ = false;
};

}  // namespace onnxsmith
