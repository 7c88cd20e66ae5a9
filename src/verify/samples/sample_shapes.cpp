#include "verify/samples/sample_shapes.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/text.h"
#include "ir/interface.h"
#include "ops/operands.h"
#include "verify/samples/input_roles.h"

namespace onnxsmith {
namespace {

// Of all the inputs together whose shapes are guessed. Larger samples are tried last, and the largest never.
constexpr double kModestElements = 1 << 22;
constexpr double kMostElements = 1 << 25;

constexpr SizePlan kSmallPlans[] = {{2, 1, 7, 2}, {1, 0, 10, 3}, {2, 0, 5, 2}, {3, 0, 6, 0}};
constexpr SizePlan kImagePlans[] = {{2, 0, 64, 32}, {1, 0, 128, -32}};
constexpr SizePlan kLastPlans[] = {{2, 0, 32, 0},    {1, 0, 64, 0},  {1, 0, 224, 0},  {2, 0, 256, 0},  {1, 0, 512, 0},
                                   {2, 0, 512, 0},   {1, 0, 640, 0}, {1, 0, 1024, 0}, {1, 0, 3000, 0}, {2, 0, 4096, 0},
                                   {1, 0, 16000, 0}, {1, 0, 8, 0},   {2, 0, 2, 0},    {1, 0, 1, 0}};

const Type& tensor_type_of(const Value& input) {
  const Type* type = &input.type;
  while (type->element) type = type->element.get();
  return *type;
}

bool looks_like_image(const Value* input) {
  const Shape* shape = input->shape();
  if (shape == nullptr || shape->size() < 3 || !(is_float(input->dtype()) || input->dtype() == DType::uint8))
    return false;
  const auto is_dynamic = [](const Dim& dim) { return !dim.constant(); };
  return std::count_if(shape->begin() + 1, shape->end(), is_dynamic) >= 2;
}

class SizeChooser {
 public:
  SizeChooser(Model& model, const InputShapes& fixed)
      : model_(model), inputs_(required_inputs(model.graph())), fixed_(fixed) {
    note_mask_length();
  }

  const std::vector<const Value*>& inputs() const { return inputs_; }

  double guessed_elements(const InputShapes& shapes) const {
    double total = 0;
    for (const Value* input : inputs_) {
      if (!is_fixed(*input) && !static_shape(*input))
        total += static_cast<double>(*element_count(shapes.at(input->name())));
    }
    return total;
  }

  // Nothing if the shapes would be invalid.
  std::optional<SampleShapes> shapes_for(const SizePlan& plan) {
    plan_ = plan;
    sizes_.clear();
    chosen_ = {plan};
    for (const Value* input : inputs_) {
      const auto given = fixed_.find(input->name());
      const Shape shape = tensor_type_of(*input).shape.value_or(Shape());
      for (size_t axis = 0; given != fixed_.end() && axis < shape.size() && axis < given->second.size(); ++axis) {
        const Symbol* symbol = resolved(shape[axis]).symbol();
        if (symbol == nullptr || given->second[axis] < 0) continue;
        sizes_.emplace(symbol->id, given->second[axis]);
        if (symbol->namesake != nullptr) sizes_.emplace(symbol->namesake->id, given->second[axis]);
      }
    }
    chosen_.shapes = fixed_;
    for (const Value* input : inputs_) {
      const std::optional<Shape>& shape = tensor_type_of(*input).shape;
      Ints& dims =
          chosen_.shapes.try_emplace(input->name(), shape ? shape->size() : plan.unknown_rank, -1).first->second;
      for (size_t axis = 0; axis < dims.size(); ++axis) {
        if (dims[axis] >= 0) continue;
        const bool is_declared = shape && axis < shape->size() && (*shape)[axis].is_known();
        dims[axis] = is_declared ? evaluate((*shape)[axis], 0).constant().value_or(-1) : plan.extent;
      }
      if (!element_count(dims)) return std::nullopt;
    }
    return chosen_;
  }

 private:
  bool is_fixed(const Value& input) const {
    const auto given = fixed_.find(input.name());
    return given != fixed_.end() && std::ranges::count(given->second, -1) == 0;
  }

  // A decoder's mask covers the cache and the new tokens. Its fused attention reads out of bounds if it does not.
  void note_mask_length() {
    const std::vector<Cache> caches = caches_of(model_.graph());
    const Value* tokens = tokens_of(model_.graph());
    if (caches.empty() || tokens == nullptr) return;
    const Dim& past = (*caches.front().input->shape())[caches.front().axis];
    const Dim& fresh = (*tokens->shape())[1];
    for (const Value* input : inputs_) {
      const bool is_mask =
          input->rank() == 2 && role_of(*input).kind == InputRole::Kind::mask && !input->name().starts_with("encoder");
      const Symbol* length = is_mask ? resolved(input->shape()->back()).symbol() : nullptr;
      if (length != nullptr && !past.constant() && length != resolved(past).symbol() &&
          length != resolved(fresh).symbol())
        mask_lengths_[length->id] = past + fresh;
    }
  }

  Dim evaluate(const Dim& dim, int depth) {
    return resolved(dim).substituted([&](const Symbol& symbol) { return size_of(symbol, depth); });
  }

  Dim size_of(const Symbol& symbol, int depth) {
    if (const auto known = sizes_.find(symbol.id); known != sizes_.end()) return known->second;
    // The model may well need them equal.
    if (symbol.namesake != nullptr && !plan_.parts_namesakes) {
      if (!sizes_.contains(symbol.namesake->id)) sizes_.emplace(symbol.namesake->id, choose_size(symbol, depth));
      return sizes_.at(symbol.namesake->id);
    }
    return sizes_.emplace(symbol.id, choose_size(symbol, depth)).first->second;
  }

  std::int64_t choose_size(const Symbol& symbol, int depth) {
    constexpr int kDeepestDefinition = 8;
    std::optional<std::int64_t> size;
    if (depth < kDeepestDefinition) size = evaluate(spelled_out(symbol.name), depth + 1).constant();
    if (!size && depth < kDeepestDefinition) size = evaluate(symbol.likely, depth + 1).constant();
    if (!size && depth < kDeepestDefinition && mask_lengths_.contains(symbol.id))
      size = evaluate(mask_lengths_.at(symbol.id), depth + 1).constant();
    if (!size) {
      const bool leads = is_batch(symbol);
      size = std::max<std::int64_t>(leads ? plan_.batch : plan_.extent, 1);
      if (*size < symbol.at_least) *size = (*size + symbol.at_least + 31) / 32 * 32;
      if (chosen_.free_dims++ == plan_.empty_dim) size = 0;
      if (leads) {
        plan_.batch += plan_.batch_step;
      } else {
        ++chosen_.free_extents;
        plan_.extent += plan_.extent_step;
      }
    }
    return *size;
  }

  bool is_batch(const Symbol& symbol) const {
    if (lower_case(symbol.name).find("batch") != std::string::npos) return true;
    return std::ranges::any_of(inputs_, [&](const Value* input) {
      // Recurrent state is laid out as [layers, batch, width].
      const bool is_state = inputs_.size() > 1 && input->rank() == 3 && input->shape()->front().constant() &&
                            input->shape()->back().constant();
      const size_t axis = is_state && symbol.is_placeholder ? 1 : 0;
      return input->rank() >= 2 && resolved((*input->shape())[axis]).symbol() == &symbol;
    });
  }

  // A name such as "past + 1" or "2*height", as an expression; unknown for any other.
  Dim spelled_out(const std::string& name) {
    if (name.find_first_of("+*") == std::string::npos || name.find_first_of("()/") != std::string::npos) return {};
    Dim sum = 0;
    for (const std::string_view term : split(name, '+')) {
      Dim product = 1;
      for (const std::string_view factor : split(term, '*')) {
        const std::optional<std::int64_t> number = parse_integer(trim(factor));
        product = product * (number ? Dim(*number) : trim(factor).empty() ? Dim() : model_.named_dim(trim(factor)));
      }
      sum = sum + product;
    }
    return sum;
  }

  Model& model_;
  std::vector<const Value*> inputs_;
  const InputShapes& fixed_;
  SizePlan plan_{};
  SampleShapes chosen_{};
  // Both by symbol.
  std::map<std::uint32_t, std::int64_t> sizes_;
  std::map<std::uint32_t, Dim> mask_lengths_;
};

}  // namespace

std::optional<SampleShapes> shapes_for(Model& model, const InputShapes& fixed, const SizePlan& plan) {
  return SizeChooser(model, fixed).shapes_for(plan);
}

std::vector<SampleShapes> candidate_shapes(Model& model, const InputShapes& fixed) {
  SizeChooser chooser(model, fixed);
  std::vector<std::span<const SizePlan>> groups{kSmallPlans, kImagePlans, kLastPlans};
  if (std::ranges::any_of(chooser.inputs(), looks_like_image)) std::swap(groups[0], groups[1]);

  std::vector<SampleShapes> candidates;
  size_t tried = 0;
  for (const std::span<const SizePlan> group : groups) {
    for (SizePlan plan : group) {
      plan.unknown_rank = ++tried % 5;
      std::optional<SampleShapes> shapes = chooser.shapes_for(plan);
      if (shapes && std::ranges::find(candidates, shapes->shapes, &SampleShapes::shapes) == candidates.end())
        candidates.push_back(std::move(*shapes));
    }
  }
  // Where the static dims alone are large, so is the smallest sample.
  double smallest = INFINITY;
  for (const SampleShapes& each : candidates) smallest = std::min(smallest, chooser.guessed_elements(each.shapes));
  const auto is_within = [&](double bound) {
    return [&, bound](const SampleShapes& each) {
      return chooser.guessed_elements(each.shapes) <= std::max(bound, 4 * smallest);
    };
  };
  std::erase_if(candidates, std::not_fn(is_within(kMostElements)));
  std::ranges::stable_partition(candidates, is_within(kModestElements));
  return candidates;
}

}  // namespace onnxsmith
