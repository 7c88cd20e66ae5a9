#include "cli/hub_folder.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "driver/neighbours.h"
#include "platform/folder.h"
#include "platform/mapped_file.h"

namespace onnxsmith::cli {
namespace {

bool matches_any(std::string_view name, std::initializer_list<std::string_view> patterns) {
  return std::ranges::any_of(patterns,
                             [lower = lower_case(name)](std::string_view each) { return matches_glob(each, lower); });
}

// By the suffixes of transformers.js and sentence-transformers.
bool is_variant(const std::filesystem::path& model) {
  return matches_any(model.stem().string(),
                     {"*_fp16", "*_quantized", "*_int8", "*_uint8", "*_q8", "*_q4", "*_q4f16", "*_q2", "*_q2f16",
                      "*_bnb4", "*_o1", "*_o2", "*_o3", "*_o4", "*_qint8*", "*_quint8*"});
}

std::vector<std::filesystem::path> sources_in(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> models = entries_in(folder).value_or(std::vector<std::filesystem::path>());
  std::erase_if(models, [](const std::filesystem::path& path) {
    const std::string name = path.filename().string();
    return !matches_any(name, {"*.onnx"}) || matches_any(name, {".*", "*.opt.onnx"}) || is_variant(path);
  });
  return models;
}

// Weights in a subfolder may be those of a further module, or voices, which a client needs beside the model.
bool is_left_behind(const std::filesystem::path& relative) {
  if (matches_any(relative.filename().string(), {".*", "*.onnx", "*.onnx_data*", "*.onnx.data"})) return true;
  return matches_any(relative.generic_string(), {"openvino", "coreml", "quantize_config.json"}) ||
         (!relative.has_parent_path() &&
          matches_any(relative.string(),
                      {"*.safetensors", "pytorch_model*.bin", "training_args.bin", "*.index.json", "*.pt", "*.pth",
                       "*.ckpt", "*.h5", "*.msgpack", "*.ot", "*.gguf", "*.tflite"}));
}

}  // namespace

HubFolder::HubFolder(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (!fs::is_directory(path, error)) {
    models = {path};
    return;
  }
  root = path;
  models = sources_in(root / "onnx");
  if (models.empty()) models = sources_in(root);
  if (models.empty())
    fail_input(
        "neither {} nor its onnx folder holds an unquantized .onnx file\nExport or download one, such as "
        "onnx/model.onnx.",
        quote(root.string()));
  std::set<fs::path> data;
  for (const fs::path& model : models)
    std::ranges::transform(data_files_of(model), std::inserter(data, data.end()), entry_of);
  for (fs::recursive_directory_iterator entry(root, fs::directory_options::follow_directory_symlink, error), end;
       !error && entry != end; entry.increment(error)) {
    const fs::path relative = path_within(root, entry->path());
    std::error_code ignored;
    if (is_left_behind(relative)) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory(ignored) && !data.contains(entry_of(entry->path()))) {
      other_files.push_back(relative);
    }
  }
  if (error) fail_input("cannot list the folder {}: {}\nCheck its permissions.", quote(root.string()), error.message());
  std::ranges::sort(other_files);
}

std::optional<std::string> config_with(const std::filesystem::path& config, const ClientHints& hints) {
  using Document = nlohmann::ordered_json;
  constexpr const char* kSection = "transformers.js_config";
  std::error_code ignored;
  const Document before = std::filesystem::exists(config, ignored)
                              ? Document::parse(MappedFile(config.string()).bytes(), nullptr, false)
                              : Document::object();
  Document added = Document::object();
  for (const std::string& name : hints.with_data_file) added["use_external_data_format"][name] = 1;
  for (const std::string& name : hints.with_half_inputs) added["kv_cache_dtype"][name] = "float16";
  if (!before.is_object()) {
    if (added.empty()) return std::nullopt;
    fail_input(
        "{} is no JSON object, so transformers.js cannot be told about the files\nNothing was written. Correct it.",
        quote(config.string()));
  }
  if (added.empty() && !before.contains(kSection)) return std::nullopt;
  Document after = before;
  Document& section = after[kSection];
  if (!section.is_object()) section = Document::object();
  section.erase("use_external_data_format");
  section.erase("kv_cache_dtype");
  section.update(added);
  return after == before ? std::nullopt : std::optional(after.dump(2) + "\n");
}

}  // namespace onnxsmith::cli
