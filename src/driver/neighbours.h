#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "platform/file_stamp.h"

namespace onnxsmith {

// The models whose data an output must not replace: those in its folder and the three above, and the inputs of the run.
//
// A file is read once, and again when it has changed. What a model read stays on record after it has been replaced, so
// that the names of a run's files do not depend on the order of its jobs. Safe to use from many threads.
class Neighbours {
 public:
  explicit Neighbours(std::vector<std::filesystem::path> inputs) : unread_inputs_(std::move(inputs)) {}

  // Takes note of the models in the folder as they are now. Call it before asking for readers there.
  void survey(const std::filesystem::path& folder);

  // A model, other than the one at `replaced`, that looks for data at `path`, whether a file is there or not.
  // For a file that exists, it may also be a model or a folder that cannot be read, and so may need it.
  std::optional<std::filesystem::path> reader_of(const std::filesystem::path& path,
                                                 const std::filesystem::path& replaced);
  bool is_model(const std::filesystem::path& path);

  // The hidden files that killed runs have left in the folder, and that no model reads. Only the first call for a
  // folder gives any.
  std::vector<std::filesystem::path> take_leftovers(const std::filesystem::path& folder);

 private:
  void read(const std::filesystem::path& entry);

  std::mutex mutex_;
  std::vector<std::filesystem::path> unread_inputs_;
  // All paths here are as entry_of() gives them.
  std::map<std::string, FileStamp> stamps_;
  std::set<std::filesystem::path> models_;
  std::map<std::filesystem::path, std::set<std::filesystem::path>> readers_;     // by data file
  std::map<std::filesystem::path, std::set<std::filesystem::path>> unreadable_;  // by folder
  std::set<std::filesystem::path> searched_above_;
  std::set<std::filesystem::path> searched_for_leftovers_;
};

// Where the model at `path` looks for its data; nothing if it is no model or cannot be read.
std::vector<std::filesystem::path> data_files_of(const std::filesystem::path& path);

}  // namespace onnxsmith
