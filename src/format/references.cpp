#include "format/references.h"

#include "base/fail.h"
#include "format/fields.h"
#include "format/wire_reader.h"
#include "ir/limits.h"

namespace onnxsmith {
namespace {

template <class Visit>
void for_each_field(std::string_view message, std::uint32_t number, Visit visit) {
  for (const Field& field : Fields(message)) {
    if (field.number == number) visit(field.bytes());
  }
}

void require_inline(std::string_view tensor) {
  if (find_bytes(tensor, field::tensor::external_data).empty()) return;
  fail_input(
      "the training information keeps a tensor in external data, which onnxsmith cannot carry over\n"
      "Export the model for inference.");
}

}  // namespace

void References::add_quantization_annotation(std::string_view message) {
  names_.try_emplace(find_bytes(message, field::annotation::tensor_name));
  for_each_field(message, field::annotation::parameter_names,
                 [&](std::string_view entry) { names_.try_emplace(find_bytes(entry, field::entry::value)); });
}

void References::add_training_info(std::string_view message) {
  for (const std::uint32_t number : {field::training::initialization, field::training::algorithm}) {
    add_reads_of_graph(find_bytes(message, number), 0);
  }
  for (const std::uint32_t number : {field::training::initialization_binding, field::training::update_binding}) {
    for_each_field(message, number, [&](std::string_view entry) {
      names_[find_bytes(entry, field::entry::key)] = true;
      names_.try_emplace(find_bytes(entry, field::entry::value));
    });
  }
}

void References::add_reads_of_graph(std::string_view message, size_t depth) {
  if (depth > kMaxNesting)
    fail_input("a training graph is nested more than {} deep\nExport the model again.", kMaxNesting);
  const auto add = [&](std::string_view name) { names_.try_emplace(name); };
  for_each_field(message, field::graph::initializer, require_inline);
  for_each_field(message, field::graph::output,
                 [&](std::string_view output) { add(find_bytes(output, field::value_info::name)); });
  for_each_field(message, field::graph::node, [&](std::string_view node) {
    for_each_field(node, field::node::input, add);
    for_each_field(node, field::node::attribute, [&](std::string_view attribute) {
      // Gradient names its operands in string attributes.
      for_each_field(attribute, field::attribute::s, add);
      for_each_field(attribute, field::attribute::strings, add);
      for_each_field(attribute, field::attribute::t, require_inline);
      for_each_field(attribute, field::attribute::g,
                     [&](std::string_view graph) { add_reads_of_graph(graph, depth + 1); });
    });
  });
}

}  // namespace onnxsmith
