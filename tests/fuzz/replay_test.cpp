// Every input that once showed a fault, under inputs/TARGET/. A model may be kept as text.

#include <gtest/gtest.h>

#include <filesystem>

#include "format/encode.h"
#include "format/read.h"
#include "fuzz/targets.h"
#include "platform/mapped_file.h"

namespace onnxsmith::fuzz {
namespace {

std::string bytes_of(const std::filesystem::path& path) {
  if (path.extension() == ".onnxtxt") return encode_model(*read_model(path).model).message.to_string();
  return std::string(MappedFile(path).bytes());
}

TEST(Fuzz, KeptInputsShowNoFault) {
  size_t count = 0;
  for (const Target& target : targets()) {
    std::error_code has_none;
    for (const auto& entry : std::filesystem::directory_iterator(
             std::filesystem::path(ONNXSMITH_TESTS) / "fuzz/inputs" / target.name, has_none)) {
      EXPECT_NO_THROW(target.run(bytes_of(entry.path()))) << entry.path();
      ++count;
    }
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace onnxsmith::fuzz
