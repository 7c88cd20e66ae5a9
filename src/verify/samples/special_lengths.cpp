#include "verify/samples/special_lengths.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "ops/operands.h"
#include "ops/traits.h"

namespace onnxsmith {
namespace {

// Ordinary samples pass the shorter ones.
constexpr std::int64_t kShortest = 16;
constexpr std::int64_t kLongest = 1 << 20;

class LengthFinder {
 public:
  explicit LengthFinder(const Graph& graph) : is_size_(graph.model().value_id_limit()) {
    for (const Node& node : graph.nodes()) visit(node);
  }

  std::set<std::int64_t> lengths;

 private:
  void add(std::int64_t length) {
    if (length >= kShortest && length <= kLongest) lengths.insert(length);
  }

  // Just past a window, too little lies outside it to show, and far past it, a table may have ended.
  void add_past(std::int64_t bound) {
    const std::int64_t length = std::abs(std::clamp(bound, -kLongest, kLongest));
    add(length + 2);
    if (length >= kShortest) add(length + length / 4);
  }

  void add_past(const Value* bound) {
    constexpr std::uint64_t kLongestList = 8;
    const Tensor* constant = bound != nullptr ? bound->constant() : nullptr;
    if (constant == nullptr || !is_integer(constant->dtype()) || constant->count() > kLongestList) return;
    for (const std::int64_t number : constant->ints()) add_past(number);
  }

  void add_table(const Value& table, const Ints& axes) {
    if (!table.stored) return;
    const Ints& shape = table.stored->tensor.shape();
    for (const std::int64_t axis : axes) {
      if (axis >= -std::ssize(shape) && axis < std::ssize(shape)) add(shape[axis < 0 ? axis + shape.size() : axis]);
    }
  }

  void visit(const Node& node) {
    const bool reads_size =
        std::ranges::any_of(node.inputs(), [&](const Value* read) { return read != nullptr && is_size_[read->id()]; });
    for (const Value* output : node.outputs()) {
      if (output == nullptr) continue;
      is_size_[output->id()] =
          node.op == Op::Shape || node.op == Op::Size || (reads_size && is_integer(output->dtype()));
    }
    if (reads_size && node.op == Op::Equal) {
      for (const Value* operand : node.inputs())
        add(static_cast<std::int64_t>(std::clamp(scalar_in(operand).value_or(0), 0.0, 1e9)));
      return;
    }
    const bool is_bound = is_comparison(node.op) || node.op == Op::Min || node.op == Op::Clip || node.op == Op::Mod;
    if ((reads_size && is_bound) || node.op == Op::Trilu || (node.op == Op::Slice && !reads_size)) {
      for (const Value* operand : node.inputs()) add_past(operand);
    } else if (reads_size && node.op == Op::Gather) {
      add_table(node.input(0), {node.integer("axis", 0)});
    } else if (node.op == Op::Slice) {
      const Value* axes = node.optional_input(3);
      add_table(node.input(0), axes != nullptr && axes->constant() != nullptr ? axes->constant()->ints() : Ints{0});
    }
    add_past(node.integer("local_window_size", 0));
  }

  std::vector<bool> is_size_;
};

}  // namespace

std::set<std::int64_t> special_lengths_of(const Graph& graph) { return LengthFinder(graph).lengths; }

}  // namespace onnxsmith
