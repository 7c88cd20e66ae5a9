#pragma once

#include <string>

#include "onnxsmith/report.h"

namespace onnxsmith::cli {

inline constexpr size_t kLabelWidth = 28;

// A label, two figures and a remark, without the end of the line.
std::string row(std::string_view label, std::string_view first, std::string_view second, std::string_view remark = {});

// Size, nodes, and the operators whose count changed.
std::string before_and_after(const ModelSummary& before, const ModelSummary& after, bool verbose);

}  // namespace onnxsmith::cli
