#include "transforms/edit/interface_edits.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "format/fields.h"
#include "format/wire_reader.h"
#include "format/wire_writer.h"
#include "ir/value_names.h"
#include "rewrite/prune.h"
#include "transforms/repair/declarations.h"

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

std::optional<Cut> cut_of(Graph& graph, const OptimizeOptions& options) {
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
    const bool was_visible = slot < old.size() && !old_slots[slot].is_hidden;
    graph.add_output(*value, was_visible ? old_slots[slot] : OutputSlot{declaration_of(*value)});
  }
  for (size_t slot = 0; slot < old.size(); ++slot) {
    if (old_slots[slot].is_hidden) {
      graph.add_output(*old[slot], old_slots[slot]);
    } else {
      prune(*old[slot]);
    }
  }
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

void cut_graph(Context& context, const OptimizeOptions& options) {
  Graph& graph = context.model.graph();
  const std::optional<Cut> cut = cut_of(graph, options);
  if (!cut) return;
  context.journal.perform(kCutGraph, cut->outputs.back()->name(), [&] {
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
        context.journal.warn(fmt::format("the outputs also need {}, so it stays an input", quote(input->name())));
      inputs.push_back(input);
    }
    graph.set_inputs(std::move(inputs));
    prune_all(graph);
  });
  // What the part that is gone demanded of the sizes holds no more.
  context.inferrer.start_afresh();
}

void expose_cut(Context& context, const OptimizeOptions& options) {
  std::optional<Cut> cut = cut_of(context.model.graph(), options);
  if (!cut) return;
  std::erase_if(cut->inputs, [](const Value* value) { return value->is_input(); });
  append_new(cut->outputs, cut->inputs);
  context.journal.perform(kCutGraph, cut->outputs.front()->name(), [&] {
    set_outputs(context.model.graph(), cut->outputs);
    prune_all(context.model.graph());
  });
  context.inferrer.infer_model();
}

void freeze_initializers(Context& context) {
  context.model.graph().unlist_initializers();
  context.inferrer.infer_model();
}

void drop_unused_inputs(Context& context) {
  Graph& graph = context.model.graph();
  Journal& journal = context.journal;
  std::vector<Value*> used;
  std::vector<Value*> unused;
  std::ranges::partition_copy(graph.inputs(), std::back_inserter(unused), std::back_inserter(used),
                              [](const Value* input) { return input->uses().empty(); });
  graph.set_inputs(std::move(used));
  for (Value* input : unused) {
    journal.perform(kDropUnusedInputs, input->name(), [&] {
      if (input->is_initializer()) prune(*input);
    });
  }
}

void set_metadata(Context& context, const std::map<std::string, std::string>& entries) {
  if (entries.empty()) return;
  WireWriter writer;
  for (const Field& field : Fields(context.model.extra)) {
    if (field.number != field::model::metadata_props ||
        !entries.contains(std::string(find_bytes(field.bytes(), field::entry::key))))
      writer.encoded(field.encoded);
  }
  for (const auto& entry : entries) {
    writer.message(field::model::metadata_props, [&] {
      writer.bytes(field::entry::key, entry.first);
      writer.bytes(field::entry::value, entry.second);
    });
    context.journal.record(kSetMetadata, entry.first);
  }
  context.model.extra = writer.to_string();
}

}  // namespace onnxsmith
