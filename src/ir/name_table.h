#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace onnxsmith {

// Hands out names that were never given before. A name stays taken after its owner is gone.
class NameTable {
 public:
  NameTable();
  ~NameTable();
  NameTable& operator=(const NameTable& other);

  // False if it was taken.
  bool claim(std::string_view name);
  // The stem itself if it is free, else the stem with a number.
  std::string fresh(std::string_view stem);

 private:
  struct Names;
  std::unique_ptr<Names> names_;
};

}  // namespace onnxsmith
