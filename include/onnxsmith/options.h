#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <span>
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

// What decides whether an output agrees. docs/verification.md defines each, and its tolerance.
enum class Measure { max_error, channel_error, cosine, kl, top1, snr, function, spectrum };

// One output on one sample.
struct OutputPair {
  std::string_view name;
  std::span<const std::int64_t> shape;
  std::span<const double> expected;
  std::span<const double> actual;
};

// Gives an error, which is held to the output's tolerance. Called on the calling thread.
using MeasureFunction = std::function<double(const OutputPair&)>;

struct VerifyOptions {
  // The largest difference allowed, as a share of an output's largest magnitude.
  // By default 1e-3, or 1e-2 for a model with 16-bit floats.
  std::optional<double> tolerance;
  std::uint64_t seed = 0;
  // Both by input name.
  std::map<std::string, std::vector<std::int64_t>> sample_shapes;
  std::map<std::string, SampleRange> sample_ranges;
  // .npz, .npy and .pb files, JPEG and PNG images, WAV files, and folders of them.
  std::vector<std::filesystem::path> sample_inputs;
  // By default that of the user's onnxruntime package, or else the bundled one.
  std::filesystem::path runtime_library;
  // A promise that an input holds nothing but these numbers. Samples keep it, and rewrites may rely on it.
  std::map<std::string, std::vector<double>> assume_values;
  // An execution provider of that library, such as "cuda". By default the CPU's.
  std::string provider;
  // Both by output name. The measure under the empty name is for all other outputs.
  std::map<std::string, Measure> measure;
  std::map<std::string, double> output_tolerances;
  // For the outputs whose measure is `function`.
  MeasureFunction measure_function;
  // How the pixels of images become floats: "unit", "signed", "imagenet", "clip", "raw", or "MEAN:DEVIATION".
  std::string image_norm;
  // Libraries with the kernels of custom operators.
  std::vector<std::filesystem::path> custom_ops;
  // What runs the models: "onnxruntime", which is the default, or "openvino".
  std::string engine;
};

// Called on the calling thread, with a short name for the stage and the share of it that is done.
using ProgressCallback = std::function<void(std::string_view stage, double done)>;

enum class Precision { fp16, bf16, fp32 };

enum class Minimize { size, memory, latency };

enum class Quantization { int8, int4 };

struct OptimizeOptions {
  // By default NAME.opt.onnx beside the input, or the input itself with `in_place`.
  std::filesystem::path output;
  bool in_place = false;
  bool dry_run = false;
  bool external_data = false;

  bool freeze_initializers = false;
  // Raises or lowers the default domain's opset to this version.
  std::optional<std::int64_t> opset;
  // Make dynamic dims constant: by the dim's name, and by the input's name.
  std::map<std::string, std::int64_t> dims;
  std::map<std::string, std::vector<std::int64_t>> input_shapes;
  // The bytes by which folding a node may grow the file. With it, DequantizeLinear is folded too.
  std::optional<std::uint64_t> fold_limit;
  // Names from rules().
  std::vector<std::string> enable;
  std::vector<std::string> disable;
  std::vector<std::string> only;

  std::optional<Precision> precision;
  bool convert_io = false;
  // Stores weights in 16 bits, fp16 unless `precision` says bf16, and computes in fp32.
  bool weights_only = false;
  // Operator types, and node names in which "*" and "?" are wildcards.
  std::vector<std::string> keep_fp32;

  bool verify = true;
  bool require_verified = false;
  // Fails where a rewrite is found to be faulty, instead of going on without it.
  bool strict = false;
  VerifyOptions verification;

  ProgressCallback progress;

  // One of targets().
  std::string target;
  std::optional<Minimize> minimize;
  // Also measures the error of each inner value that keeps its name.
  bool trace = false;

  // Values at which to cut the graph, and further outputs. Each text is a name, or several with commas between.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> add_output;
  bool drop_unused_inputs = false;
  // New names by old ones. All other options take the old names.
  std::map<std::string, std::string> rename;
  std::map<std::string, std::string> set_metadata;
  // The name that the freed batch dim gets.
  std::optional<std::string> dynamic_batch;

  // Files of the user's own rules.
  std::vector<std::filesystem::path> rules;
  // The rules for which the report says where they nearly matched.
  std::vector<std::string> explain;

  // As --external-data=false: merges a model with external data into one file, if it fits.
  bool single_file = false;

  std::optional<std::int64_t> ir_version;
  // Computes in float32 what was float64. With `convert_io`, the inputs and outputs change too.
  bool narrow_doubles = false;
  // Gives a classifier's scores as a tensor, in place of a sequence of maps.
  bool remove_zipmap = false;

  // With a tolerance or `max_size`, each layer gets 4, 8 or 16 bits, whichever width is named.
  std::optional<Quantization> quantize;
  // In bytes, with the data file. It implies `quantize`.
  std::optional<std::uint64_t> max_size;
  // Quantizes and fuses without the operators of com.microsoft.
  bool standard_ops = false;

  // Also times the input and the result.
  bool time = false;
  // Declares the type and shape of every inner value, and not only of those that the input declared.
  bool value_info = false;
  // Gives a decoder's logits for the last token alone, as [batch, 1, vocabulary].
  bool last_token_logits = false;
};

struct CheckOptions {
  std::string target;
  std::map<std::string, std::int64_t> dims;
  std::map<std::string, std::vector<std::int64_t>> input_shapes;
};

}  // namespace onnxsmith
