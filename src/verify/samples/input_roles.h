#pragma once

#include <optional>
#include <vector>

#include "ir/model.h"

namespace onnxsmith {

// What the graph does with an input, which tells what values it may hold.
struct InputRole {
  enum class Kind {
    data,
    mask,            // ones for what counts, and zeros for padding
    positions,       // of the new tokens, after those in the cache
    lengths,         // of the rows of another input
    last_positions,  // of each row, with the cache
    total_length,    // of the cache and the new tokens
  };

  Kind kind = Kind::data;
  std::optional<std::int64_t> table_size;  // of the smallest table that it indexes
  std::vector<const Value*> tables;        // the weights whose rows it picks
  std::vector<std::int64_t> compared_with;
  std::int64_t axes_among = 0;  // the rank whose axes it lists
  bool becomes_float = false;
  bool is_hashed = false;  // by a Mod, so that any number may come
};

InputRole role_of(const Value& input);

// The uses of an input, and of the values into which its elements are only moved or cast.
std::vector<Use> uses_reached_by(const Value& input);

// An input that holds the keys or values of earlier tokens.
struct Cache {
  const Value* input;
  const Value* output;  // what it holds after the step
  size_t axis;          // along which it grows
};

std::vector<Cache> caches_of(const Graph& graph);
// The input that holds the new tokens, as [batch, length] or [batch, length, width]. Null if there is none.
const Value* tokens_of(const Graph& graph);
// Whether it has the layout of one or more pictures.
bool is_picture(const Value& input);

}  // namespace onnxsmith
