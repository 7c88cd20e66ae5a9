#pragma once

#include <filesystem>
#include <span>

#include "onnxsmith/options.h"
#include "rewrite/rule.h"

namespace onnxsmith {

struct FastestOptions {
  OptimizeOptions options;  // without `minimize`, so they give the same bytes on any machine
  std::string account;      // of what was timed and chosen, for the report
};

// Times the choices that can go either way, one after another, and keeps those that measure faster.
FastestOptions fastest_options(const std::filesystem::path& input, const OptimizeOptions& options,
                               std::span<const Rule> rules);

}  // namespace onnxsmith
