#include "targets/table.h"

#include "base/embedded.h"
#include "base/text.h"

namespace onnxsmith {

Table::Table(std::string_view name) {
  for (const std::string_view line : split(embedded_text(std::string(name) + ".tsv"), '\n')) {
    if (line.starts_with("# ")) {
      source = line.substr(2);
    } else if (!line.empty()) {
      rows.emplace_back(split(line, '\t')).resize(4);
    }
  }
}

TypeSet::TypeSet(std::string_view names) {
  for (const std::string_view name : split(names, ',')) dtypes_.set(static_cast<size_t>(dtype_from_name(name)));
}

}  // namespace onnxsmith
