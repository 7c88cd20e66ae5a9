#pragma once

#include <filesystem>
#include <span>

#include "format/staged_model.h"
#include "onnxsmith/options.h"

// Where the output goes, and whether it may.
namespace onnxsmith {

// NAME.opt.onnx beside NAME.onnx.
std::filesystem::path default_output(const std::filesystem::path& input);

// Throws a usage error if it would replace the input unasked, and an output error if it cannot be written.
std::filesystem::path choose_destination(const std::filesystem::path& input, const OptimizeOptions& options);

Storage choose_storage(const std::filesystem::path& destination, bool wants_data_file);

bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b);

// Throws a usage error if the output would replace a file that the input still needs.
void protect_input(const std::filesystem::path& input, std::span<const std::filesystem::path> input_data,
                   const std::filesystem::path& destination, bool has_data_file);

}  // namespace onnxsmith
