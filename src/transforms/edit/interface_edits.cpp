#include "transforms/edit/interface_edits.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "format/fields.h"
#include "format/wire_reader.h"
#include "format/wire_writer.h"
#include "ir/value_names.h"
#include "transforms/repair/declarations.h"
#include "rewrite/prune.h"

namespace onnxsmith {
namespace {

struct Cut {
  std::vector<Value*> inputs;  // empty where they stay
  std::vector<Value*> outputs;
};

void append_new(std::vector<Value*>& values, const std::vector<Value*>& more) {
  for (Value* value : more) {
    if (std::ranges::count(values, value) == 0) values.push_back(value);
  }
}

std::optional<Cut> cut_of(const Graph& graph, const OptimizeOptions& options) {
  if (options.inputs.empty() && options.outputs.empty() && options.add_output.empty()) return std::nullopt;
  const ValueNames names(graph);
  Cut cut;
  append_new(cut.inputs, names.listed(options.inputs, "--inputs"));
  append_new(cut.outputs, names.listed(options.outputs, "--outputs"));
  if (cut.outputs.empty())
    cut.outputs.assign(graph.outputs().begin(),
                       graph.outputs().begin() + static_cast<std::ptrdiff_t>(graph.visible_output_count()));
  append_new(cut.outputs, names.listed(options.add_output, "--add-output"));

  for (const Value* input : cut.inputs) {
    if (!input->is_input() && std::ranges::count(cut.outputs, input) > 0)
      fail_usage("{} would be both an input and an output\nGive --outputs without it.", quote(input->name()));
  }
  for (const auto* values : {&cut.inputs, &cut.outputs}) {
    for (const Value* value : *values) {
      const Type type = declaration_of(*value).type;
      if (value->is_input() || value->is_output() || (type.is_complete() && (type.shape || !type.is_tensor())))
        continue;
      fail_usage(
          "the type or rank of {} cannot be inferred, and an input or output needs both\nCut elsewhere, fix dims with "
          "--input-shape, or give the model "
          "value_info for it.",
          quote(value->name()));
    }
  }
  return cut;
}

void set_outputs(Graph& graph, const std::vector<Value*>& outputs) {
  const std::vector<Value*> old = graph.outputs();
  const std::vector<OutputSlot> old_slots = graph.output_slots;
  graph.clear_outputs();
  for (Value* value : outputs) {
    const auto slot = static_cast<size_t>(std::ranges::find(old, value) - old.begin());
    graph.add_output(
        *value, slot < old.size() && !old_slots[slot].is_hidden ? old_slots[slot] : OutputSlot{declaration_of(*value)});
  }
  for (size_t slot = 0; slot < old.size(); ++slot)
    old_slots[slot].is_hidden ? graph.add_output(*old[slot], old_slots[slot]) : void(prune(*old[slot]));
}

Value& as_input(Value& value) {
  if (value.is_input()) return value;
  Graph& graph = value.graph();
  Value& input = graph.add_input(graph.value_names().fresh(value.name()));
  input.declared = std::make_unique<Declaration>(declaration_of(value));
  input.type = value.type;
  Graph::swap_names(value, input);
  graph.replace(value, input);
  return input;
}

// Dead nodes would keep the other side of the cut alive.
void prune_all(Graph& graph) {
  std::vector<Value*> values;
  for_each_value(graph, [&](Value& value) { values.push_back(&value); });
  for (Value* value : values) prune(*value);
}

}  // namespace

void cut_graph(Model& model, const OptimizeOptions& options, Inferrer& inferrer, Journal& journal) {
  Graph& graph = model.graph();
  const std::optional<Cut> cut = cut_of(graph, options);
  if (!cut) return;
  journal.perform(kCutGraph, cut->outputs.back()->name(), [&] {
    std::vector<Value*> inputs;
    set_outputs(graph, cut->outputs);
    for (Value* value : cut->inputs) {
      if (value->is_erased()) fail_usage("no output depends on {}\nLeave it out of --inputs.", quote(value->name()));
      inputs.push_back(&as_input(*value));
    }
    prune_all(graph);
    for (Value* input : graph.inputs()) {
      if (std::ranges::count(inputs, input) > 0 || (!cut->inputs.empty() && input->uses().empty())) continue;
      if (!cut->inputs.empty() && !input->is_initializer())
        journal.warn(fmt::format("the outputs also need {}, so it stays an input", quote(input->name())));
      inputs.push_back(input);
    }
    graph.set_inputs(std::move(inputs));
    prune_all(graph);
  });
  // What the part that is gone demanded of the sizes holds no more.
  inferrer.start_afresh();
}

void expose_cut(Model& model, const OptimizeOptions& options, Inferrer& inferrer, Journal& journal) {
  std::optional<Cut> cut = cut_of(model.graph(), options);
  if (!cut) return;
  std::erase_if(cut->inputs, [](const Value* value) { return value->is_input(); });
  append_new(cut->outputs, cut->inputs);
  journal.perform(kCutGraph, cut->outputs.front()->name(), [&] {
    set_outputs(model.graph(), cut->outputs);
    prune_all(model.graph());
  });
  inferrer.infer_model();
}

void drop_unused_inputs(Graph& graph, Journal& journal) {
  std::vector<Value*> used;
  std::vector<Value*> unused;
  for (Value* input : graph.inputs()) (input->uses().empty() ? unused : used).push_back(input);
  graph.set_inputs(std::move(used));
  for (Value* input : unused) {
    journal.perform(kDropUnusedInputs, input->name(), [&] {
      if (input->is_initializer()) prune(*input);
    });
  }
}

void set_metadata(Model& model, const std::map<std::string, std::string>& entries, Journal& journal) {
  if (entries.empty()) return;
  WireWriter writer;
  for (const Field& field : Fields(model.extra)) {
    if (field.number != field::model::metadata_props ||
        !entries.contains(std::string(find_bytes(field.bytes(), field::entry::key))))
      writer.encoded(field.encoded);
  }
  for (const auto& entry : entries) {
    writer.message(field::model::metadata_props, [&] {
      writer.bytes(field::entry::key, entry.first);
      writer.bytes(field::entry::value, entry.second);
    });
    journal.record(kSetMetadata, entry.first);
  }
  model.extra = writer.to_string();
}

}  // namespace onnxsmith
