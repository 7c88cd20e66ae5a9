#include "platform/staged_folder.h"

#include "base/fail.h"
#include "base/text.h"
#include "platform/file_calls.h"
#include "platform/folder.h"

namespace onnxsmith {

namespace fs = std::filesystem;

StagedFolder::StagedFolder(const fs::path& destination) {
  std::error_code error;
  destination_ = real_path(destination, error);
  if (error) destination_ = entry_of(destination.has_filename() ? destination : destination.parent_path());
  if (fs::exists(destination_, error) && !(fs::is_directory(destination_, error) && fs::is_empty(destination_, error)))
    fail_output("the output {} exists, and is no empty folder\nRemove it, or choose another with -o.",
                quote(destination.string()));
  for (unsigned number = 0; path_.empty() || fs::exists(path_, error); ++number)
    path_ = destination_.parent_path() / fmt::format(".onnxsmith-{}-{}.folder", native::process_id(), number);
  make_folder(path_);
}

StagedFolder::~StagedFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void StagedFolder::require(const std::error_code& error) const {
  if (error)
    fail_output("cannot write the folder {}: {}\nChoose another with -o.", quote(destination_.string()),
                error.message());
}

void StagedFolder::make_folder(const fs::path& folder) {
  const UninterruptedSection section;
  std::error_code error;
  if (fs::create_directory(folder, error)) removals_.emplace_back(folder.string());
  require(error);
}

fs::path StagedFolder::place_for(const fs::path& relative) {
  fs::path place = path_;
  for (const fs::path& part : relative.parent_path()) make_folder(place /= part);
  place /= relative.filename();
  removals_.emplace_back(place.string());
  return place;
}

void StagedFolder::publish() {
  const UninterruptedSection section;
  std::error_code error;
  fs::rename(path_, destination_, error);
  // Windows does not replace even an empty folder.
  if (error && native::remove_empty_folder(destination_.string().c_str())) fs::rename(path_, destination_, error);
  // Nor does it remove one that a program works in.
  if (std::error_code ignored;
      error && fs::is_directory(destination_, ignored) && fs::is_empty(destination_, ignored)) {
    for (const fs::path& entry : entries_in(path_).value_or(std::vector<fs::path>())) {
      fs::rename(entry, destination_ / entry.filename(), error);
      require(error);
    }
  }
  require(error);
  removals_.clear();
  sync_folder(destination_.parent_path());
}

}  // namespace onnxsmith
