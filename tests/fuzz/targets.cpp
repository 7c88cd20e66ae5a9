#include "fuzz/targets.h"

#include <onnxsmith/onnxsmith.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "base/text.h"
#include "format/encode.h"
#include "format/fields.h"
#include "format/read.h"
#include "format/wire_reader.h"
#include "format/wire_writer.h"
#include "platform/file_calls.h"
#include "verify/samples/image_files.h"
#include "verify/samples/numpy_files.h"
#include "verify/samples/sample_files.h"

namespace onnxsmith::fuzz {
namespace {

namespace fs = std::filesystem;

class Scratch {
 public:
  Scratch() { fs::create_directories(folder_ / "model"); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  fs::path path(std::string_view name) const { return folder_ / name; }
  fs::path write(std::string_view name, std::string_view bytes) const {
    fs::remove(path(name));
    std::ofstream(path(name), std::ios::binary) << bytes;
    return path(name);
  }

 private:
  fs::path folder_ = fs::temp_directory_path() / ("onnxsmith-fuzz-" + std::to_string(native::process_id()));
};

const Scratch& scratch() {
  static const Scratch folder;
  return folder;
}

template <class Refusal = Error, class Work>
bool accepts(Work work) {
  try {
    work();
    return true;
  } catch (const Refusal&) {
    return false;
  }
}

void require(bool condition, const char* problem) {
  if (!condition) throw std::logic_error(problem);
}

void wire(std::string_view bytes) {
  const fs::path path = scratch().write("model/in.onnx", bytes);
  accepts([&] { read_model(path, Leniency::lenient); });
  accepts([&] { read_tensor_file(path).tensor.bytes(); });
  std::string written;
  if (!accepts([&] { written = encode_model(*read_model(path).model).message.to_string(); })) return;
  require(accepts([&] { decode_model(written); }), "what was written cannot be read");
}

// The input is a tensor's type, dims, location, offset and length, one a line.
void external_data(std::string_view bytes) {
  [[maybe_unused]] static const bool is_laid_out = [] {
    scratch().write("model/weights", std::string(8192, 'i'));
    scratch().write("model/empty", "");
    fs::create_symlink(scratch().write("outside", std::string(8192, 'o')), scratch().path("model/link"));
    fs::create_directory_symlink("..", scratch().path("model/up"));
    return true;
  }();
  std::vector<std::string_view> lines = split(bytes, '\n');
  lines.resize(5);
  WireWriter tensor;
  tensor.integer(field::tensor::data_type, parse_integer(lines[0]).value_or(1));
  for (const std::string_view dim : split(lines[1], ','))
    tensor.integer(field::tensor::dims, parse_integer(dim).value_or(1));
  size_t line = 2;
  for (const char* key : {"location", "offset", "length"}) {
    const std::string_view value = lines[line++];
    if (value.empty()) continue;
    tensor.message(field::tensor::external_data, [&] {
      tensor.bytes(field::entry::key, key);
      tensor.bytes(field::entry::value, value);
    });
  }
  tensor.integer(field::tensor::data_location, 1);
  const fs::path path = scratch().write("model/tensor.pb", tensor.to_string());
  accepts([&] {
    const Tensor read = read_tensor_file(path).tensor;
    const FileRange* range = read.file_range();
    require(range == nullptr || fs::equivalent(fs::path(range->file->path()).parent_path(), path.parent_path()),
            "a file outside the model's folder was read");
    require(read.dtype() == DType::string || read.bytes().size() == read.byte_size(), "the tensor is cut short");
  });
}

void npy(std::string_view bytes) {
  accepts<std::invalid_argument>([&] { encode_tensor(parse_npy(bytes)); });
}

void npz(std::string_view bytes) {
  accepts<std::invalid_argument>([&] { parse_npz(bytes); });
}

// The bytes tell images, sounds and arrays apart. The rest is read as the sequence or optional that the name points to.
void sample_file(std::string_view bytes) {
  static const std::array subjects{read_model(scratch().write("model/free.onnxtxt", R"(
        <ir_version: 10, opset_import: ["" : 18]>
        g (seq(float[N]) items, float[B,3,H,W] image, float[B,T] wave, int64 sr) => (float[B,T] y) { y = Relu(wave) })")),
                                   read_model(scratch().write("model/fixed.onnxtxt", R"(
        <ir_version: 10, opset_import: ["" : 18]>
        g (optional(seq(int32[2])) items, uint8[2,5,7,1] image, int16[2,40,1] wave) => (int16[2,40,1] y) { y = Abs(wave) })"))};
  const VerifyOptions options{.sample_inputs = {scratch().write("model/items.pb", bytes)}};
  for (const auto& subject : subjects) accepts([&] { read_sample_files(options, subject.model->graph()); });
}

void image_norm(std::string_view text) {
  accepts([&] { parse_image_norm(text); });
}

// Starting ONNX Runtime would take most of the time, and it is not what is being tested.
VerifyOptions without_runtime() { return {.runtime_library = "absent"}; }

void rule_file(std::string_view bytes) {
  static const fs::path model = scratch().write("model/subject.onnxtxt", R"(
    <ir_version: 10, opset_import: ["" : 17]>
    g (float[N,2] x) => (float[N,2] y) <float[2,2] w = {1, 2, 3, 4}, float[2] b = {1, 2}, float one = {1},
                                        float half = {0.5}, float root = {1.4142135}> {
      g = Gemm<transB = 1>(x, w, b)  h = HardSigmoid<alpha = 0.25>(g)  r = Relu(h)  d = Div(r, root)  e = Erf(d)
      a = Add(e, one)  m = Mul(r, a)  p = Mul(m, half)  t = Transpose<perm = [1, 0]>(p)  y = Transpose(t)
    })");
  const fs::path rules = scratch().write("in.onnxrules", bytes);
  accepts([&] {
    optimize(model, {.dry_run = true, .only = {"sort-nodes"}, .verification = without_runtime(), .rules = {rules}});
  });
}

// The flags are drawn from the digits of the model's model_version, so that an input is a plain model.
OptimizeOptions options_for(std::string_view model) {
  std::uint64_t digits = 0;
  accepts<WireError>([&] {
    for (const Field& field : Fields(model))
      digits = field.number == field::model::model_version ? field.varint : digits;
  });
  const auto draw = [&](std::uint64_t choices) { return std::exchange(digits, digits / choices) % choices; };
  static const std::vector<std::string> all_targets = onnxsmith::targets();

  OptimizeOptions options{.output = scratch().path(draw(8) == 1 ? "out.onnxtxt" : "out.onnx")};
  if (draw(2) == 1) options.target = all_targets[draw(all_targets.size())];
  if (draw(3) == 1) options.opset = 7 + draw(20);
  if (draw(3) == 1) options.precision = static_cast<Precision>(draw(3));
  if (draw(3) == 1) options.minimize = static_cast<Minimize>(draw(2));
  if (draw(8) == 1) options.dynamic_batch = "batch";
  if (draw(4) == 1) options.enable = {"resize-to-convtranspose"};
  options.freeze_initializers = draw(4) == 1;
  options.verify = draw(32) == 1;
  if (draw(4) == 1) options.quantize = static_cast<Quantization>(draw(2));
  if (draw(8) == 1) options.ir_version = 3 + draw(10);
  options.standard_ops = draw(4) == 1;
  options.narrow_doubles = draw(4) == 1;
  options.remove_zipmap = draw(8) == 1;
  options.value_info = draw(8) == 1;
  options.last_token_logits = draw(16) == 1;
  if (!options.verify) options.verification = without_runtime();
  return options;
}

void pipeline(std::string_view bytes) {
  const fs::path path = scratch().write("model/in.onnx", bytes);
  const OptimizeOptions options = options_for(bytes);
  accepts([&] { inspect(path, {.nodes = true}); });
  if (!options.target.empty()) accepts([&] { check(path, {.target = options.target}); });
  if (!accepts([&] { optimize(path, options); })) return;
  require(accepts([&] { read_model(options.output); }), "the result cannot be read");
}

constexpr std::array kTargets{Target{"wire", wire, false},
                              Target{"external_data", external_data, false},
                              Target{"npy", npy, false},
                              Target{"npz", npz, false},
                              Target{"rule_file", rule_file, false},
                              Target{"sample_file", sample_file, false},
                              Target{"image_norm", image_norm, false},
                              Target{"pipeline", pipeline, true}};

}  // namespace

std::span<const Target> targets() { return kTargets; }

}  // namespace onnxsmith::fuzz
