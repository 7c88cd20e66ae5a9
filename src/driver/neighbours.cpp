#include "driver/neighbours.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "format/data_locations.h"
#include "onnxsmith/error.h"
#include "platform/folder.h"
#include "platform/temporary_file.h"

namespace onnxsmith {
namespace {

namespace fs = std::filesystem;

fs::path resolved_folder(const fs::path& folder) { return entry_of(folder / "any").parent_path(); }

}  // namespace

void Neighbours::read(const fs::path& entry) {
  const FileStamp stamp = FileStamp::of(entry);
  if (std::exchange(stamps_[entry.string()], stamp) == stamp) return;
  std::error_code ignored;
  if (!fs::is_regular_file(entry, ignored)) return;
  std::optional<std::set<std::string>> locations;
  try {
    locations = data_locations_in(entry);
  } catch (const Error&) {
    if (is_named_like_model(entry)) unreadable_[entry.parent_path()].insert(entry);
  }
  if (!locations) return;
  models_.insert(entry);
  // A model that is a link is read with the data beside the link, or with that beside the file itself.
  for (const fs::path& model : entries_along(entry)) {
    for (const std::string& location : *locations) {
      for (const fs::path& data : entries_along(model.parent_path() / location)) readers_[data].insert(entry);
    }
  }
}

void Neighbours::survey(const fs::path& folder) {
  const std::scoped_lock lock(mutex_);
  for (const fs::path& input : std::exchange(unread_inputs_, {})) read(entry_of(input));
  const fs::path resolved = resolved_folder(folder);
  // A location may lead into a subfolder. Only the likely names are read up there, since that folder may be huge.
  constexpr int kLevelsAbove = 3;
  fs::path above = resolved;
  for (int level = 0; level < kLevelsAbove; ++level) {
    above = above.parent_path();
    if (!searched_above_.insert(above).second) continue;
    for (const fs::path& entry : entries_in(above).value_or(std::vector<fs::path>())) {
      if (is_named_like_model(entry)) read(entry);
    }
  }
  const std::optional<std::vector<fs::path>> entries = entries_in(resolved);
  if (!entries) {
    unreadable_[resolved].insert(resolved);
    return;
  }
  for (const fs::path& entry : *entries) {
    if (!is_temporary_name(entry)) read(entry);
  }
}

std::optional<fs::path> Neighbours::reader_of(const fs::path& path, const fs::path& replaced) {
  const std::scoped_lock lock(mutex_);
  const fs::path entry = entry_of(path);
  const fs::path replaced_entry = entry_of(replaced);
  std::set<fs::path> readers = readers_[entry];
  std::error_code ignored;
  if (fs::exists(entry, ignored)) readers.merge(std::set(unreadable_[entry.parent_path()]));
  for (const fs::path& reader : readers) {
    // A link to the replaced model will lead to the new one.
    if (std::ranges::count(entries_along(reader), replaced_entry) == 0) return reader;
  }
  return std::nullopt;
}

bool Neighbours::is_model(const fs::path& path) {
  const std::scoped_lock lock(mutex_);
  read(entry_of(path));
  return models_.contains(entry_of(path));
}

std::vector<fs::path> Neighbours::take_leftovers(const fs::path& folder) {
  {
    const std::scoped_lock lock(mutex_);
    if (!searched_for_leftovers_.insert(resolved_folder(folder)).second) return {};
  }
  std::vector<fs::path> files = abandoned_files(folder);
  if (!files.empty()) survey(folder);
  std::erase_if(files, [&](const fs::path& file) { return reader_of(file, file).has_value(); });
  return files;
}

std::vector<fs::path> data_files_of(const fs::path& path) {
  std::vector<fs::path> files;
  try {
    for (const std::string& location : data_locations_in(path).value_or(std::set<std::string>()))
      files.push_back(path.parent_path() / location);
  } catch (const Error&) {
    return {};
  }
  return files;
}

}  // namespace onnxsmith
