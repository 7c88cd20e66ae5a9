#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "onnxsmith/options.h"

// Strings that come from a model hold its bytes as they are: escape them before display.
namespace onnxsmith {

// How close a rewrite's result is to what it replaces.
enum class Fidelity {
  exact,
  rounding,  // equal in real arithmetic
  assumed,   // a repair that guesses what the author meant
};

struct RuleDescription {
  std::string name;
  std::string phase;
  std::string summary;
  Fidelity fidelity = Fidelity::exact;
  bool required = false;  // cannot be switched off
  bool opt_in = false;    // off unless it is named
};

// What the scorer of the NeuroGolf contest makes of a model.
struct NeuroGolfScore {
  bool accepted = false;
  std::string reason;  // why not
  std::optional<std::uint64_t> memory;
  std::optional<std::uint64_t> params;
  std::optional<double> score;
};

struct ModelSummary {
  std::uint64_t nodes = 0;  // subgraphs and functions included
  std::uint64_t bytes = 0;  // external data included
  std::map<std::string, std::uint64_t> operators;
  std::optional<std::uint64_t> intermediate_bytes;  // when minimising memory, and all sizes are known
  std::optional<NeuroGolfScore> neurogolf;          // for that target
};

struct Change {
  std::string rule;
  Fidelity fidelity = Fidelity::exact;
  std::uint64_t count = 0;
  std::int64_t bytes_saved = 0;       // exact for weights, estimated for nodes; negative for growth
  std::vector<std::string> examples;  // the first few nodes or values that it touched
};

// A rewrite that verification found to be faulty, and that the output does without.
struct Withdrawal {
  std::string rule;
  std::string node;
};

enum class VerificationStatus { verified, differs, unverified, skipped };

// One output over all samples. A figure is absent where it does not apply.
struct OutputMeasures {
  std::string output;
  Measure decided_by = Measure::max_error;
  double tolerance = 0;
  std::optional<double> value;  // of the measure that decided
  std::optional<double> max_error;
  std::optional<double> cosine_distance;
  std::optional<double> kl_divergence;
  std::optional<double> top1_agreement;
  std::optional<double> snr_db;  // infinite where there is no noise at all
};

// What one input held over all samples.
struct InputCoverage {
  std::string input;
  std::optional<double> low;
  std::optional<double> high;
  std::vector<std::int64_t> smallest_shape;
  std::vector<std::int64_t> largest_shape;
};

struct Coverage {
  std::string summary;  // one line
  std::uint64_t real_samples = 0;
  std::uint64_t random_samples = 0;
  std::vector<InputCoverage> inputs;
  std::vector<std::string> probes;  // the runs beyond the samples that agreed too
  std::vector<std::string> never_run;
};

struct Verification {
  VerificationStatus status = VerificationStatus::skipped;
  std::string reason;  // empty when verified
  std::optional<double> max_error;
  std::optional<double> tolerance;
  std::string runtime_version;
  std::vector<std::string> samples;  // a description of each
  std::vector<std::string> notes;    // where the comparison was weaker than usual, and why
  std::string provider;              // empty for the CPU
  // The runs beyond the samples in which the result failed and the input did not.
  std::vector<std::string> limits;
  Coverage coverage;
  std::vector<OutputMeasures> measures;
  std::string engine;  // of which `runtime_version` is the version: "ONNX Runtime" or "OpenVINO"
};

// The largest error of one value on any sample, as a share of its largest magnitude. Infinite for a mismatch of shapes,
// integers or NaNs.
struct ValueError {
  std::string value;
  std::string node;  // that makes it
  double error = 0;
};

// Connected nodes that stay in fp32 for one reason.
struct Fp32Region {
  std::string reason;
  std::vector<std::string> nodes;
};

struct PrecisionSummary {
  Precision target = Precision::fp16;
  // The shares, from 0 to 1, that are in 16 bits. Absent where the model has none in any float type.
  std::optional<double> weight_share;
  std::optional<double> multiply_add_share;
  std::vector<Fp32Region> kept_fp32;
};

// One node's use of a weight.
struct QuantizedLayer {
  std::string node;
  std::string weight;
  std::uint64_t elements = 0;
  std::optional<int> bits;  // absent if it stays as it is
  std::string form;         // one of those in docs/quantization.md, if it has bits
  std::string reason;       // why it stays as it is
  // With a budget: its share of the error that the model would have with the fewest bits in every layer.
  std::optional<double> sensitivity;
};

struct QuantizationTrial {
  std::uint64_t bytes = 0;
  double error = 0;
};

struct QuantizationSummary {
  std::vector<QuantizedLayer> layers;
  std::uint64_t calibration_samples = 0;
  // The choices that were measured, of which the last is the result, and what their error is a measure of.
  std::vector<QuantizationTrial> trials;
  std::string error_name;
  std::vector<std::string> requirements;  // what a runtime now needs that the input did not
};

struct RunTime {
  double load_seconds = 0;
  // The median of the runs, and their first and third quartile.
  double seconds = 0;
  double low_seconds = 0;
  double high_seconds = 0;
  std::uint64_t runs = 0;
};

struct Timing {
  RunTime before;
  RunTime after;
  bool is_within_noise = false;
  std::string sample;  // a description of it
  std::string engine;
};

enum class Severity { note, warning, error };

struct Finding {
  Severity severity = Severity::error;
  std::string code;
  std::string node;  // or the value or domain concerned; empty for the whole model
  std::string message;
  std::string fix;  // the command that mends it, as "optimize --target tensorrt"; empty if none does
};

struct TargetSummary {
  std::string name;
  std::string source;  // what the findings rest on
  // An estimate of the parts that run on the target, between which other nodes run elsewhere.
  std::uint64_t pieces = 0;
};

struct CheckReport {
  std::filesystem::path input;
  std::vector<Finding> findings;  // the gravest first
  std::optional<TargetSummary> target;
  std::optional<std::uint64_t> pieces_after_optimize;
};

struct OptimizeReport {
  std::filesystem::path input;
  std::filesystem::path output;
  bool written = false;
  ModelSummary before;
  ModelSummary after;
  std::vector<Change> changes;
  std::vector<Withdrawal> withdrawn;
  std::vector<std::string> warnings;
  std::vector<std::string> suggestions;
  std::optional<PrecisionSummary> precision;
  Verification verification;
  std::optional<TargetSummary> target;
  std::vector<Finding> findings;         // what the target still dislikes
  std::vector<std::string> assumptions;  // the promises about inputs on which the result rests
  std::vector<ValueError> trace;
  std::vector<std::string> explanations;
  std::optional<QuantizationSummary> quantization;
  std::optional<Timing> timing;
};

}  // namespace onnxsmith
