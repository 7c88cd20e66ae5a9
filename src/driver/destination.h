#pragma once

#include <filesystem>
#include <optional>

#include "driver/neighbours.h"
#include "format/staged_model.h"
#include "onnxsmith/report.h"
#include "platform/file_stamp.h"

namespace onnxsmith {

// NAME.opt.onnx beside NAME.onnx.
std::filesystem::path default_output(const std::filesystem::path& input);

// Where the output of one model goes, and whether it may.
class Destination {
 public:
  // Throws a usage error if it would replace the input unasked, or the data of any model, and an output error if it
  // cannot be written.
  Destination(const std::filesystem::path& input, const OptimizeOptions& options, Neighbours& neighbours,
              std::filesystem::path data_path = {});

  const std::filesystem::path& path() const { return path_; }
  Storage storage(bool input_has_data_file) const;
  // The mode and owner of what the model replaces.
  ModelAccess access_for(const StagedModel& staged) const;

  // Adds to the report what the user should know of the files around it.
  // Throws an output error if another process has written there meanwhile.
  void publish(StagedModel& staged, OptimizeReport& report, const std::function<void()>& let_go);

 private:
  void require_no_reader();
  std::filesystem::path choose_data_path(OptimizeReport& report);
  void mention_unread_data(std::vector<std::filesystem::path> old_data, OptimizeReport& report);

  const OptimizeOptions& options_;
  Neighbours& neighbours_;
  std::filesystem::path path_;
  std::filesystem::path data_path_;  // empty unless the caller has a free one
  FileStamp earlier_;
};

}  // namespace onnxsmith
