#include "format/text_printer.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/fail.h"
#include "format/fields.h"
#include "format/type_codec.h"

namespace onnxsmith {
namespace {

using Texts = std::vector<std::string>;

[[noreturn]] void refuse(std::string_view what) {
  fail_output("ONNX text syntax cannot hold {}\nGive the output a name that ends in .onnx.", what);
}

template <class Items, class Print>
std::string listed(const Items& items, Print print, std::string_view separator = ", ") {
  Texts texts;
  texts.reserve(items.size());
  for (const auto& item : items) texts.push_back(print(item));
  return join(texts, separator);
}

std::string literal(std::string_view text) {
  std::string result = "\"";
  for (const char letter : text) {
    if (letter == '\0') refuse("a string with a zero byte");
    if (letter == '"' || letter == '\\') result += '\\';
    result += letter;
  }
  return result + '"';
}

std::string identifier(std::string_view name) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; };
  const bool plain = !name.empty() && is_letter(name.front()) && dtype_from_name(name) == DType::undefined &&
                     std::ranges::all_of(name, [&](char c) { return is_letter(c) || (c >= '0' && c <= '9'); });
  return plain ? std::string(name) : literal(name);
}

std::string value_name(const Value* value) { return identifier(value != nullptr ? value->name() : ""); }

template <class Real>
std::string real(Real number) {
  const std::string text = fmt::format("{}", number);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

std::string integer(std::int64_t number) { return std::to_string(number); }

std::string dim_text(const Dim& dim) {
  if (dim.constant()) return integer(*dim.constant());
  return dim.symbol() != nullptr && !dim.symbol()->name.empty() ? identifier(dim.symbol()->name) : "?";
}

std::string type_text(const Type& type) {
  if (!type.is_complete()) refuse("a value whose type is unknown or opaque");
  if (type.kind == Type::Kind::sequence) return "seq(" + type_text(*type.element) + ")";
  if (type.kind == Type::Kind::optional) return "optional(" + type_text(*type.element) + ")";
  if (type.kind == Type::Kind::map) return fmt::format("map({}, {})", name_of(type.dtype), type_text(*type.element));
  std::string text(name_of(type.dtype));
  if (!type.shape || !type.shape->empty()) text += "[" + listed(type.shape.value_or(Shape()), dim_text, ",") + "]";
  return type.is_tensor() ? text : "sparse_tensor(" + text + ")";
}

std::string elements(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::string) return listed(tensor.strings(), literal);
  if (dtype == DType::float32) return listed(tensor.doubles(), [](double x) { return real(static_cast<float>(x)); });
  if (dtype == DType::float64) return listed(tensor.doubles(), real<double>);
  if (dtype == DType::uint64) return listed(tensor.ints(), [](std::uint64_t x) { return std::to_string(x); });
  if (is_integer_or_bool(dtype)) return listed(tensor.ints(), integer);
  if (bit_width(dtype) > 16) refuse("complex numbers");
  // The other types are written as bit patterns.
  const DType pattern = bit_width(dtype) == 16 ? DType::uint16 : DType::uint8;
  return listed(
      Tensor(pattern, {static_cast<std::int64_t>(tensor.byte_size() / byte_width(pattern))}, tensor.bytes()).ints(),
      integer);
}

class Printer {
 public:
  explicit Printer(Model& model) : model_(model) {}

  PrintedModel print() {
    std::string text = fmt::format("<ir_version: {}, {}{}>\n", model_.ir_version, opsets(model_.graph()), header());
    text += graph(model_.graph()) + "\n";
    for (const Function& each : model_.functions) text += "\n" + function(each) + "\n";
    return {std::move(text), dropped_notes_};
  }

 private:
  void drop(const std::string& extra) { dropped_notes_ = dropped_notes_ || !extra.empty(); }

  std::string header() {
    constexpr std::array<std::string_view, 7> kNames{
        "", "", "producer_name", "producer_version", "domain", "model_version", "doc_string"};
    std::string text;
    Texts metadata;
    for (const Field& field : Fields(model_.extra)) {
      if (field.number < kNames.size()) {
        text += fmt::format(", {}: {}", kNames[field.number],
                            field.type == WireType::varint ? integer(field.integer()) : literal(field.payload));
      } else if (field.number == field::model::metadata_props) {
        metadata.push_back(literal(find_bytes(field.payload, field::entry::key)) + ": " +
                           literal(find_bytes(field.payload, field::entry::value)));
      } else {
        dropped_notes_ = true;
      }
    }
    return metadata.empty() ? text : text + ", metadata_props: [" + join(metadata, ", ") + "]";
  }

  static std::string opsets(const Graph& root) {
    return "opset_import: [" +
           listed(root.opsets,
                  [](const OpsetImport& import) { return literal(import.domain) + " : " + integer(import.version); }) +
           "]";
  }

  std::string declaration(const Value& value, const Declaration* declared) {
    if (declared != nullptr) drop(declared->extra);
    const bool is_typed = declared != nullptr && declared->type.kind != Type::Kind::unknown;
    return (is_typed ? type_text(declared->type) + " " : "") + value_name(&value);
  }

  std::string attribute(const Attribute& attribute) {
    constexpr std::array<std::string_view, 15> kKinds{"",       "float",  "int",  "string",     "tensor",
                                                      "graph",  "floats", "ints", "strings",    "tensors",
                                                      "graphs", "",       "",     "type_proto", "type_protos"};
    const AttributeKind kind = attribute.kind;
    const std::string_view kind_name = kKinds[static_cast<size_t>(kind)];
    if (kind_name.empty()) refuse("a sparse or untyped attribute");
    drop(attribute.extra);
    const std::string head = fmt::format("{}: {} = ", attribute.name, kind_name);
    if (!attribute.reference.empty()) return head + "@" + attribute.reference;

    const bool holds_types = kind == AttributeKind::type || kind == AttributeKind::types;
    const std::string items = listed(attribute.ints, integer) + listed(attribute.floats, real<float>) +
                              listed(attribute.strings,
                                     [&](const std::string& item) {
                                       return holds_types ? type_text(read_type(item, model_)) : literal(item);
                                     }) +
                              listed(attribute.tensors,
                                     [](const StoredTensor& item) {
                                       return type_text(Type::of(item.tensor)) + " {" + elements(item.tensor) + "}";
                                     }) +
                              listed(attribute.graphs, [&](const Graph* item) { return graph(*item); });
    return head + (kind_name.ends_with('s') ? "[" + items + "]" : items);
  }

  std::string body(const Graph& graph) {
    const std::string indent(2 * graph.depth(), ' ');
    std::string text = "{\n";
    for (const Node& node : graph.nodes()) {
      drop(node.extra);
      text += indent + "  " + (node.name.empty() ? "" : "[" + identifier(node.name) + "] ") +
              listed(node.outputs(), value_name) + " = ";
      text += (node.domain.empty() ? "" : node.domain + ".") + node.op_type +
              (node.overload.empty() ? "" : ":" + node.overload);
      if (!node.attributes.empty())
        text += "<" + listed(node.attributes, [&](const Attribute& each) { return attribute(each); }) + ">";
      text += "(" + listed(node.inputs(), value_name) + ")\n";
    }
    return text + indent + "}";
  }

  std::string graph(const Graph& graph) {
    drop(graph.extra);
    Texts inputs;
    Texts outputs;
    Texts others;
    for (const Value* input : graph.inputs()) inputs.push_back(declaration(*input, input->declared.get()));
    for (size_t slot = 0; slot < graph.visible_output_count(); ++slot) {
      outputs.push_back(declaration(*graph.outputs()[slot], &graph.output_slots[slot].declared));
    }
    for_each_value(graph, [&](const Value& value) {
      if (value.sparse) refuse("a sparse initializer");
      if (value.is_initializer()) {
        drop(value.stored->extra);
        const std::string head = type_text(Type::of(value.stored->tensor)) + " " + value_name(&value);
        if (model_.ir_version < 4) inputs.push_back(head);
        others.push_back(head + " = {" + elements(value.stored->tensor) + "}");
      } else if (!value.is_input() && value.declared && value.declared->type.is_complete()) {
        others.push_back(declaration(value, value.declared.get()));
      }
    });
    const std::string indent = "\n" + std::string(2 * graph.depth(), ' ');
    return fmt::format("{} ({}) => ({}) {}{}", identifier(graph.name.empty() ? "graph" : graph.name),
                       join(inputs, ", "), join(outputs, ", "),
                       others.empty() ? "" : "<" + indent + "  " + join(others, "," + indent + "  ") + indent + "> ",
                       body(graph));
  }

  std::string function(const Function& function) {
    drop(function.extra);
    Texts attributes = function.attribute_names;
    for (const Attribute& each : function.attribute_defaults) attributes.push_back(attribute(each));
    return fmt::format("<domain: {}, {}{}>\n{} {}({}) => ({}) {}", literal(function.domain),
                       function.overload.empty() ? "" : "overload: " + literal(function.overload) + ", ",
                       opsets(*function.body), identifier(function.name),
                       attributes.empty() ? "" : "<" + join(attributes, ", ") + "> ",
                       listed(function.body->inputs(), value_name), listed(function.body->outputs(), value_name),
                       body(*function.body));
  }

  Model& model_;
  bool dropped_notes_ = false;
};

}  // namespace

PrintedModel print_model(Model& model) { return Printer(model).print(); }

}  // namespace onnxsmith
