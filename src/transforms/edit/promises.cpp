#include "transforms/edit/promises.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "infer/value_range.h"
#include "ir/interface.h"

namespace onnxsmith {

void accept_promises(const Graph& graph, const std::map<std::string, std::vector<double>>& promised) {
  for (const auto& [name, numbers] : promised) {
    const Value& input = input_named(graph, name, "--assume-values");
    ValueRange range{INFINITY, -INFINITY, true};
    bool is_held = !numbers.empty();
    for (const double given : numbers) {
      const double number = is_float(input.dtype()) ? rounded_to(input.dtype(), given) : given;
      range = {std::min(range.low, number), std::max(range.high, number),
               range.is_whole && number == std::trunc(number)};
      is_held = is_held && std::isfinite(number);
    }
    if (!is_held || !(is_float(input.dtype()) || fits(range, input.dtype()))) {
      fail_usage("--assume-values does not fit the input {}, which is {}\nGive finite numbers that its type holds.",
                 quote(name), to_string(input.type));
    }
    input.range = range;
  }
}

}  // namespace onnxsmith
