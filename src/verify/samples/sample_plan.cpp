#include "verify/samples/sample_plan.h"

#include <algorithm>
#include <cmath>

#include "analysis/cost.h"
#include "analysis/summary.h"
#include "tensor/identity.h"
#include "verify/samples/special_lengths.h"
#include "verify/samples/workload.h"

namespace onnxsmith {
namespace {

// What one further sample may take in a quick check: a fixed part, and a part for each weight, which has to be loaded
// anyway.
constexpr double kBaseWork = 1.5e9;
constexpr double kWorkPerWeight = 30;
constexpr double kLargestValue = 1 << 24;

class Planner {
 public:
  explicit Planner(const PlanBasis& basis)
      : basis_(basis),
        sampler_(basis.sampler),
        fixed_(sampler_.fixed_shapes({})),
        usual_(workload_of(graph(), basis.shapes.shapes)),
        next_index_(basis.how.index) {
    double weights = 0;
    for_each_node(graph(), [&](const Node& node) { weights += weight_elements(node); });
    budget_ = basis.effort * (kBaseWork + kWorkPerWeight * weights);
  }

  bool is_costly() const { return sampler_.other_graph() == nullptr && usual_.work > budget_; }

  std::vector<Wish> further_samples(std::vector<Wish> plain) {
    wishes_ = std::move(plain);
    // One row is enough for a costly model.
    const std::optional<SampleShapes> single = sized(1, basis_.shapes.plan.extent, basis_.shapes.plan.extent_step);
    const std::vector<InputShapes> ordinary = single && usual_.work > budget_ / 4
                                                  ? std::vector{single->shapes, basis_.shapes.shapes}
                                                  : std::vector{basis_.shapes.shapes};
    std::vector<InputShapes> large = larger_shapes();
    add_wide(ordinary);
    if (!large.empty()) add(basis_.shapes.free_extents > 0 ? "other sizes" : "many rows", large, natural());
    add_larger_batch();
    add_sweep(large.empty() ? basis_.shapes.shapes : large.front());
    add_repeats();
    add_defaults(ordinary);
    add_range_probes(ordinary);
    add_size_probes();
    if (sampler_.other_graph() != nullptr) {
      add_special_lengths();
      add_special_values();
      if (is_affordable(ordinary.front(), budget_ / 4)) add_extreme_probes(ordinary);
    }
    return std::move(wishes_);
  }

  std::vector<Wish> changed_rows(const std::map<std::string, Ints>& ids) {
    constexpr size_t kMostDraws = 4;
    const size_t room = *element_count(basis_.shapes.shapes.at(ids.begin()->first));
    Draw how = basis_.how;
    how.ids = ids;
    for (size_t placed = 0; room > 0 && placed < ids.begin()->second.size() && wishes_.size() < kMostDraws;
         placed += room) {
      // An even draw has no padding, which would hide them.
      next_index_ += next_index_ % 2;
      add("the rows that differ most", {basis_.shapes.shapes}, how);
      for (auto& [name, rows] : how.ids)
        std::ranges::rotate(rows, rows.begin() + static_cast<std::ptrdiff_t>(room % rows.size()));
    }
    return std::move(wishes_);
  }

 private:
  const Graph& graph() const { return sampler_.model().graph(); }

  template <class Test>
  bool any_input(Test test) const {
    return std::ranges::any_of(sampler_.inputs(),
                               [&](const Sampler::Input& input) { return !input.range && test(input); });
  }

  std::optional<SampleShapes> sized(std::int64_t batch, std::int64_t extent, std::int64_t extent_step) const {
    return shapes_for(sampler_.model(), fixed_, {batch, 0, extent, extent_step, basis_.shapes.plan.unknown_rank});
  }

  bool is_affordable(const InputShapes& shapes, double budget) const {
    const Workload load = workload_of(graph(), shapes);
    return load.work <= budget && load.largest_elements <= std::max(kLargestValue, usual_.largest_elements);
  }

  // Each is tried with the switches as they fall, and then as they are known to work.
  Wish& add(std::string_view kind, const std::vector<InputShapes>& alternatives, Draw how,
            SampleRole role = SampleRole::wider) {
    how.index = next_index_++;
    Wish& wish = wishes_.emplace_back();
    for (const InputShapes& shapes : alternatives) wish.push_back({{}, shapes, how, role, kind});
    if (sampler_.switch_count() > 0) {
      wish.push_back(wish.back());
      wish.back().how.index = next_index_++;
    }
    return wish;
  }

  Draw natural() const {
    Draw how = basis_.how;
    how.scale = Draw::Scale::derived;
    if (how.integers == Draw::Integers::varied) how.integers = Draw::Integers::notable;
    return how;
  }

  // A normalised photograph reaches nearly 3.
  Draw wide() const {
    Draw how = natural();
    if (how.floats.high == 1) how.floats = {3 * how.floats.low, 3};
    return how;
  }

  void add_wide(const std::vector<InputShapes>& shapes) {
    const bool has_notable_ids = any_input([](const Sampler::Input& input) {
      return is_integer(input.dtype) && !input.is_switch &&
             (!input.role.compared_with.empty() || input.role.becomes_float);
    });
    const bool has_floats = any_input(
        [](const Sampler::Input& input) { return is_float(input.dtype) && input.role.kind == InputRole::Kind::data; });
    if (!has_floats && !has_notable_ids) return;
    Draw how = wide();
    how.has_waves = true;
    if (is_costly() && wishes_.size() == 1 && sampler_.switch_count() == 0) {
      Wish& second = wishes_.front();
      second.insert(second.begin(), {{}, second.front().shapes, how, SampleRole::wider, "wide"});
      second.front().how.index = second.back().how.index;
      return;
    }
    next_index_ += next_index_ % 2;
    add("wide", shapes, how);
  }

  // The largest odd sizes that can be afforded, and then ever smaller and rounder ones.
  std::vector<InputShapes> larger_shapes() const {
    constexpr size_t kMostTries = 6;
    const SizePlan& known = basis_.shapes.plan;
    std::vector<std::optional<SampleShapes>> ladder;
    if (basis_.shapes.free_extents == 0) {
      // Many rows are for small ones, such as those of a table of features.
      constexpr double kMostRowElements = 1 << 21;
      const double row = usual_.largest_elements / static_cast<double>(known.batch);
      for (const std::int64_t rows : {1031, 257, 33}) {
        if (rows == 33 || row * static_cast<double>(rows) <= kMostRowElements)
          ladder.push_back(sized(rows, known.extent, known.extent_step));
      }
    } else {
      const bool is_one_length = basis_.shapes.free_extents == 1;
      const std::int64_t step = known.extent_step == 0 ? 0 : -6;
      for (const std::int64_t extent : {4099, 1031, 509, 263, 107, 75, 37, 19}) {
        if (extent > known.extent && (is_one_length || extent < 4099)) ladder.push_back(sized(1, extent, step));
      }
      ladder.push_back(sized(1, known.extent + 11, step));
    }
    std::vector<InputShapes> shapes;
    for (const std::optional<SampleShapes>& each : ladder) {
      const bool is_new = each && each->shapes != basis_.shapes.shapes && std::ranges::count(shapes, each->shapes) == 0;
      if (is_new && shapes.size() < kMostTries && is_affordable(each->shapes, std::max(budget_, 1.25 * usual_.work)))
        shapes.push_back(each->shapes);
    }
    return shapes;
  }

  // Where other dims are free too, the larger sizes are theirs.
  void add_larger_batch() {
    constexpr std::int64_t kRows = 9;
    const SampleShapes& known = basis_.shapes;
    if (known.free_extents == 0 || known.free_dims == known.free_extents) return;
    const std::optional<SampleShapes> sizes = sized(kRows, known.plan.extent, known.plan.extent_step);
    if (sizes && is_affordable(sizes->shapes, budget_ / 2)) add("more rows", {sizes->shapes}, basis_.how);
  }

  void add_sweep(const InputShapes& large) {
    constexpr double kMostDraws = 32;
    for (const Sampler::Input& input : sampler_.inputs()) {
      if (input.range || input.role.kind != InputRole::Kind::data || input.role.tables.empty()) continue;
      const auto rows = static_cast<double>(*input.role.table_size);
      for (const InputShapes* shapes : {&basis_.shapes.shapes, &large}) {
        const auto count = static_cast<double>(*element_count(shapes->at(input.value->name())));
        const double draws = std::ceil(rows / count);
        if (draws > kMostDraws || !is_affordable(*shapes, 2 * budget_ / draws)) continue;
        Draw how = basis_.how;
        how.integers = Draw::Integers::sweep;
        for (; how.first_row < *input.role.table_size; how.first_row += static_cast<std::int64_t>(count)) {
          next_index_ += next_index_ % 2;
          add("the table's next rows", {*shapes}, how);
        }
        return;
      }
    }
  }

  // Errors vary from one input to the next, and a small output has few elements to show that.
  void add_repeats() {
    if (!sampler_.guesses_floats() && !sampler_.guesses_integers()) return;
    const double most = basis_.effort > 1 ? 12 : 4;
    const auto count = static_cast<int>(std::min(most, budget_ / 2 / usual_.work));
    for (int i = 0; i < count; ++i) {
      Draw how = i % 4 == 0 ? wide() : i % 4 == 2 ? natural() : basis_.how;
      how.has_waves = i % 4 == 2;
      add(i % 4 == 0 ? "wide" : "", {basis_.shapes.shapes}, how);
    }
  }

  void add_defaults(const std::vector<InputShapes>& shapes) {
    if (!basis_.overrides_defaults || sampler_.settings().empty()) return;
    Draw how = basis_.how;
    how.overrides_defaults = true;
    next_index_ += next_index_ % 2;
    Wish& wish = add("other defaults", shapes, how);
    wish.push_back(wish.back());
    wish.back().how.index = next_index_++ | 1;
  }

  void add_range_probes(const std::vector<InputShapes>& shapes) {
    Draw how = basis_.how;
    how.has_waves = true;
    const bool may_take_pixels = any_input([&](const Sampler::Input& input) {
      return is_float(input.dtype) && !input.scale && sampler_.may_take_pixels(input);
    });
    if (may_take_pixels && how.floats.high < 255 && (basis_.effort > 1 || is_affordable(shapes.front(), budget_ / 4))) {
      how.scale = Draw::Scale::pixels;
      add("pixels up to 255", shapes, how, SampleRole::probe);
    }
    if (any_input([](const Sampler::Input& input) { return input.scale && input.scale->is_guess; })) {
      how.scale = Draw::Scale::guessed;
      add("large features under tiny weights", shapes, how, SampleRole::probe);
    }
  }

  void add_size_probes() {
    constexpr size_t kMostEmptyDims = 4;
    constexpr std::int64_t kVeryLong = 16384;
    const auto probe = [&](std::string_view kind, const std::optional<SampleShapes>& sizes, double budget) {
      if (sizes && sizes->shapes != basis_.shapes.shapes && is_affordable(sizes->shapes, budget))
        add(kind, {sizes->shapes}, basis_.how, SampleRole::probe);
    };
    if (basis_.shapes.free_extents == 1) probe("16,384 positions", sized(1, kVeryLong, 0), budget_);
    if (has_namesakes()) {
      SizePlan plan = basis_.shapes.plan;
      plan.parts_namesakes = true;
      plan.extent_step = plan.extent % 32 == 0 ? 32 : 2;
      probe("two sizes for dims of one name", shapes_for(sampler_.model(), fixed_, plan),
            std::max(budget_, 4 * usual_.work));
    }
    for (size_t dim = 0; dim < std::min(basis_.shapes.free_dims, kMostEmptyDims); ++dim) {
      SizePlan plan = basis_.shapes.plan;
      plan.empty_dim = dim;
      probe("an empty dim", shapes_for(sampler_.model(), fixed_, plan), std::max(budget_, usual_.work));
    }
  }

  void add_special_lengths() {
    constexpr size_t kMostLengths = 4;
    std::set<std::int64_t> lengths = special_lengths_of(graph());
    lengths.merge(special_lengths_of(*sampler_.other_graph()));
    const SizePlan& known = basis_.shapes.plan;
    size_t added = 0;
    for (auto length = lengths.rbegin(); length != lengths.rend() && added < kMostLengths; ++length) {
      const std::optional<SampleShapes> sizes =
          basis_.shapes.free_extents > 0 ? sized(1, *length, 0) : sized(*length, known.extent, known.extent_step);
      if (!sizes || sizes->shapes == basis_.shapes.shapes || !is_affordable(sizes->shapes, budget_)) continue;
      next_index_ += next_index_ % 2;
      add("a length that a graph singles out", {sizes->shapes}, basis_.how);
      ++added;
    }
  }

  void add_special_values() {
    const auto add_some = [&](std::string_view kind, Draw::Quirk quirk) {
      Draw how = natural();
      how.quirk = quirk;
      const auto count = static_cast<int>(std::clamp(budget_ / 16 / usual_.work, 1.0, 8.0));
      for (int i = 0; i < count; ++i) add(kind, {basis_.shapes.shapes}, how);
    };
    // In 16 bits, a number on a threshold falls to either side.
    const bool is_rounded = has_half_floats(graph().model()) || has_half_floats(sampler_.other_graph()->model());
    const auto has_numbers = [](const Sampler::Input& input) {
      return input.role.kind == InputRole::Kind::data && (!input.special.numbers.empty() || input.special.meets_trees);
    };
    if (!is_rounded && any_input(has_numbers))
      add_some("numbers that a graph singles out", Draw::Quirk::special_numbers);
    if (any_input([](const Sampler::Input& input) { return input.special.may_be_nan && is_float(input.dtype); }))
      add_some("missing numbers", Draw::Quirk::missing_numbers);
  }

  void add_extreme_probes(const std::vector<InputShapes>& shapes) {
    static constexpr std::pair<std::string_view, SampleRange> kRanges[] = {
        {"zeros", {0, 0}}, {"tiny numbers", {-3e-3, 3e-3}}, {"large numbers", {-30, 30}}};
    Draw how = basis_.how;
    if (any_input([](const Sampler::Input& input) {
          return input.role.kind == InputRole::Kind::mask && input.value->rank() == 2;
        })) {
      how.quirk = Draw::Quirk::left_padding;
      add("padding on the left", {basis_.shapes.shapes}, how, SampleRole::probe);
    }
    if (!any_input([](const Sampler::Input& input) {
          return is_float(input.dtype) && input.role.kind == InputRole::Kind::data;
        }))
      return;
    how = basis_.how;
    for (const auto& [kind, range] : kRanges) {
      how.floats = range;
      add(kind, shapes, how, SampleRole::probe);
    }
  }

  bool has_namesakes() const {
    const auto has_namesake = [](const Dim& dim) {
      return dim.symbol() != nullptr && dim.symbol()->namesake != nullptr;
    };
    return std::ranges::any_of(graph().inputs(), [&](const Value* input) {
      return input->shape() != nullptr && std::ranges::any_of(*input->shape(), has_namesake);
    });
  }

  const PlanBasis& basis_;
  const Sampler& sampler_;
  InputShapes fixed_;
  Workload usual_;
  double budget_;
  size_t next_index_;
  std::vector<Wish> wishes_;
};

// The rows that differ most, as a share of their own size. If a factor was folded into the table, all differ, and the
// ones that went wrong may differ least.
Ints most_changed_rows(const Tensor& a, const Tensor& b) {
  constexpr size_t kMostRows = 8;
  constexpr std::uint64_t kElementsAtOnce = 1 << 16;
  if (a.shape() != b.shape() || a.count() == 0 || !is_arithmetic(a.dtype()) || !is_arithmetic(b.dtype()) ||
      identical(a, b))
    return {};
  const std::uint64_t width = a.count() / a.shape().front();
  std::vector<double> largest(a.shape().front());
  std::vector<double> difference(largest.size());
  std::string scratch;
  for (std::uint64_t first = 0; first < a.count(); first += kElementsAtOnce) {
    const auto numbers_of = [&](const Tensor& table) {
      const std::uint64_t bytes = byte_width(table.dtype());
      return decode_doubles(table.dtype(),
                            table.view(first * bytes, std::min(kElementsAtOnce, a.count() - first) * bytes, scratch));
    };
    const std::vector<double> ours = numbers_of(a);
    const std::vector<double> theirs = numbers_of(b);
    for (size_t i = 0, row = first / width, column = first % width; i < ours.size(); ++i) {
      const double gap = std::abs(ours[i] - theirs[i]);
      largest[row] = std::max(largest[row], std::abs(ours[i]));
      difference[row] = std::max(difference[row], std::isnan(gap) && std::isfinite(ours[i]) ? INFINITY : gap);
      if (++column < width) continue;
      column = 0;
      ++row;
    }
  }
  std::vector<std::pair<double, std::int64_t>> changed;
  for (size_t row = 0; row < largest.size(); ++row) {
    const double share = difference[row] / std::max(largest[row], 1e-30);
    if (share > 0) changed.emplace_back(share, row);
  }
  std::ranges::sort(changed, std::greater());
  Ints rows;
  for (size_t i = 0; i < std::min(changed.size(), kMostRows); ++i)
    rows.push_back(changed[i % 4 == 3 ? changed.size() - 1 - i / 4 : i - i / 4].second);
  return rows;
}

}  // namespace

bool is_costly(const PlanBasis& basis) { return Planner(basis).is_costly(); }

std::vector<Wish> plan_further_samples(const PlanBasis& basis, std::vector<Wish> plain) {
  return Planner(basis).further_samples(std::move(plain));
}

std::vector<Wish> plan_for_changed_rows(const PlanBasis& basis, const std::map<std::string, const Value*>& others) {
  std::map<std::string, Ints> ids;
  for (const Sampler::Input& input : basis.sampler.inputs()) {
    const auto other = others.find(input.value->name());
    if (input.range || input.role.kind != InputRole::Kind::data || input.role.tables.empty() || other == others.end())
      continue;
    const std::vector<const Value*> tables = role_of(*other->second).tables;
    Ints rows;
    for (size_t i = 0; i < std::min(tables.size(), input.role.tables.size()); ++i)
      std::ranges::copy(most_changed_rows(input.role.tables[i]->stored->tensor, tables[i]->stored->tensor),
                        std::back_inserter(rows));
    if (!rows.empty()) ids[input.value->name()] = std::move(rows);
  }
  return ids.empty() ? std::vector<Wish>() : Planner(basis).changed_rows(ids);
}

}  // namespace onnxsmith
