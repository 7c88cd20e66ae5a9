#include "format/sharding.h"

#include <functional>
#include <optional>

#include "base/text.h"
#include "format/fields.h"
#include "format/wire_reader.h"
#include "format/wire_writer.h"

namespace onnxsmith {
namespace {

using Respelling = std::function<std::optional<std::string>(std::string_view)>;

// A specification for which `respell` gives nothing is dropped.
void write_configuration(WireWriter& out, std::string_view configuration, const Respelling& respell) {
  for (const Field& field : Fields(configuration)) {
    if (field.number != field::device_configuration::sharding_spec) {
      out.encoded(field.encoded);
    } else if (const auto name = respell(find_bytes(field.bytes(), field::sharding_spec::tensor_name))) {
      out.message(field.number, [&] {
        out.bytes(field::sharding_spec::tensor_name, *name);
        out.encoded(without_fields(field.bytes(), {field::sharding_spec::tensor_name}));
      });
    }
  }
}

std::string respelled(std::string_view extra, const Respelling& respell) {
  WireWriter out;
  for (const Field& field : Fields(extra)) {
    if (field.number == field::node::device_configurations) {
      out.message(field.number, [&] { write_configuration(out, field.bytes(), respell); });
    } else {
      out.encoded(field.encoded);
    }
  }
  return out.to_string();
}

}  // namespace

// "i2" is the third input and "o0" the first output. A name that is neither stays, after a "=".
void note_sharding(std::string_view message, Node& node) {
  node.is_sharded = !find_bytes(node.extra, field::node::device_configurations).empty();
  if (!node.is_sharded) return;
  node.extra = respelled(node.extra, [&](std::string_view name) {
    size_t inputs = 0;
    size_t outputs = 0;
    for (const Field& field : Fields(message)) {
      if (field.number != field::node::input && field.number != field::node::output) continue;
      const bool is_input = field.number == field::node::input;
      const size_t slot = is_input ? inputs++ : outputs++;
      if (field.bytes() == name) return (is_input ? "i" : "o") + std::to_string(slot);
    }
    return "=" + std::string(name);
  });
}

std::string with_sharded_names(const Node& node) {
  return respelled(node.extra, [&](std::string_view place) -> std::optional<std::string> {
    if (place.starts_with('=')) return std::string(place.substr(1));
    const size_t slot = parse_integer(place.substr(1)).value_or(-1);
    const Value* value = place.starts_with('i') ? node.optional_input(slot) : node.optional_output(slot);
    return value != nullptr ? std::optional(value->name()) : std::nullopt;
  });
}

}  // namespace onnxsmith
