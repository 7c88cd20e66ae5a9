#include "driver/destination.h"

#include "base/fail.h"
#include "platform/folder.h"

namespace onnxsmith {
namespace {

namespace fs = std::filesystem;

void require_replaceable(const fs::path& path) {
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  if (!fs::exists(status) || fs::is_regular_file(status)) return;
  if (fs::is_directory(status))
    fail_output("the output {} is a folder\nGive -o the name of a file.", quote(path.string()));
  fail_output("the output {} is not a regular file\nGive -o the name of a file, or use --dry-run.",
              quote(path.string()));
}

// Where the case of a name does not count, a model must still spell it rightly to load on other systems.
fs::path as_its_folder_spells_it(fs::path path) {
  return path.has_filename() ? path.replace_filename(entry_of(path).filename()) : path;
}

bool is_text_name(const fs::path& path) {
  const std::string extension = lower_case(path.extension().string());
  return extension == ".onnxtxt" || extension == ".onnxtext";
}

}  // namespace

fs::path default_output(const fs::path& input) {
  const bool has_model_extension = lower_case(input.extension().string()) == ".onnx" || is_text_name(input);
  return (has_model_extension ? fs::path(input).replace_extension() : input).string() + ".opt.onnx";
}

Destination::Destination(const fs::path& input, const OptimizeOptions& options, Neighbours& neighbours,
                         fs::path data_path)
    : options_(options), neighbours_(neighbours), path_(options.output), data_path_(std::move(data_path)) {
  if (path_.empty()) path_ = options.in_place ? input : default_output(input);
  path_ = as_its_folder_spells_it(path_);
  if (options.dry_run) return;
  if (is_same_file(input, path_) && !options.in_place) {
    fail_usage("the output {} is the input\nAdd --in-place to overwrite it, or choose another name.",
               quote(path_.string()));
  }
  std::error_code ignored;
  if (!fs::is_directory(folder_of(path_), ignored)) {
    fail_output("the output folder {} does not exist\nCreate it, or choose another with -o.",
                quote(folder_of(path_).string()));
  }
  require_replaceable(path_);
  earlier_ = FileStamp::of(path_);
  if (fs::exists(path_, ignored) && !neighbours.is_model(path_)) require_no_reader();
}

void Destination::require_no_reader() {
  neighbours_.survey(folder_of(path_));
  const std::optional<fs::path> reader = neighbours_.reader_of(path_, path_);
  if (!reader || !neighbours_.is_model(*reader)) return;
  fail_usage("writing {} would destroy the weights of {}, which are kept there\nChoose another output name.",
             quote(path_.string()), quote(reader->string()));
}

Storage Destination::storage(bool input_has_data_file) const {
  if (is_text_name(path_)) return Storage::text;
  const bool wants_data_file = options_.external_data || (input_has_data_file && !options_.single_file);
  return wants_data_file ? Storage::binary_with_data_file : Storage::binary;
}

ModelAccess Destination::access_for(const StagedModel& staged) const {
  ModelAccess access{FileAccess::of(path_), std::nullopt};
  if (!access.model) return {std::nullopt, FileAccess::of(data_path_of(path_))};
  // Weights that were private stay so, wherever they move.
  for (const fs::path& old_data : data_files_of(path_)) {
    const std::optional<FileAccess> found = FileAccess::of(old_data);
    if (!access.data) access.data = found;
    if (found) access.data->mode &= found->mode;
  }
  if (access.data && !staged.has_data_file()) access.model->mode &= access.data->mode | 0700;
  if (!access.data) access.data = access.model;
  return access;
}

fs::path Destination::choose_data_path(OptimizeReport& report) {
  if (!data_path_.empty()) return data_path_;
  neighbours_.survey(folder_of(path_));
  const auto obstacle_at = [&](const fs::path& path) -> std::string {
    std::error_code ignored;
    if (const std::optional<fs::path> reader = neighbours_.reader_of(path, path_)) {
      const fs::path shown = is_same_file(reader->parent_path(), folder_of(path)) ? reader->filename() : *reader;
      if (neighbours_.is_model(*reader)) return fmt::format("the model {} reads that", quote(shown.string()));
      return fmt::format("{} cannot be read, and may need that", quote(shown.string()));
    }
    if (neighbours_.is_model(path)) return "that is a model";
    return fs::exists(path, ignored) && !fs::is_regular_file(path, ignored) ? "that is no regular file" : "";
  };
  fs::path path = data_path_of(path_);
  const std::string obstacle = obstacle_at(path);
  if (obstacle.empty()) return path;

  for (size_t alternative = 1; !obstacle_at(path).empty(); ++alternative) path = data_path_of(path_, alternative);
  report.warnings.push_back(fmt::format("the weights went to {} in place of {}, since {}",
                                        quote(path.filename().string()), quote(data_path_of(path_).filename().string()),
                                        obstacle));
  return path;
}

void Destination::mention_unread_data(std::vector<fs::path> old_data, OptimizeReport& report) {
  if (!old_data.empty()) neighbours_.survey(folder_of(path_));
  std::erase_if(old_data, [&](const fs::path& path) {
    std::error_code ignored;
    return !fs::exists(path, ignored) || neighbours_.reader_of(path, path_);
  });
  if (old_data.empty()) return;
  report.suggestions.push_back(
      fmt::format("The model no longer reads {}{}; remove it if no other model does.", quote(old_data.front().string()),
                  old_data.size() > 1 ? " and " + counted(old_data.size() - 1, "more data file") : ""));
}

void Destination::publish(StagedModel& staged, OptimizeReport& report, const std::function<void()>& let_go) {
  const FolderLock lock(folder_of(path_));
  if (const FileStamp found = FileStamp::of(path_); found != earlier_ && found != FileStamp()) {
    fail_output(
        "another process wrote {} while this run was working\nThat file was left as it is. Run again to replace it, or "
        "choose another name with -o.",
        quote(path_.string()));
  }
  // Under the lock and at the last moment, since a model may have been copied while this one was verified.
  const fs::path data_path = staged.has_data_file() ? as_its_folder_spells_it(choose_data_path(report)) : fs::path();
  std::vector<fs::path> old_data = data_files_of(path_);
  std::erase_if(old_data,
                [&](const fs::path& path) { return staged.has_data_file() && entry_of(path) == entry_of(data_path); });
  report.after.bytes = staged.publish(data_path, let_go);
  report.written = true;

  mention_unread_data(std::move(old_data), report);
  const std::vector<fs::path> leftovers = neighbours_.take_leftovers(folder_of(path_));
  if (leftovers.empty()) return;
  report.warnings.push_back(fmt::format(
      "a run that was killed left {}{}, which no model reads and you may remove", quote(leftovers.front().string()),
      leftovers.size() > 1 ? " and " + counted(leftovers.size() - 1, "more such file") : ""));
}

}  // namespace onnxsmith
