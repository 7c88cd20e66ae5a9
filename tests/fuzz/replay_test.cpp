// Every input that once showed a fault, under inputs/TARGET/.

#include <gtest/gtest.h>

#include <filesystem>

#include "base/mapped_file.h"
#include "fuzz/targets.h"

namespace onnxsmith::fuzz {
namespace {

TEST(Fuzz, KeptInputsShowNoFault) {
  size_t count = 0;
  for (const Target& target : targets()) {
    std::error_code has_none;
    for (const auto& entry : std::filesystem::directory_iterator(
             std::filesystem::path(ONNXSMITH_TESTS) / "fuzz/inputs" / target.name, has_none)) {
      EXPECT_NO_THROW(target.run(MappedFile(entry.path()).bytes())) << entry.path();
      ++count;
    }
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace onnxsmith::fuzz
