#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "base/file_stamp.h"
#include "base/temporary_file.h"
#include "format/encode.h"

namespace onnxsmith {

enum class Storage { binary, binary_with_data_file, text };

// OUT.data for OUT.
std::filesystem::path data_path_of(const std::filesystem::path& model_path);

// A model that is written, under hidden names, beside the place where it will go. Until publish(), no existing file
// has changed, and destroying this leaves nothing behind.
class StagedModel {
 public:
  // A binary model that is too large for one file gets a data file whatever `storage` says. Nothing is written yet.
  StagedModel(Model& model, std::filesystem::path destination, Storage storage);

  std::uint64_t size() const;

  bool has_data_file() const { return !encoded_.external.empty(); }
  bool dropped_notes() const { return dropped_notes_; }

  // With `durable`, the files survive a power cut before they replace anything.
  void write(bool durable = false, const std::function<void(double)>& progress = {});
  // A binary model, for a runtime: the one that was written, or what the written text parses to.
  const std::filesystem::path& runnable_path() const { return (stand_in_ ? stand_in_ : file_)->path(); }

  // Wherever the process dies, the destination holds the old model with its data, or the new one with its data.
  // Throws an output error if the destination is no longer the `expected` one: it is then another run's result.
  void publish(const FileStamp& expected);

 private:
  void replace_pair();

  Model& model_;
  std::filesystem::path destination_;
  EncodedModel encoded_;
  std::optional<std::string> text_;
  bool dropped_notes_ = false;
  bool durable_ = false;
  std::optional<TemporaryFile> file_;
  std::optional<TemporaryFile> data_;
  // With a data file, the same model but pointing to the data under its hidden name. For text, its binary form.
  std::optional<TemporaryFile> stand_in_;
};

}  // namespace onnxsmith
