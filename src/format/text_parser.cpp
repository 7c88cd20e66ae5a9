#include "format/text_parser.h"

#include <onnx/defs/parser.h>

#include "base/fail.h"
#include "ir/limits.h"

namespace onnxsmith {
namespace {

// libonnx's parser recurses on brackets without a limit.
void limit_nesting(std::string_view text) {
  size_t depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '#') {
      i = std::min(text.find('\n', i), text.size());
    } else if (text[i] == '"') {
      for (++i; i < text.size() && text[i] != '"'; ++i) i += text[i] == '\\' ? 1 : 0;
    } else if (text[i] == '(' || text[i] == '{') {
      if (++depth > 2 * kMaxNesting) fail_input("the text is nested too deep\nThe limit is {} levels.", kMaxNesting);
    } else if ((text[i] == ')' || text[i] == '}') && depth > 0) {
      --depth;
    }
  }
}

}  // namespace

std::string text_to_binary(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  limit_nesting(text);
  const std::string source(text);
  onnx::OnnxParser parser(source.c_str());
  onnx::ModelProto model;
  std::string problem;
  try {
    const onnx::Common::Status status = parser.Parse(model);
    if (!status.IsOK()) problem = split(status.ErrorMessage(), '\n').back();
  } catch (const std::exception&) {
    problem = "a number is malformed or out of range";
  }
  if (!problem.empty()) {
    fail_input("the file is text, but not ONNX text syntax {}: {}\nCorrect it near {}.", parser.GetCurrentPos(),
               printable(problem), quote(trim(source.empty() ? "" : parser.GetErrorContext()).substr(0, 80)));
  }
  return model.SerializeAsString();
}

}  // namespace onnxsmith
