#include "format/text_parser.h"

#include <onnx/defs/parser.h>

#include <algorithm>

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

template <class Parse>
std::string parse_with(std::string_view text, Parse parse) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  if (text.find('\0') != std::string_view::npos)
    fail_input("the text holds zero bytes, as UTF-16 does\nSave it as UTF-8.");
  std::string source(text);
  // A comment would otherwise run to the end of a file whose lines end in CR alone.
  if (source.find('\n') == std::string::npos) std::ranges::replace(source, '\r', '\n');
  limit_nesting(source);
  onnx::OnnxParser parser(source.c_str());
  onnx::ModelProto model;
  std::string problem;
  try {
    const onnx::Common::Status status = parse(parser, model);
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

}  // namespace

std::string text_to_binary(std::string_view text) {
  return parse_with(text, [](onnx::OnnxParser& parser, onnx::ModelProto& model) { return parser.Parse(model); });
}

std::string functions_to_binary(std::string_view text) {
  return parse_with(text, [](onnx::OnnxParser& parser, onnx::ModelProto& model) {
    onnx::Common::Status status =
        onnx::OnnxParser::Parse(model, R"(<ir_version: 10, opset_import: ["" : 1]> g (x) => (x) {})");
    while (status.IsOK() && !parser.EndOfInput()) status = parser.Parse(*model.add_functions());
    return status;
  });
}

}  // namespace onnxsmith
