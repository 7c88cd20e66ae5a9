#pragma once

#include <string>

#include "onnxsmith/report.h"

namespace onnxsmith::cli {

// For a verdict of agreement: the error and what it is held to, on how many samples and in which runtime.
std::string agreement_text(const Verification& verdict);
// The lines below the verdict: what it covers, the measures and the notes, and if `verbose` each sample.
std::string verdict_details(const Verification& verdict, bool verbose);

}  // namespace onnxsmith::cli
