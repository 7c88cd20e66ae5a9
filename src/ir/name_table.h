#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

namespace onnxsmith {

// Hands out names that were never given before. A name stays taken after its owner is gone.
class NameTable {
 public:
  // False if it was taken.
  bool claim(std::string_view name) { return last_suffix_.try_emplace(std::string(name), 0).second; }

  // The stem itself if it is free, else the stem with a number.
  std::string fresh(std::string_view stem) {
    const auto [entry, added] = last_suffix_.try_emplace(std::string(stem), 0);
    std::uint32_t& suffix = entry->second;
    std::string name(stem);
    if (added) return name;
    do {
      name = std::string(stem) + "_" + std::to_string(++suffix);
    } while (!claim(name));
    return name;
  }

 private:
  std::unordered_map<std::string, std::uint32_t> last_suffix_;
};

}  // namespace onnxsmith
