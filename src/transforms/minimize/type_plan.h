#pragma once

#include <map>
#include <vector>

#include "ir/model.h"
#include "rewrite/constraints.h"
#include "rewrite/journal.h"

namespace onnxsmith {

// The types in which the nodes of a graph hold the fewest bytes, Casts included. No number changes.
class TypePlan {
 public:
  // The type in which a value is made or read: that of a choice, or else a fixed one. Undefined where any will do.
  struct Side {
    std::optional<size_t> choice;
    DType fixed = DType::undefined;
  };

  struct Reading {
    Node* node;
    size_t slot;
    Side side;
  };

  // A value, together with the Casts of it that change no number.
  struct Stream {
    Value* source;
    Side made;
    std::vector<Reading> readings;
    DType free_type = DType::undefined;  // that of the output that it becomes
  };

  // For the data of a node, or for its indices.
  struct Choice {
    Node* node;
    DType original;
    DType chosen;
    std::vector<DType> options;
  };

  // The graph must be sorted and inferred.
  TypePlan(Graph& graph, const Journal& journal, const Constraints& constraints);

  DType type_of(const Side& side) const { return side.choice ? choices_[*side.choice].chosen : side.fixed; }
  const std::vector<Choice>& choices() const { return choices_; }
  const std::vector<Stream>& streams() const { return streams_; }

 private:
  std::vector<DType> options_for(const Node& node, bool keeps_sign_of_zero) const;
  Stream& stream_of(Value& value);
  void add_node(Node& node, bool keeps_sign_of_zero);
  double cost() const;
  void offer(DType dtype);

  const Journal& journal_;
  const Constraints& constraints_;
  std::vector<Choice> choices_;
  std::vector<Stream> streams_;
  std::map<std::uint32_t, size_t> stream_by_value_;
};

// The And, Or or Not that does an arithmetic node's work on masks; Other if there is none.
Op logical_form(const Node& node);

}  // namespace onnxsmith
