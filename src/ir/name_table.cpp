#include "ir/name_table.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <cstdint>

namespace onnxsmith {

struct NameTable::Names {
  absl::flat_hash_set<std::string> taken;
  absl::flat_hash_map<std::string, std::uint32_t> last_suffix;
  absl::flat_hash_map<std::string, std::string> stems;  // of the names that were given a number
};

NameTable::NameTable() : names_(std::make_unique<Names>()) {}

NameTable::~NameTable() = default;

NameTable& NameTable::operator=(const NameTable& other) {
  if (this != &other) *names_ = *other.names_;
  return *this;
}

bool NameTable::claim(std::string_view name) { return names_->taken.emplace(name).second; }

std::string NameTable::fresh(std::string_view stem) {
  std::string name(stem);
  if (claim(name)) return name;
  // A value that is replaced again and again would otherwise gain a number each time.
  if (const auto earlier = names_->stems.find(name); earlier != names_->stems.end()) name = earlier->second;
  const std::string base = name;
  std::uint32_t& suffix = names_->last_suffix[base];
  do {
    name = base + "_" + std::to_string(++suffix);
  } while (!claim(name));
  names_->stems.emplace(name, base);
  return name;
}

}  // namespace onnxsmith
