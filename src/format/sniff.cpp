#include "format/sniff.h"

#include <algorithm>

#include "base/fail.h"

namespace onnxsmith {
namespace {

using namespace std::string_view_literals;

struct Signature {
  size_t offset;
  std::string_view magic;
  std::string_view what;
  std::string_view advice;
};

constexpr std::string_view kUnpack = "Unpack it first.";
constexpr std::string_view kExport = "Export the model to ONNX first.";
constexpr std::string_view kSaveAsUtf8 =
    "If it is ONNX text, save it as UTF-8. If a shell redirection made it, copy the original again.";

constexpr Signature kSignatures[] = {
    {0, "version https://git-lfs", "a Git LFS pointer", "Run `git lfs pull` in its repository to fetch the real file."},
    {0, "/annex/objects/", "a git-annex pointer", "Run `git annex get` to fetch the real file."},
    {0, "PK\x03\x04", "a zip archive, such as a PyTorch or Keras checkpoint",
     "Unpack it, or export it with torch.onnx.export."},
    {0, "\x80\x02", "a Python pickle, such as an old PyTorch checkpoint", kExport},
    {0, "\x80\x03", "a Python pickle", kExport},
    {0, "\x80\x04", "a Python pickle", kExport},
    {0, "\x80\x05", "a Python pickle", kExport},
    {0, "\x1f\x8b", "compressed with gzip", kUnpack},
    {0, "\x28\xb5\x2f\xfd", "compressed with zstd", kUnpack},
    {0, "\xfd\x37zXZ", "compressed with xz", kUnpack},
    {0, "BZh", "compressed with bzip2", kUnpack},
    {0, "7z\xbc\xaf", "a 7-Zip archive", kUnpack},
    {257, "ustar\0"sv, "a tar archive", kUnpack},
    {257, "ustar  \0"sv, "a tar archive", kUnpack},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model", "Convert it with tf2onnx first."},
    {0, "GGUF", "a GGUF model", kExport},
    {0, "\x93NUMPY", "a NumPy array", "Sample data goes to --sample-inputs."},
    {0, "ftrt", "a TensorRT engine", "Give the ONNX model that it was built from."},
    {4, "TFL3", "a TensorFlow Lite model", "Convert it with tf2onnx first."},
    {4, "ORTM", "a flatbuffer in ONNX Runtime's own ORT format", "Give the .onnx file that it was made from."},
    {5, "\0\0\0{"sv, "a safetensors file, which holds weights and no graph", kExport},
    {0, "\xff\xfe", "UTF-16 text", kSaveAsUtf8},
    {0, "\xfe\xff", "UTF-16 text", kSaveAsUtf8},
};

[[noreturn]] void refuse(std::string_view what, std::string_view advice) {
  fail_input("this file is {}, not an ONNX model\n{}", what, advice);
}

// A binary model has tags and lengths below 0x20 in its first bytes.
bool is_text(std::string_view head) {
  return std::ranges::none_of(head, [](char byte) {
    return static_cast<unsigned char>(byte) < 0x20 && byte != '\t' && byte != '\n' && byte != '\r';
  });
}

}  // namespace

bool starts_as_onnx_text(std::string_view bytes) {
  constexpr size_t kLongestPreamble = 1 << 16;
  std::string_view text = bytes.substr(0, kLongestPreamble);
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  for (text = trim(text); text.starts_with('#'); text = trim(text))
    text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
  return text.starts_with('<') && text.find("opset_import") != std::string_view::npos;
}

Encoding sniff_encoding(std::string_view bytes) {
  if (bytes.empty()) fail_input("the file is empty (0 bytes)\nThe download or the export failed; repeat it.");
  std::string_view head = bytes.substr(0, 512);
  const bool starts_as_model = head.front() == '\x08';
  for (const Signature& signature : kSignatures) {
    if (starts_as_model && signature.offset > 8) continue;
    if (head.size() > signature.offset && head.substr(signature.offset).starts_with(signature.magic)) {
      refuse(signature.what, signature.advice);
    }
  }
  if (head.find_first_not_of('\0') == std::string_view::npos) {
    refuse("zero bytes at its start, as an incomplete download leaves", "Download it again.");
  }
  // The strings of a text may hold control characters too.
  if (!is_text(head)) return starts_as_onnx_text(bytes) ? Encoding::text : Encoding::binary;

  if (head.starts_with("\xef\xbb\xbf")) head.remove_prefix(3);
  const std::string start = lower_case(trim(head));
  for (const std::string_view opening : {"<!", "<html", "<?xml", "<head", "<body"}) {
    if (start.starts_with(opening))
      refuse("a web page (HTML or XML)", "Download the raw file, not the page that shows it.");
  }
  if (start.starts_with('{') || start.starts_with('['))
    refuse("JSON, perhaps a server's error message", "Open it to see.");
  if (start.starts_with("ir_version")) {
    refuse("in protobuf's text format", "Convert it with onnx.save(onnx.load(path, format=\"textproto\"), new_path).");
  }
  return Encoding::text;
}

}  // namespace onnxsmith
