#include "format/read.h"

#include "base/fail.h"
#include "format/fields.h"
#include "format/graph_reader.h"
#include "format/text_parser.h"
#include "format/wire_reader.h"

namespace onnxsmith {
namespace {

[[noreturn]] void refuse_malformed(const WireError& error, std::string_view bytes) {
  if (bytes.front() != '\x08' && error.at - bytes.data() < 16) {
    fail_input("this is not an ONNX model, nor any format that onnxsmith knows\nCheck that it is the right file.");
  }
  if (error.overrun_end == bytes.data() + bytes.size()) {
    fail_input("the file is truncated: it ends inside a field, after {}\nThe download or copy was cut off; repeat it.",
               counted(bytes.size(), "byte"));
  }
  fail_input("the file is damaged, or is not an ONNX model: {} at byte {}\nDownload or export it again.", error.what(),
             with_commas(error.at - bytes.data()));
}

void decode(std::string_view bytes, const TensorReader& tensors, LoadedModel& loaded) {
  Model& model = *loaded.model;
  GraphReader reader(model, tensors, loaded.notes);
  std::vector<std::string_view> graph;
  std::vector<std::string_view> functions;
  std::vector<std::string_view> training_info;
  for (const Field& field : Fields(bytes)) {
    switch (field.number) {
      case field::model::ir_version: model.ir_version = field.integer(); break;
      case field::model::graph: graph.push_back(field.bytes()); break;
      case field::model::opset_import: reader.read_opset_import(field.bytes(), model.graph()); break;
      case field::model::functions: functions.push_back(field.bytes()); break;
      case field::model::training_info: training_info.push_back(field.bytes()); [[fallthrough]];
      default: model.extra += field.encoded;
    }
  }
  if (graph.empty()) {
    fail_input(
        "the file has no graph: it is truncated, or is another kind of protobuf file\nDownload or export it again.");
  }
  if (model.graph().opsets.empty()) {
    fail_input(
        "the model has no opset import: it is truncated, or too old (from before ONNX 1.0)\n"
        "Download it again, or export it with a current exporter.");
  }
  if (model.ir_version < 1) fail_input("the model has no IR version\nSet ir_version, or export the model again.");
  reader.read_main_graph(graph, training_info);
  for (const std::string_view function : functions) reader.read_function(function);
  if (model.graph().visible_output_count() == 0) {
    fail_input("the graph has no outputs, so it computes nothing\nExport the model again, naming its outputs.");
  }
}

}  // namespace

LoadedModel read_model(const std::filesystem::path& path, Leniency leniency) {
  const auto file = std::make_shared<const MappedFile>(path);
  LoadedModel loaded{
      .model = std::make_unique<Model>(), .encoding = sniff_encoding(file->bytes()), .bytes = file->size()};
  const bool is_text = loaded.encoding == Encoding::text;
  const std::string parsed = is_text ? text_to_binary(file->bytes()) : "";
  const std::string_view bytes = is_text ? parsed : file->bytes();

  loaded.notes.is_lenient = leniency == Leniency::lenient;
  ExternalData external(path, &loaded.notes);
  try {
    decode(bytes, TensorReader(is_text ? nullptr : file, external), loaded);
  } catch (const WireError& error) {
    refuse_malformed(error, bytes);
  }
  for (const auto& data_file : external.files()) {
    loaded.data_files.emplace_back(data_file->path());
    loaded.bytes += data_file->size();
  }
  return loaded;
}

std::unique_ptr<Model> decode_model(std::string_view bytes) {
  LoadedModel loaded{.model = std::make_unique<Model>()};
  ExternalData none({});
  decode(bytes, TensorReader(nullptr, none), loaded);
  return std::move(loaded.model);
}

std::vector<Tensor> read_container_file(const std::filesystem::path& path, bool is_optional) {
  const auto file = std::make_shared<const MappedFile>(path);
  ExternalData external(path);
  std::vector<Tensor> tensors;
  try {
    const std::string_view inner = is_optional ? find_bytes(file->bytes(), field::container::sequence) : "";
    for (const Field& field : Fields(inner.empty() ? file->bytes() : inner)) {
      // A tensor has its dims there.
      if (field.number == field::container::name) field.bytes();
      if (field.number == field::container::tensor)
        tensors.push_back(TensorReader(file, external).read(field.bytes()).tensor);
    }
  } catch (const WireError& error) {
    fail_input("{} is not an ONNX {}: {}\nCheck that it is the right file.", quote(path.string()),
               is_optional ? "optional" : "sequence", error.what());
  }
  return tensors;
}

StoredTensor read_tensor_file(const std::filesystem::path& path) {
  const auto file = std::make_shared<const MappedFile>(path);
  ExternalData external(path);
  try {
    return TensorReader(file, external).read(file->bytes());
  } catch (const WireError& error) {
    fail_input("{} is not an ONNX tensor: {}\nCheck that it is the right file.", quote(path.string()), error.what());
  }
}

}  // namespace onnxsmith
