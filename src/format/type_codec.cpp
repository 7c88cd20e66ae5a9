#include "format/type_codec.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/fail.h"
#include "format/fields.h"
#include "ir/limits.h"

namespace onnxsmith {
namespace {

using KindField = std::pair<Type::Kind, std::uint32_t>;
constexpr std::array<KindField, 6> kKindFields{{
    {Type::Kind::tensor, field::type::tensor},
    {Type::Kind::sparse_tensor, field::type::sparse_tensor},
    {Type::Kind::sequence, field::type::sequence},
    {Type::Kind::optional, field::type::optional},
    {Type::Kind::map, field::type::map},
    {Type::Kind::opaque, field::type::opaque},
}};

Type::Kind kind_in(std::uint32_t number) {
  const auto found = std::ranges::find(kKindFields, number, &KindField::second);
  return found != kKindFields.end() ? found->first : Type::Kind::unknown;
}

bool is_container(Type::Kind kind) { return kind == Type::Kind::sequence || kind == Type::Kind::optional; }

Shape read_shape(std::string_view message, Model& model) {
  Shape shape;
  for (const Field& entry : Fields(message)) {
    if (entry.number != field::shape::dim) continue;
    if (shape.size() == kMaxRank)
      fail_input("a declared shape has a rank over the limit of {}\nExport the model again.", kMaxRank);
    Dim& dim = shape.emplace_back();
    for (const Field& field : Fields(entry.bytes())) {
      if (field.number == field::dim::value) dim = field.integer();
      if (field.number == field::dim::param) dim = model.named_dim(field.bytes());
    }
  }
  return shape;
}

// The kind that comes last counts, with all its occurrences since another.
Type::Kind chosen_kind(std::string_view message, std::string& contents) {
  Type::Kind kind = Type::Kind::unknown;
  for (const Field& choice : Fields(message)) {
    if (kind_in(choice.number) == Type::Kind::unknown) continue;
    if (std::exchange(kind, kind_in(choice.number)) != kind_in(choice.number)) contents.clear();
    contents += choice.bytes();
  }
  return kind;
}

Type read_type(std::string_view message, Model& model, size_t depth) {
  if (depth > kMaxNesting) fail_input("a type is nested more than {} deep\nExport the model again.", kMaxNesting);
  std::string contents;
  Type type{chosen_kind(message, contents)};
  if (type.kind == Type::Kind::opaque) return type;
  const std::uint32_t element_field = is_container(type.kind) ? 1 : type.kind == Type::Kind::map ? 2 : 0;
  std::string scratch;
  for (const Field& field : Fields(contents)) {
    if (field.number == element_field) {
      if (!type.element)
        type.element =
            std::make_shared<const Type>(read_type(find_message(contents, field.number, scratch), model, depth + 1));
    } else if (field.number == field::tensor_type::elem_type) {
      type.dtype = dtype_from_code(field.integer());
    } else if (field.number == field::tensor_type::shape && !is_container(type.kind) && !type.shape) {
      type.shape = read_shape(find_message(contents, field.number, scratch), model);
    }
  }
  return type;
}

// The functions below take the message as it was read, if it was, and carry over the fields that a Type lacks.

void copy_fields_above(WireWriter& writer, std::string_view original, std::uint32_t last_interpreted) {
  for (const Field& field : Fields(original)) {
    if (field.number > last_interpreted) writer.encoded(field.encoded);
  }
}

void write_shape(WireWriter& writer, const Shape& shape, std::string_view original) {
  std::vector<std::string_view> original_dims;
  for (const Field& field : Fields(original)) {
    if (field.number == field::shape::dim) original_dims.push_back(field.bytes());
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    writer.message(field::shape::dim, [&] {
      if (const auto size = shape[axis].constant()) writer.integer(field::dim::value, *size);
      if (const Symbol* symbol = shape[axis].symbol()) writer.optional_bytes(field::dim::param, symbol->name);
      if (original_dims.size() == shape.size()) copy_fields_above(writer, original_dims[axis], field::dim::param);
    });
  }
  copy_fields_above(writer, original, field::shape::dim);
}

void write_type(WireWriter& writer, const Type& type, std::string_view original) {
  if (type.kind == Type::Kind::unknown || type.kind == Type::Kind::opaque || !type.is_complete()) {
    return writer.encoded(original);
  }
  const std::uint32_t number = std::ranges::find(kKindFields, type.kind, &KindField::first)->second;
  std::string inner;
  if (chosen_kind(original, inner) != type.kind) inner.clear();
  std::string scratch;
  writer.message(number, [&] {
    const std::uint32_t last = is_container(type.kind) ? 1 : 2;
    if (!is_container(type.kind)) writer.integer(field::tensor_type::elem_type, static_cast<std::int64_t>(type.dtype));
    if (type.element)
      writer.message(last, [&] { write_type(writer, *type.element, find_message(inner, last, scratch)); });
    if (type.shape) writer.message(last, [&] { write_shape(writer, *type.shape, find_message(inner, last, scratch)); });
    copy_fields_above(writer, inner, last);
  });
  for (const Field& field : Fields(original)) {
    if (kind_in(field.number) == Type::Kind::unknown) writer.encoded(field.encoded);
  }
}

}  // namespace

Type read_type(std::string_view message, Model& model) { return read_type(message, model, 0); }

std::pair<std::string_view, Declaration> read_value_info(std::string_view message, Model& model) {
  std::string_view name;
  Declaration declared;
  for (const Field& field : Fields(message)) {
    switch (field.number) {
      case field::value_info::name: name = field.bytes(); break;
      case field::value_info::type: declared.encoded_type += field.bytes(); break;
      default: declared.extra += field.encoded;
    }
  }
  declared.type = read_type(declared.encoded_type, model);
  return {name, std::move(declared)};
}

void write_value_info(WireWriter& writer, std::string_view name, const Declaration& declared) {
  writer.bytes(field::value_info::name, name);
  if (declared.type.is_complete() || !declared.encoded_type.empty()) {
    writer.message(field::value_info::type, [&] { write_type(writer, declared.type, declared.encoded_type); });
  }
  writer.encoded(declared.extra);
}

}  // namespace onnxsmith
