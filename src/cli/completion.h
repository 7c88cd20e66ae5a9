#pragma once

#include <CLI/CLI.hpp>

#include <string>

namespace onnxsmith::cli {

// Scripts for the commands and flags of `app`.
std::string bash_completion(CLI::App& app);
std::string zsh_completion(CLI::App& app);

}  // namespace onnxsmith::cli
