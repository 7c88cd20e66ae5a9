#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "format/encode.h"
#include "platform/temporary_file.h"

namespace onnxsmith {

enum class Storage { binary, binary_with_data_file, text };

// OUT.data for OUT. Where that is taken, the alternatives are OUT.1.data, OUT.2.data and so on.
std::filesystem::path data_path_of(const std::filesystem::path& model_path, size_t alternative = 0);

// For the files that are written. Without, they are made like any new file.
struct ModelAccess {
  std::optional<FileAccess> model;
  std::optional<FileAccess> data;
};

// A model that is written, under hidden names, beside the place where it will go. Until publish(), no existing file
// has changed, and destroying this leaves nothing behind.
class StagedModel {
 public:
  // A binary model that is too large for one file gets a data file whatever `storage` says. Nothing is written yet.
  // Without a destination it goes to the system's folder for temporary files, and can only be run.
  StagedModel(Model& model, std::filesystem::path destination, Storage storage);

  std::uint64_t size() const;
  bool has_data_file() const { return !encoded_.external.empty(); }
  bool dropped_notes() const { return dropped_notes_; }

  void write(const ModelAccess& access = {}, const std::function<void(double)>& progress = {});
  // A binary model, for a runtime: the one that was written, or what the written text parses to.
  const std::filesystem::path& runnable_path() const { return (stand_in_ ? stand_in_ : file_)->path(); }

  // Wherever the process dies or the power fails, a destination that held a model holds that one with its data, or
  // the new one with its data. `data_path` is beside the destination, and counts only if there is a data file.
  // Windows replaces no file that is mapped, so `let_go` must drop the model, and whatever else maps the old files.
  // Returns the size, and is the last call.
  std::uint64_t publish(const std::filesystem::path& data_path, const std::function<void()>& let_go);

 private:
  TemporaryFile& create(std::optional<TemporaryFile>& file, const std::optional<FileAccess>& access) const;
  void rename_all(const std::filesystem::path& data_path);
  void replace_pair(const std::filesystem::path& data_path);

  Model& model_;
  std::filesystem::path destination_;
  EncodedModel encoded_;
  std::optional<std::string> text_;
  bool dropped_notes_ = false;
  ModelAccess access_;
  std::optional<TemporaryFile> file_;
  std::optional<TemporaryFile> data_;
  // With a data file, the same model but pointing to the data under its hidden name. For text, its binary form.
  std::optional<TemporaryFile> stand_in_;
};

}  // namespace onnxsmith
