#include "format/data_locations.h"

#include <array>

#include "base/text.h"
#include "format/fields.h"
#include "format/sniff.h"
#include "format/wire_reader.h"
#include "ir/limits.h"
#include "platform/mapped_file.h"

namespace onnxsmith {
namespace {

enum class Message { model, training, function, graph, node, attribute, sparse, tensor, entry };

struct Nesting {
  Message outer;
  std::uint32_t number;
  Message inner;
};

// Every way from a model to a tensor's external_data.
constexpr std::array kNestings{
    Nesting{Message::model, field::model::graph, Message::graph},
    Nesting{Message::model, field::model::functions, Message::function},
    Nesting{Message::model, field::model::training_info, Message::training},
    Nesting{Message::training, field::training::initialization, Message::graph},
    Nesting{Message::training, field::training::algorithm, Message::graph},
    Nesting{Message::function, field::function::node, Message::node},
    Nesting{Message::function, field::function::attribute_proto, Message::attribute},
    Nesting{Message::graph, field::graph::node, Message::node},
    Nesting{Message::graph, field::graph::initializer, Message::tensor},
    Nesting{Message::graph, field::graph::sparse_initializer, Message::sparse},
    Nesting{Message::node, field::node::attribute, Message::attribute},
    Nesting{Message::attribute, field::attribute::t, Message::tensor},
    Nesting{Message::attribute, field::attribute::tensors, Message::tensor},
    Nesting{Message::attribute, field::attribute::g, Message::graph},
    Nesting{Message::attribute, field::attribute::graphs, Message::graph},
    Nesting{Message::attribute, field::attribute::sparse_tensor, Message::sparse},
    Nesting{Message::attribute, field::attribute::sparse_tensors, Message::sparse},
    Nesting{Message::sparse, field::sparse::values, Message::tensor},
    Nesting{Message::sparse, field::sparse::indices, Message::tensor},
    Nesting{Message::tensor, field::tensor::external_data, Message::entry},
};

class LocationFinder {
 public:
  explicit LocationFinder(const MappedFile& file) : file_(file) {}

  void walk(std::string_view bytes, Message message, size_t depth) {
    if (message == Message::entry) {
      if (find_bytes(bytes, field::entry::key) == "location") locations.emplace(find_bytes(bytes, field::entry::value));
      return;
    }
    has_graph = has_graph || message == Message::graph;
    // A subgraph lies three messages below its graph.
    if (depth > 4 * kMaxNesting) return;
    for (const Field& field : Fields(bytes)) {
      if (message == Message::tensor && field.number == field::tensor::raw_data)
        file_.touch(field.encoded.substr(0, 1));
      for (const Nesting& nesting : kNestings) {
        if (nesting.outer == message && nesting.number == field.number) walk(field.bytes(), nesting.inner, depth + 1);
      }
    }
  }

  std::set<std::string> locations;
  bool has_graph = false;

 private:
  const MappedFile& file_;
};

// ONNX's text syntax, protobuf's and JSON all put the location in the first quotes after its key.
std::set<std::string> locations_in_text(std::string_view text) {
  constexpr std::string_view kKey = "\"location\"";
  constexpr std::string_view kJsonValue = "value";
  std::set<std::string> locations;
  const auto take_quoted = [&] {
    text.remove_prefix(std::min(text.find('"'), text.size() - 1) + 1);
    const std::string_view quoted = text.substr(0, text.find('"'));
    text.remove_prefix(std::min(quoted.size() + 1, text.size()));
    return quoted;
  };
  for (size_t key = text.find(kKey); key != std::string_view::npos; key = text.find(kKey)) {
    text.remove_prefix(key + kKey.size());
    const std::string_view first = take_quoted();
    locations.emplace(first == kJsonValue ? take_quoted() : first);
  }
  return locations;
}

// As a model in JSON or in protobuf's text format does.
bool starts_with_ir_version(std::string_view text) {
  text.remove_prefix(std::min(text.substr(0, 64).find_first_not_of("{\" \t\r\n"), text.size()));
  return text.starts_with("ir_version") || text.starts_with("irVersion");
}

// Other text, such as a large table, is not searched.
bool is_named_like_text_model(const std::filesystem::path& path) {
  const std::string name = lower_case(path.filename().string());
  for (const std::string_view part :
       {".onnxtxt", ".onnxtext", ".onnxjson", ".textproto", ".prototxt", ".pbtxt", ".txtpb"}) {
    if (name.find(part) != std::string::npos && !name.ends_with(".data")) return true;
  }
  return false;
}

}  // namespace

bool is_named_like_model(const std::filesystem::path& path) {
  const std::string name = lower_case(path.filename().string());
  return (name.find(".onnx") != std::string::npos && !name.ends_with("data")) || name.ends_with(".pb");
}

std::optional<std::set<std::string>> data_locations_in(const std::filesystem::path& path) {
  const MappedFile file(path);
  LocationFinder finder(file);
  try {
    // Most writers put the fields in order, and so the IR version first.
    if (file.bytes().starts_with('\x08') || is_named_like_model(path)) finder.walk(file.bytes(), Message::model, 0);
  } catch (const WireError&) {
    finder.has_graph = !finder.locations.empty();
  }
  if (finder.has_graph) return std::move(finder.locations);
  if (is_named_like_text_model(path) || starts_with_ir_version(file.bytes()) || starts_as_onnx_text(file.bytes()))
    return locations_in_text(file.bytes());
  return std::nullopt;
}

}  // namespace onnxsmith
