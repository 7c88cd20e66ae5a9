#include "pipeline/destination.h"

#include "base/fail.h"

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

bool is_text_name(const fs::path& path) {
  const std::string extension = lower_case(path.extension().string());
  return extension == ".onnxtxt" || extension == ".onnxtext";
}

}  // namespace

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  return fs::equivalent(a, b, ignored);
}

fs::path default_output(const fs::path& input) {
  const bool has_model_extension = lower_case(input.extension().string()) == ".onnx" || is_text_name(input);
  return (has_model_extension ? fs::path(input).replace_extension() : input).string() + ".opt.onnx";
}

fs::path choose_destination(const fs::path& input, const OptimizeOptions& options) {
  const fs::path destination = !options.output.empty() ? options.output
                               : options.in_place      ? input
                                                       : default_output(input);
  if (options.dry_run) return destination;
  if (is_same_file(input, destination) && !options.in_place) {
    fail_usage("the output {} is the input\nAdd --in-place to overwrite it, or choose another name.",
               quote(destination.string()));
  }
  std::error_code ignored;
  if (!fs::is_directory(folder_of(destination), ignored)) {
    fail_output("the output folder {} does not exist\nCreate it, or choose another with -o.",
                quote(folder_of(destination).string()));
  }
  require_replaceable(destination);
  return destination;
}

Storage choose_storage(const fs::path& destination, bool wants_data_file) {
  if (is_text_name(destination)) return Storage::text;
  return wants_data_file ? Storage::binary_with_data_file : Storage::binary;
}

void protect_input(const fs::path& input, std::span<const fs::path> input_data, const fs::path& destination,
                   bool has_data_file) {
  std::vector<fs::path> written{destination};
  if (has_data_file) {
    require_replaceable(written.emplace_back(data_path_of(destination)));
    if (is_same_file(input, written.back()))
      fail_usage("the output's data file would replace the input\nChoose another output name.");
  }
  if (is_same_file(input, destination)) return;
  for (const fs::path& path : written) {
    for (const fs::path& needed : input_data) {
      if (!is_same_file(path, needed)) continue;
      fail_usage("writing {} would destroy the weights of the input, which are kept there\nChoose another output name.",
                 quote(path.string()));
    }
  }
}

}  // namespace onnxsmith
