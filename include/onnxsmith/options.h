#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Each option is named as its flag is. Later releases add members, so set them by name, never by position.
namespace onnxsmith {

// The values from `low` up to but not including `high`.
struct SampleRange {
  double low = 0;
  double high = 1;
};

struct VerifyOptions {
  // The largest difference allowed, as a share of an output's largest magnitude.
  // By default 1e-3, or 1e-2 for a model with 16-bit floats.
  std::optional<double> tolerance;
  std::uint64_t seed = 0;
  // Both by input name.
  std::map<std::string, std::vector<std::int64_t>> sample_shapes;
  std::map<std::string, SampleRange> sample_ranges;
  // .npz files, .npy files and ONNX test_data_set folders.
  std::vector<std::filesystem::path> sample_inputs;
  // An ONNX Runtime shared library to use in place of the one that onnxsmith was built with.
  std::filesystem::path runtime_library;
};

// Called on the calling thread, with a short name for the stage and the share of it that is done.
using ProgressCallback = std::function<void(std::string_view stage, double done)>;

struct OptimizeOptions {
  // By default NAME.opt.onnx beside the input, or the input itself with `in_place`.
  std::filesystem::path output;
  bool in_place = false;
  bool dry_run = false;
  bool external_data = false;

  bool freeze_initializers = false;
  // Names from rules().
  std::vector<std::string> enable;
  std::vector<std::string> disable;
  std::vector<std::string> only;

  bool verify = true;
  bool require_verified = false;
  VerifyOptions verification;

  ProgressCallback progress;
};

}  // namespace onnxsmith
