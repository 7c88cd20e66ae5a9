#include "transforms/minimize/type_plan.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/min_cut.h"
#include "infer/exact_types.h"
#include "infer/nominal_size.h"
#include "ops/resolve.h"
#include "rewrite/match.h"
#include "transforms/minimize/narrow_types.h"

namespace onnxsmith {
namespace {

constexpr std::array kCandidates{DType::float16, DType::int32,   DType::int8,
                                 DType::uint8,   DType::boolean, DType::float32};

bool changes_no_number(const Node& node) {
  return node.op == Op::Cast && fits(range_of(node.input(0)), node.input(0).dtype()) &&
         fits(range_of(node.input(0)), node.output().dtype());
}

bool takes_logical(const Constraints& constraints, Op op, std::int64_t opset) {
  Model model;
  model.graph().opsets = {{"", opset}};
  Value& mask = model.graph().add_input("mask");
  mask.type = Type::tensor(DType::boolean);
  Node& node = model.graph().add_node(op, std::vector(op == Op::Not ? 1 : 2, &mask), {}, "", nullptr);
  resolve_operator(node);
  return constraints.violations(node).empty();
}

// Integers have no -0, and dividing by it tells the two zeros apart.
std::vector<bool> before_division_by_zero(const Graph& graph) {
  std::vector<const Node*> nodes;
  for (const Node& node : graph.nodes()) nodes.push_back(&node);
  std::vector<bool> is_marked(graph.model().node_id_limit());
  const auto mark = [&](const Value* value) {
    if (value != nullptr && value->producer() != nullptr && is_float(value->dtype()))
      is_marked[value->producer()->id()] = true;
  };
  for (const Node* node : std::views::reverse(nodes)) {
    if (is_marked[node->id()] || node->op == Op::Other || node->op == Op::BitCast || !node->subgraphs().empty())
      std::ranges::for_each(dependencies(*node), mark);
    const bool inverts = node->op == Op::Reciprocal || (node->op == Op::Pow && !(range_of(node->input(1)).low >= 0));
    const Value* divisor = node->op == Op::Div ? &node->input(1) : inverts ? &node->input(0) : nullptr;
    if (divisor != nullptr && range_of(*divisor).low <= 0 && range_of(*divisor).high >= 0) mark(divisor);
  }
  return is_marked;
}

std::int64_t bytes_in(const TypePlan::Stream& stream, DType dtype) {
  constexpr double kLargest = 1e12;
  if (dtype == stream.free_type) return 0;
  // A second copy of a constant only costs room in the file.
  return std::llround(std::min(kLargest, stream.source->constant() != nullptr ? nominal_elements(*stream.source)
                                                                              : nominal_bytes(*stream.source, dtype)));
}

}  // namespace

Op logical_form(const Node& node) {
  const bool is_arithmetic_op =
      node.op == Op::Mul || node.op == Op::Min || node.op == Op::Max || node.op == Op::Add || node.op == Op::Sub;
  if (!is_arithmetic_op || node.inputs().size() != 2 || !is_mask(node.input(0)) || !is_mask(node.input(1)) ||
      !is_mask(node.output()))
    return Op::Other;
  if (node.op != Op::Sub) return node.op == Op::Mul || node.op == Op::Min ? Op::And : Op::Or;
  return is_filled_with(node.input(0), 1) && broadcasts_into(node.input(0), node.input(1)) ? Op::Not : Op::Other;
}

TypePlan::TypePlan(Graph& graph, const Journal& journal, const Constraints& constraints)
    : journal_(journal), constraints_(constraints) {
  const std::vector<bool> keeps_sign_of_zero = before_division_by_zero(graph);
  for (Node& node : graph.nodes()) add_node(node, keeps_sign_of_zero[node.id()]);
  for (size_t slot = 0; slot < graph.outputs().size(); ++slot) {
    Value& output = *graph.outputs()[slot];
    stream_of(output).readings.push_back({&graph.result(), slot, {.fixed = output.dtype()}});
    stream_of(output).free_type = output.dtype();
  }

  constexpr int kMostRounds = 4;
  for (int round = 0; round < kMostRounds; ++round) {
    const double before = cost();
    for (const DType dtype : kCandidates) offer(dtype);
    if (cost() >= before) break;
  }
}

TypePlan::Stream& TypePlan::stream_of(Value& value) {
  const auto [entry, is_new] = stream_by_value_.try_emplace(value.id(), streams_.size());
  if (is_new) streams_.push_back({&value, {.fixed = value.constant() != nullptr ? DType::undefined : value.dtype()}});
  return streams_[entry->second];
}

std::vector<DType> TypePlan::options_for(const Node& node, bool keeps_sign_of_zero) const {
  std::vector<DType> options;
  if (node.op == Op::Other || !journal_.allows(kNarrowTypes, node.name)) return options;
  const Constraints& constraints = constraints_;
  const DType from = node.op == Op::Cast ? node.output().dtype() : data_type_of(node);
  const Op logical = logical_form(node);
  for (const DType dtype : kCandidates) {
    if (keeps_sign_of_zero && !is_float(dtype)) continue;
    // A Cast that truncates does so alike for every integer type that holds the result.
    const ValueRange* cast =
        node.op == Op::Cast && is_integer(from) && is_integer(dtype) ? &range_of(node.input(0)) : nullptr;
    const bool is_alike = cast != nullptr ? fits({std::trunc(cast->low), std::trunc(cast->high), true}, dtype) &&
                                                fits({std::trunc(cast->low), std::trunc(cast->high), true}, from)
                                          : computes_alike_in(node, dtype);
    if (dtype == DType::boolean && logical != Op::Other ? takes_logical(constraints, logical, node.graph().opset())
                                                        : is_alike && constraints.has_kernel(node, from, dtype))
      options.push_back(dtype);
  }
  return options;
}

void TypePlan::add_node(Node& node, bool keeps_sign_of_zero) {
  if (changes_no_number(node) && !node.output().is_output()) {
    stream_of(node.input(0));
    stream_by_value_[node.output().id()] = stream_by_value_[node.input(0).id()];
    return;
  }
  const auto choose = [&](DType original, std::vector<DType> options) -> std::optional<size_t> {
    if (options.empty()) return std::nullopt;
    choices_.push_back({&node, original, original, std::move(options)});
    return choices_.size() - 1;
  };
  const bool is_cast = node.op == Op::Cast;
  const bool is_last_cast = is_cast && node.output().is_output();
  const std::optional<size_t> data = is_last_cast ? std::nullopt
                                                  : choose(is_cast ? node.output().dtype() : data_type_of(node),
                                                           options_for(node, keeps_sign_of_zero));

  for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
    Value* input = node.inputs()[slot];
    if (input == nullptr) continue;
    Side side{.fixed = input->dtype()};
    const bool is_index =
        slot == 1 && (node.op == Op::Gather || node.op == Op::GatherElements || node.op == Op::ScatterElements);
    if (node.op == Op::Shape || node.op == Op::Size || (is_last_cast && changes_no_number(node))) {
      side = {};
      if (is_cast) stream_of(*input).free_type = node.output().dtype();
    } else if (data && !is_cast && is_data_input(node, slot)) {
      side.choice = data;
    } else if (is_index && input->constant() == nullptr && fits(range_of(*input), DType::int32) &&
               journal_.allows(kNarrowTypes, node.name)) {
      side.choice = choose(input->dtype(), {DType::int32});
    }
    stream_of(*input).readings.push_back({&node, slot, side});
  }
  for (Graph* subgraph : node.subgraphs()) {
    for_each_graph(*subgraph, [&](Graph& inner) {
      const auto read = [&](Node& reader) {
        for (size_t slot = 0; slot < reader.inputs().size(); ++slot) {
          Value* input = reader.inputs()[slot];
          if (input != nullptr && &input->graph() == &node.graph())
            stream_of(*input).readings.push_back({&reader, slot, {.fixed = input->dtype()}});
        }
      };
      for (Node& reader : inner.nodes()) read(reader);
      read(inner.result());
    });
  }
  for (size_t slot = 0; data && slot < node.outputs().size(); ++slot) {
    if (is_cast || is_data_output(node, slot)) stream_of(node.output(slot)).made.choice = data;
  }
}

double TypePlan::cost() const {
  double total = 0;
  for (const Stream& stream : streams_) {
    std::set<DType> held{type_of(stream.made)};
    for (const Reading& reading : stream.readings) held.insert(type_of(reading.side));
    for (const DType dtype : held)
      total += dtype == DType::undefined ? 0 : static_cast<double>(bytes_in(stream, dtype));
  }
  return total;
}

// Any set of choices may switch to the type at once. A stream pays for each type that any of its sides has, so the
// best such set is a minimum cut, with those that switch on the sink's side.
void TypePlan::offer(DType dtype) {
  MinCut cut;
  std::vector<size_t> vertices;
  vertices.reserve(choices_.size());
  for (const Choice& choice : choices_) {
    vertices.push_back(choice.chosen == dtype                          ? MinCut::kSink
                       : std::ranges::count(choice.options, dtype) > 0 ? cut.add_vertex()
                                                                       : MinCut::kSource);
  }
  for (const Stream& stream : streams_) {
    std::map<DType, size_t> payers;
    const auto payer = [&](DType held) {
      const auto [entry, is_new] = payers.try_emplace(held);
      if (is_new) entry->second = cut.add_vertex();
      if (is_new && held == dtype) cut.add_edge(MinCut::kSource, entry->second, bytes_in(stream, held));
      if (is_new && held != dtype) cut.add_edge(entry->second, MinCut::kSink, bytes_in(stream, held));
      return entry->second;
    };
    const auto connect = [&](const Side& side) {
      const DType held = type_of(side);
      if (held == DType::undefined) return;
      const size_t vertex = side.choice ? vertices[*side.choice] : held == dtype ? MinCut::kSink : MinCut::kSource;
      if (vertex != MinCut::kSource) cut.add_edge(payer(dtype), vertex, MinCut::kUncuttable);
      if (vertex != MinCut::kSink) cut.add_edge(vertex, payer(held), MinCut::kUncuttable);
    };
    connect(stream.made);
    for (const Reading& reading : stream.readings) connect(reading.side);
  }
  const std::vector<bool> switches = cut.sink_side();
  for (size_t i = 0; i < choices_.size(); ++i) {
    if (switches[vertices[i]]) choices_[i].chosen = dtype;
  }
}

}  // namespace onnxsmith
