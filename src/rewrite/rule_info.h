#pragma once

#include <string_view>

#include "onnxsmith/report.h"

namespace onnxsmith {

enum class Phase { repair, edit, simplify, legalize, minimize, share, precision };

// Names a rewrite, local or whole-graph, for the flags, the report and the journal. A name is promised for ever.
struct RuleInfo {
  bool can_be_withdrawn() const { return phase >= Phase::simplify && phase <= Phase::share; }

  std::string_view name;
  std::string_view summary;
  Fidelity fidelity = Fidelity::exact;
  Phase phase = Phase::simplify;
  bool required = false;  // no valid model can be written without it
  bool opt_in = false;    // off unless it is named
  bool is_users = false;  // from a rule file
};

}  // namespace onnxsmith
