#include "format/external_data.h"

#include <algorithm>

#include "base/fail.h"
#include "format/fields.h"
#include "format/wire_reader.h"
#include "platform/folder.h"

namespace onnxsmith {
namespace {

namespace fs = std::filesystem;

bool lies_within(const fs::path& path, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, path).in1 == folder.end();
}

[[noreturn]] void refuse_escape(const std::string& location) {
  fail_input(
      "the external data location {} leads outside the model's folder\n"
      "A model may not read other files. Put the data beside the model, under a relative location.",
      quote(location));
}

std::uint64_t parse_position(std::string_view tensor_name, std::string_view key, std::string_view text) {
  const std::optional<std::int64_t> number = parse_integer(text);
  if (!number || *number < 0) {
    fail_input("the tensor {} has the external data {} {}, which is no valid size\nExport the model again.",
               quote(tensor_name), key, quote(text));
  }
  return *number;
}

}  // namespace

const std::shared_ptr<const MappedFile>& ExternalData::open(const std::string& location) {
  const fs::path relative = fs::path(location).lexically_normal();
  if (const auto known = files_.find(relative.string()); known != files_.end()) return known->second;
  if (relative.has_root_path() || *relative.begin() == ".." || location.find('\0') != std::string::npos) {
    refuse_escape(location);
  }

  std::error_code error;
  const fs::path given_folder = real_path(folder_of(model_path_), error);
  const fs::path linked_folder = real_path(model_path_, error).parent_path();
  fs::path path = real_path(given_folder / relative, error);
  if (error) path = real_path(linked_folder / relative, error);
  if (error) {
    fail_input("the external data file {} is missing: {}\nThe model keeps its weights there. Put it at {}.",
               quote(location), error.message(), quote((folder_of(model_path_) / relative).string()));
  }
  if (!lies_within(path, given_folder) && !lies_within(path, linked_folder)) refuse_escape(location);
  auto file = std::make_shared<const MappedFile>(path);
  return files_[relative.string()] = std::move(file);
}

FileRange ExternalData::locate(std::string_view tensor_name, const std::vector<std::string_view>& entries,
                               std::uint64_t size) {
  try {
    return find(tensor_name, entries, size);
  } catch (const Error& error) {
    if (notes_ == nullptr || !notes_->is_lenient) throw;
    if (!std::exchange(notes_->lacks_data, true)) notes_->refuse(error.what());
    return {nullptr, 0, size};
  }
}

FileRange ExternalData::find(std::string_view tensor_name, const std::vector<std::string_view>& entries,
                             std::uint64_t size) {
  std::string location;
  std::uint64_t offset = 0;
  std::uint64_t length = size;
  for (const std::string_view entry : entries) {
    const std::string_view key = find_bytes(entry, field::entry::key);
    const std::string_view value = find_bytes(entry, field::entry::value);
    if (key == "location") location = value;
    if (key == "offset") offset = parse_position(tensor_name, key, value);
    if (key == "length") length = parse_position(tensor_name, key, value);
  }
  if (location.empty()) {
    fail_input("the tensor {} is stored externally, but its location is missing\nExport the model again.",
               quote(tensor_name));
  }
  // onnx and ONNX Runtime take a length of 0 as absent.
  if (length != size && length != 0) {
    fail_input("the tensor {} needs {}, but its external data has a length of {}\nExport the model again.",
               quote(tensor_name), counted(size, "byte"), length);
  }
  const std::shared_ptr<const MappedFile>& file = open(location);
  if (file->size() < 200 && file->bytes().starts_with("version https://git-lfs")) {
    fail_input("the external data file {} is a Git LFS pointer\nRun `git lfs pull` to fetch the real file.",
               quote(location));
  }
  if (offset > file->size() || size > file->size() - offset) {
    fail_input(
        "the external data file {} is too short: it has {}, and the tensor {} ends at byte {}\n"
        "It is truncated, or belongs to another model. Download or export both files again.",
        quote(location), counted(file->size(), "byte"), quote(tensor_name), with_commas(offset + size));
  }
  return {file, offset, size};
}

std::vector<std::shared_ptr<const MappedFile>> ExternalData::files() const {
  std::vector<std::shared_ptr<const MappedFile>> result;
  result.reserve(files_.size());
  for (const auto& [location, file] : files_) result.push_back(file);
  return result;
}

}  // namespace onnxsmith
