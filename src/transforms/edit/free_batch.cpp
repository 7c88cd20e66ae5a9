#include "transforms/edit/free_batch.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "ir/interface.h"
#include "ir/sort.h"
#include "ops/independence.h"
#include "ops/operands.h"
#include "ops/resize.h"
#include "ops/traits.h"
#include "rewrite/emit.h"
#include "tensor/identity.h"
#include "tensor/movement.h"

namespace onnxsmith {
namespace {

// Of a fused attention's operands, only the mask is broadcast. With positions, all samples share the tables of angles.
bool needs_row_for_each_sample(const Node& node, size_t slot) {
  if (node.op == Op::Attention) return slot != 3;
  return node.op == Op::RotaryEmbedding && (slot == 0 || slot == 3 || node.optional_input(3) == nullptr);
}

// Position i along the axis belongs to the sample i / run % batch.
struct Place {
  std::int64_t axis;
  Dim run;
};

const Shape* declared_shape(const Value& input) {
  const Type& type = input.declared->type;
  return type.is_tensor() && type.shape && !type.shape->empty() && is_arithmetic(type.dtype) ? &*type.shape : nullptr;
}

// The inputs whose first dim is like that of the first that has one.
std::vector<const Value*> batched_inputs(const Graph& graph) {
  std::vector<const Value*> inputs = required_inputs(graph);
  std::erase_if(inputs, [](const Value* input) { return declared_shape(*input) == nullptr; });
  if (inputs.empty())
    fail_usage("--dynamic-batch found no input with a first dim\nLeave it out, or give the shape with --input-shape.");
  const auto key_of = [](const Value* input) {
    const Dim& dim = declared_shape(*input)->front();
    return dim.constant() >= 0 || (dim.symbol() != nullptr && !dim.symbol()->is_placeholder) ? to_string(dim) : "";
  };
  std::erase_if(inputs, [&, key = key_of(inputs.front())](const Value* input) { return key_of(input) != key; });
  return inputs;
}

bool divides(const Dim& a, const Dim& b) { return exact_div(b, a).is_known(); }

// Infers the graph again with a symbol for the batch size, node by node, and mends each node on the way.
class BatchFreer {
 public:
  explicit BatchFreer(Context& context)
      : graph_(context.model.graph()),
        inferrer_(context.inferrer),
        journal_(context.journal),
        rewriter_(context),
        inputs_(batched_inputs(graph_)),
        baked_size_(declared_shape(*inputs_.front())->front().constant().value_or(0)) {
    if (baked_size_ < 1)
      fail_usage("the first dim of {} is no batch size\nGive its shape with --input-shape.",
                 quote(inputs_.front()->name()));
    Symbol& symbol = context.model.new_symbol();
    symbol.is_input = true;
    symbol.at_least = 1;
    batch_ = Dim(symbol);
    for_each_value(graph_, [&](Value& value) {
      if (value.shape() != nullptr) baked_shapes_[value.id()] = *value.shape();
      if (std::ranges::count(inputs_, &value) == 0) return;
      value.type.shape->front() = batch_;
      places_[value.id()] = {0, 1};
    });
  }

  void run() {
    const Rule rule{kFreeBatch, {}, [&](const Node& node, Rewriter& rw) { return mend(node, rw); }};
    for (Node& node : graph_.nodes()) {
      const std::vector<Value*> read = node.op == Op::CastLike ? std::vector{&node.input(0)} : dependencies(node);
      const bool measures = node.op == Op::Shape || node.op == Op::Size;
      const bool has_samples =
          std::ranges::any_of(read, [&](const Value* value) { return place_of(value) != nullptr; });
      const bool has_size = std::ranges::any_of(read, [&](const Value* value) { return sizes_.contains(value->id()); });
      if ((has_samples || has_size) && (node.op == Op::Other || !node.subgraphs().empty()))
        refuse(node, "cannot be shown to keep the samples apart");
      if (has_samples && !measures) {
        if (rewriter_.attempt(rule, node) == Outcome::applied) journal_.record(kFreeBatch, node.name);
        check_operands(node);
      }
      inferrer_.infer_node(node);
      for (const Value* output : node.outputs()) {
        if (output == nullptr || output->uses().empty()) continue;
        if (has_samples && !measures) {
          place_result(node, *output);
        } else if (has_samples || has_size) {
          follow_size(node, *output);
        }
      }
    }
  }

  void declare(const Dim& named) {
    for (const Value* input : inputs_) graph_.model().edit(*input).declared->type.shape->front() = named;
    for (size_t slot = 0; slot < graph_.visible_output_count(); ++slot) {
      const Value& output = *graph_.outputs()[slot];
      if (is_hidden(output)) refuse(*output.producer(), "gives an output that does not hold one sample after another");
      std::optional<Shape>& shape = graph_.output_slots[slot].declared.type.shape;
      const Place* place = place_of(&output);
      if (place != nullptr && shape && shape->size() == output.shape()->size())
        (*shape)[place->axis] = place->run == 1 ? named : Dim();
    }
  }

  std::map<std::string, std::int64_t> axes(Renaming& renamed) const {
    std::map<std::string, std::int64_t> found;
    for_each_value(graph_, [&](Value& value) {
      if (!value.is_input() && (place_of(&value) != nullptr || sizes_.contains(value.id()))) value.declared.reset();
      if (is_hidden(value)) renamed[value.name()] = "";
      if (!is_hidden(value) && place_of(&value) != nullptr) found[value.name()] = place_of(&value)->axis;
    });
    return found;
  }

 private:
  [[noreturn]] static void refuse(const Node& node, std::string_view what) {
    fail_usage(
        "the batch size cannot be freed: the {} {}\nNothing was written. Export the model with a dynamic batch, or cut "
        "before that node with --outputs.",
        node.describe(), what);
  }

  const Place* place_of(const Value* value) const {
    const auto found = value != nullptr ? places_.find(value->id()) : places_.end();
    return found != places_.end() ? &found->second : nullptr;
  }

  bool is_hidden(const Value& value) const {
    const Place* place = place_of(&value);
    return sizes_.contains(value.id()) || (place != nullptr && place->run * batch_ != (*value.shape())[place->axis]);
  }

  bool holds_batch(const Dim& dim) const {
    return dim.any_symbol([&](const Symbol& symbol) { return &symbol == batch_.symbol(); });
  }

  const Shape& baked_shape(const Node& node, const Value& value) const {
    const auto found = baked_shapes_.find(value.id());
    if (found == baked_shapes_.end()) refuse(node, "has an unknown shape");
    return found->second;
  }

  // How many elements of one sample follow each other in memory.
  Dim stretch_of(const Node& node) const {
    const Place& place = *place_of(&node.input(0));
    return place.run * product(std::span(baked_shape(node, node.input(0))).subspan(place.axis + 1));
  }

  // Where the samples lie after a reshaping node, if it is to be along this axis.
  std::optional<Place> reshaped_place(const Node& node, std::int64_t axis) const {
    const std::span shape(baked_shape(node, node.output()));
    const Dim run = exact_div(stretch_of(node), product(shape.subspan(axis + 1)));
    return run.is_known() && divides(run * baked_size_, shape[axis]) ? std::optional(Place{axis, run}) : std::nullopt;
  }

  // Several axes may do. The likeliest holds the batch alone, or else is the innermost but for the features.
  std::int64_t axis_after_reshape(const Node& node) const {
    const Shape& shape = baked_shape(node, node.output());
    Ints axes = all_axes(std::ssize(shape));
    std::erase_if(axes, [&](std::int64_t axis) { return !reshaped_place(node, axis); });
    if (axes.empty()) refuse(node, "spreads the samples over several axes");
    const Shape target = dims_in(&node.input(1)).value_or(Shape());
    for (const std::int64_t axis : axes) {
      if (axis < std::ssize(target) && holds_batch(target[axis])) return axis;
    }
    const auto alone = std::ranges::find_if(axes, [&](std::int64_t axis) { return shape[axis] == baked_size_; });
    return alone != axes.end()                                       ? *alone
           : axes.size() > 1 && axes.back() + 1 == std::ssize(shape) ? axes[axes.size() - 2]
                                                                     : axes.back();
  }

  // The list, with `factor` times the batch size in one place.
  const Value& with_batch_at(Rewriter& rw, const Value& list, std::int64_t position, std::int64_t factor) const {
    const Value* entry = &emit_slice(rw, rw.emit(Op::Shape, {inputs_.front()}), {{0, 0, 1}});
    if (factor != 1) entry = &rw.emit(Op::Mul, {entry, &rw.list({factor}, "factor")});
    return rw.emit(
        Op::Concat,
        {&emit_slice(rw, list, {{0, 0, position}}), entry, &emit_slice(rw, list, {{0, position + 1, INT64_MAX}})},
        {{"axis", 0}});
  }

  // Null if the entry is not a baked-in size.
  const Value* freed_target(Rewriter& rw, const Node& node, const Value& target, std::int64_t position) const {
    const Shape entries = dims_in(&target).value_or(Shape());
    const std::int64_t entry =
        position >= 0 && position < std::ssize(entries) ? entries[position].constant().value_or(0) : 0;
    if (entry <= 0 || entry % baked_size_ != 0) return nullptr;
    std::optional<Ints> fixed = to_ints(entries);
    if (node.op != Op::Reshape || !fixed || std::ranges::count(*fixed, -1) > 0)
      return &with_batch_at(rw, target, position, entry / baked_size_);
    (*fixed)[position] = -1;
    return &rw.list(*fixed, "shape");
  }

  bool is_alike_for_all_samples(const Value& operand, std::int64_t axis, std::int64_t size) const {
    if (const Tensor* tensor = operand.constant();
        tensor != nullptr && baked_size_ > 1 && byte_width(tensor->dtype()) > 0) {
      Strides front = Strides::row_major(tensor->shape());
      Strides back = front;
      front.narrow(axis, 0, size - size / baked_size_, 1);
      back.narrow(axis, size / baked_size_, size - size / baked_size_, 1);
      return identical(picked(*tensor, front), picked(*tensor, back));
    }
    const Node* expand = operand.producer_if(Op::Expand);
    const std::int64_t source_axis =
        expand != nullptr && expand->input(0).rank() ? axis - *operand.rank() + *expand->input(0).rank() : 0;
    const bool is_expanded = expand != nullptr && expand->input(0).rank() &&
                             (source_axis < 0 || (*expand->input(0).shape())[source_axis] == 1);
    return baked_size_ == 1 || is_expanded || operand.producer_if(Op::ConstantOfShape) != nullptr;
  }

  // An operand that has one copy for each sample, such as a class token, gets as many as there are now.
  const Value* repeated(Rewriter& rw, const Value& operand, std::int64_t axis, const Place& like,
                        const Dim& baked_dim) {
    const std::int64_t size = axis >= 0 && operand.rank() > axis ? (*operand.shape())[axis].constant().value_or(0) : 0;
    if (size == 0 || size != baked_dim || like.run * baked_size_ != size ||
        !is_alike_for_all_samples(operand, axis, size))
      return &operand;
    const Value* one = baked_size_ == 1 ? &operand : &emit_slice(rw, operand, {{axis, 0, size / baked_size_}});
    const Value& counts = with_batch_at(rw, rw.list(Ints(*operand.rank(), 1), "ones"), axis, 1);
    const Value& all = rw.emit(like.run == 1 ? Op::Expand : Op::Tile, {one, &counts});
    places_[all.id()] = {axis, like.run};
    return &all;
  }

  Outcome mend(const Node& node, Rewriter& rw) {
    Operands operands = operands_of(node);
    const Value& data =
        **std::ranges::find_if(operands, [&](const Value* value) { return place_of(value) != nullptr; });
    const Place place = *place_of(&data);
    const auto free_target = [&](size_t slot, std::int64_t position) {
      if (const Value* freed = &data == operands.front() ? freed_target(rw, node, node.input(slot), position) : nullptr)
        operands[slot] = freed;
    };
    if (node.op == Op::Reshape && &data == operands.front()) free_target(1, axis_after_reshape(node));
    if (node.op == Op::Expand)
      free_target(1, place.axis - *data.rank() + std::ssize(dims_in(&node.input(1)).value_or(Shape())));
    if (node.op == Op::Resize && resizing_of(node).by_sizes) {
      const Ints axes =
          normal_axes(listed_ints(node, "axes", node.inputs().size(), all_axes(*data.rank())), data.rank())
              .value_or(Ints());
      const std::int64_t position = std::ranges::find(axes, place.axis) - axes.begin();
      const Shape sizes = dims_in(&node.input(3)).value_or(Shape());
      if (position < std::ssize(sizes) && sizes[position] == baked_shape(node, data)[place.axis])
        free_target(3, position);
    }

    const bool is_recurrent = node.op == Op::LSTM || node.op == Op::GRU || node.op == Op::RNN;
    const bool broadcasts = is_broadcasting(node.op) || (node.op == Op::MatMul && place.axis < *data.rank() - 2);
    for (size_t slot = 0; slot < operands.size(); ++slot) {
      const Value* operand = operands[slot];
      if (operand == nullptr || place_of(operand) != nullptr || !operand->rank() || sizes_.contains(operand->id()))
        continue;
      const std::int64_t axis = place.axis - *data.rank() + *operand->rank();
      const bool is_broadcast = axis < 0 || (*operand->shape())[axis] == 1;
      const bool is_joined = node.op == Op::Concat || node.op == Op::GridSample || node.op == Op::GatherElements ||
                             node.op == Op::ScatterElements || (is_recurrent && (slot == 5 || slot == 6));
      if (needs_row_for_each_sample(node, slot)) {
        operands[slot] = repeated(rw, *operand, 0, place, baked_shape(node, data)[place.axis]);
      } else if (is_joined || ((broadcasts || (node.op == Op::Gemm && slot == 2)) && !is_broadcast))
        operands[slot] = repeated(rw, *operand, axis, place, baked_shape(node, data)[place.axis]);
    }
    return operands == operands_of(node) ? Outcome::no_match : rw.rewire(operands);
  }

  void check_operands(const Node& node) const {
    const Place* first = nullptr;
    for (size_t slot = 0; slot < (node.op == Op::CastLike ? 1 : node.inputs().size()); ++slot) {
      const Value* input = node.inputs()[slot];
      const bool is_target = slot == (node.op == Op::Resize ? 3 : 1) &&
                             (node.op == Op::Reshape || node.op == Op::Expand || node.op == Op::Resize);
      if (input != nullptr && sizes_.contains(input->id()) && !is_target) refuse(node, "computes with the batch size");
      const Place* place = place_of(input);
      if (place == nullptr) continue;
      if (input->shape() == nullptr) refuse(node, "has an operand that cannot be repeated for each sample");
      const bool reshapes = is_reshaping(node.op) && slot == 0;
      const bool is_squeezed =
          node.op == Op::Squeeze && (*input->shape())[place->axis] == batch_ &&
          std::ranges::count(normal_axes(listed_ints(node, "axes", 1), input->rank()).value_or(Ints{place->axis}),
                             place->axis) > 0;
      if (is_squeezed) refuse(node, "removes the batch axis");
      if (!reshapes && !is_independent_along(node, slot, place->axis))
        refuse(node, "mixes the samples, or cannot be shown not to");
      if (first != nullptr && first->run != place->run) refuse(node, "pairs different samples");
      first = place;
      if (!lines_up(node, slot)) refuse(node, "pairs the samples with another axis");
    }
  }

  // Whether each other operand has its samples, or else nothing to tell them apart, where this one has its own.
  bool lines_up(const Node& node, size_t slot) const {
    const std::int64_t axis = place_of(&node.input(slot))->axis;
    for (size_t other = 0; other < node.inputs().size(); ++other) {
      const Value* operand = node.inputs()[other];
      if (operand == nullptr || other == slot || node.op == Op::CastLike) continue;
      if (!operand->rank()) return false;
      const std::optional<std::int64_t> met = axis_met_in(node, slot, axis, other);
      const Place* place = place_of(operand);
      if (place == nullptr && needs_row_for_each_sample(node, other)) return false;
      if (place != nullptr ? met != place->axis : met && (*operand->shape())[*met] != 1) return false;
    }
    return true;
  }

  std::int64_t batch_axis_of(const Node& node, const Value& value) const {
    const Shape shape = value.type.shape.value_or(Shape());
    const auto holds = [&](const Dim& dim) { return holds_batch(dim); };
    if (std::ranges::count_if(shape, holds) != 1) refuse(node, "does not keep the samples along one axis");
    const auto axis = std::ranges::find_if(shape, holds) - shape.begin();
    const Shape& baked = baked_shape(node, value);
    if (baked.size() != shape.size() || !provably_equal(shape[axis] * baked_size_, baked[axis] * batch_))
      refuse(node, "does not give each sample a part of its own");
    return axis;
  }

  void place_result(const Node& node, const Value& output) {
    const std::int64_t axis = batch_axis_of(node, output);
    const Value* data =
        *std::ranges::find_if(node.inputs(), [&](const Value* value) { return place_of(value) != nullptr; });
    const std::optional<Place> place =
        is_reshaping(node.op) ? reshaped_place(node, axis) : Place{axis, place_of(data)->run};
    if (!place) refuse(node, "mixes the samples");
    places_[output.id()] = *place;
  }

  // What comes of the batch size alone is more arithmetic on it, or something that is the same for each sample.
  void follow_size(const Node& node, const Value& output) {
    const bool fills = node.op == Op::ConstantOfShape ||
                       ((node.op == Op::Expand || node.op == Op::Tile) && !sizes_.contains(node.input(0).id()));
    if (fills &&
        std::ranges::any_of(output.type.shape.value_or(Shape()), [&](const Dim& dim) { return holds_batch(dim); })) {
      const std::int64_t axis = batch_axis_of(node, output);
      places_[output.id()] = {axis, exact_div((*output.shape())[axis], batch_)};
    } else if (!output.contents || std::ranges::any_of(output.contents->items, [&](const Dim& item) {
                 return !item.is_known() || holds_batch(item);
               })) {
      sizes_.insert(output.id());
    }
  }

  Graph& graph_;
  Inferrer& inferrer_;
  Journal& journal_;
  Rewriter rewriter_;
  std::vector<const Value*> inputs_;
  std::int64_t baked_size_;
  Dim batch_;
  // All by the value's id.
  std::map<std::uint32_t, Shape> baked_shapes_;
  std::map<std::uint32_t, Place> places_;
  std::set<std::uint32_t> sizes_;  // they depend on the batch size, and hold no samples
};

}  // namespace

void pin_batch(Model& model) {
  for (const Value* input : batched_inputs(model.graph())) {
    Dim& dim = model.edit(*input).declared->type.shape->front();
    if (!(dim.constant() >= 0)) dim = 1;
  }
}

void free_batch(Context& context, const std::string& name) {
  const Dim named = context.model.named_dim(name);
  const auto has_name = [&](const Value* input) {
    return declared_shape(*input) != nullptr && std::ranges::count(*declared_shape(*input), named) > 0;
  };
  if (named.symbol() == nullptr || named.symbol()->is_placeholder ||
      std::ranges::any_of(context.model.graph().inputs(), has_name)) {
    fail_usage(
        "the batch cannot be called {}, which is no name or that of another dim\nChoose one with --dynamic-batch=NAME.",
        quote(name));
  }
  BatchFreer freer(context);
  freer.run();
  freer.declare(named);
  context.journal.record(kFreeBatch, name);
  context.batch_axes = freer.axes(context.renamed);
  sort_nodes(context.model);
  context.inferrer.start_afresh();
}

}  // namespace onnxsmith
