#pragma once

#include <span>

#include "onnxsmith/report.h"
#include "runtime/engine.h"

namespace onnxsmith {

struct BenchedModel {
  std::filesystem::path input;
  RunTime time;
  bool is_within_noise = false;  // of the first model
  std::vector<OperatorTime> operators;
};

struct BenchReport {
  std::string runtime_version;
  std::string provider;
  std::string sample;
  std::string engine;
  std::vector<BenchedModel> models;
};

// Times the models in turn, on a sample of the first one's inputs. Throws Error.
BenchReport bench(std::span<const std::filesystem::path> paths, const VerifyOptions& sampling);

}  // namespace onnxsmith
