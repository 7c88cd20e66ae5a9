#include "base/embedded.h"

#include <map>

namespace onnxsmith {

std::string_view embedded_text(std::string_view name) {
  static const std::map<std::string_view, std::string_view> texts{
#include "embedded_texts.inc"
  };
  return texts.at(name);
}

}  // namespace onnxsmith
