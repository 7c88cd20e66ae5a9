#pragma once

#include <filesystem>
#include <variant>
#include <vector>

#include "onnxsmith/options.h"

namespace onnxsmith::cli {

enum class Verbosity { quiet, normal, verbose };

struct OptimizeCommand {
  std::vector<std::filesystem::path> inputs;
  OptimizeOptions options;
  unsigned jobs = 1;
  bool json = false;
  Verbosity verbosity = Verbosity::normal;
};

struct CheckCommand {
  std::filesystem::path input;
  CheckOptions options;
  bool json = false;
  bool verbose = false;
};

struct RulesCommand {
  bool json = false;
};

// Help or the version was asked for, and printed.
struct Answered {};

using Command = std::variant<OptimizeCommand, CheckCommand, RulesCommand, Answered>;

// Throws usage errors.
Command parse_arguments(int argc, char** argv);

}  // namespace onnxsmith::cli
