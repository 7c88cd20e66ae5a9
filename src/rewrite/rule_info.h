#pragma once

#include <string_view>

#include "onnxsmith/report.h"

namespace onnxsmith {

enum class Phase { repair, edit, simplify, legalize, minimize, share, precision };

// Names a rewrite, local or whole-graph, for the flags, the report and the journal. A name is promised for ever.
struct RuleInfo {
  std::string_view name;
  std::string_view summary;
  Fidelity fidelity = Fidelity::exact;
  Phase phase = Phase::simplify;
  bool required = false;       // no valid model can be written without it
  bool opt_in = false;         // off unless it is named
  bool is_users = false;       // from a rule file
  bool reads_weights = false;  // whole ones, which is too slow for the dry run of `check`
  // ONNX Runtime takes no empty operands for what it makes. That is reported, but is no reason to do without it.
  bool refuses_empty_operands = false;
  // Whether verification may undo a step of it. The other phases do what the model needs or the user asked for.
  bool can_be_withdrawn = phase != Phase::repair && phase != Phase::edit && phase != Phase::precision;
};

constexpr RuleInfo reading_weights(RuleInfo info) {
  info.reads_weights = true;
  return info;
}

}  // namespace onnxsmith
