#include "transforms/minimize/strip.h"

#include "format/fields.h"
#include "format/wire_reader.h"
#include "ops/runtime_schema.h"

namespace onnxsmith {
namespace {

std::string short_name(size_t number) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  std::string name(1, kLetters[number % kLetters.size()]);
  return number < kLetters.size() ? name : short_name(number / kLetters.size() - 1) + name;
}

}  // namespace

void strip_notes(Context& context) {
  if (!context.journal.allows(kStripNotes, "notes")) return;
  std::int64_t saved = 0;
  const auto strip = [&](std::string& extra, std::initializer_list<std::uint32_t> numbers) {
    saved += std::ssize(extra);
    extra = without_fields(extra, numbers);
    saved -= std::ssize(extra);
  };
  const auto strip_declaration = [&](Declaration& declared) {
    strip(declared.extra, {field::value_info::doc_string, field::value_info::metadata_props});
  };
  strip(context.model.extra, {field::model::doc_string});
  for (Function& function : context.model.functions) strip(function.extra, {field::function::doc_string});
  for_each_graph(context.model, [&](Graph& graph) {
    strip(graph.extra, {field::graph::doc_string, field::graph::metadata_props});
    for (OutputSlot& slot : graph.output_slots) strip_declaration(slot.declared);
    for (Node& node : graph.nodes()) {
      strip(node.extra, {field::node::doc_string, field::node::metadata_props});
      for (Attribute& attribute : node.attributes) strip(attribute.extra, {field::attribute::doc_string});
    }
    for_each_value(graph, [&](Value& value) {
      if (value.stored) strip(value.stored->extra, {field::tensor::doc_string, field::tensor::metadata_props});
      if (!value.declared) return;
      strip_declaration(*value.declared);
      if (value.is_input() || (value.producer() != nullptr && !is_standard_operator(*value.producer()))) return;
      saved += std::ssize(value.name());
      value.declared.reset();
    });
  });
  if (saved > 0) context.journal.record(kStripNotes, "notes", saved);
}

void shorten_names(Context& context) {
  if (!context.journal.allows(kShortenNames, "names")) return;
  std::int64_t saved = 0;
  for (Graph* root : context.model.roots()) {
    size_t values = 0;
    size_t nodes = 0;
    for_each_graph(*root, [&](Graph& graph) {
      for (Node& node : graph.nodes()) {
        saved += std::ssize(node.name);
        node.name = short_name(nodes++);
        saved -= std::ssize(node.name);
      }
      for_each_value(graph, [&](Value& value) {
        if (value.is_input() || value.is_output() || value.name().size() <= short_name(values).size()) return;
        const std::string old = value.name();
        graph.rename(value, short_name(values++));
        saved += (std::ssize(old) - std::ssize(value.name())) * (std::ssize(value.uses()) + 1);
        if (graph.is_main()) context.renamed.emplace(old, value.name());
      });
    });
  }
  if (saved > 0) context.journal.record(kShortenNames, "names", saved);
}

}  // namespace onnxsmith
