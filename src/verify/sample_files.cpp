#include "verify/sample_files.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "format/read.h"
#include "ir/interface.h"
#include "verify/numpy_files.h"

namespace onnxsmith {
namespace {

namespace fs = std::filesystem;

// NumPy's defaults are float64 and int64, whatever the model takes.
Tensor fitted(const Tensor& tensor, const Value& input, const fs::path& path) {
  check_shape_fits(input, tensor.shape(), quote(path.string()));
  const DType dtype = input.dtype();
  if (dtype == tensor.dtype() || dtype == DType::undefined) return tensor;
  if (is_float(dtype) && is_arithmetic(tensor.dtype()))
    return Tensor::from_doubles(dtype, tensor.shape(), tensor.doubles());
  if (is_integer_or_bool(dtype) && is_integer_or_bool(tensor.dtype())) {
    const Ints numbers = tensor.ints();
    if (std::ranges::all_of(numbers, [&](std::int64_t number) { return holds_integer(dtype, number); })) {
      return Tensor::from_ints(dtype, tensor.shape(), numbers);
    }
  }
  fail_usage("{} holds {} data that does not fit the input {}, which is {}\nSave it with that type.",
             quote(path.string()), name_of(tensor.dtype()), quote(input.name()), name_of(dtype));
}

// By name where the name is an input's, else by position.
void give(GivenInputs& sample, const Graph& graph, const std::string& name, std::optional<size_t> position,
          const Tensor& tensor, const fs::path& path) {
  const std::vector<const Value*> required = required_inputs(graph);
  const bool by_position = find_input(graph, name) == nullptr && position && *position < required.size();
  const Value& input = by_position ? *required[*position] : input_named(graph, name, quote(path.string()));
  sample[input.name()] = fitted(tensor, input, path);
}

void read_folder(const fs::path& folder, const Graph& graph, std::vector<GivenInputs>& samples) {
  GivenInputs sample;
  for (size_t i = 0; fs::exists(folder / fmt::format("input_{}.pb", i)); ++i) {
    const fs::path path = folder / fmt::format("input_{}.pb", i);
    const StoredTensor stored = read_tensor_file(path);
    give(sample, graph, stored.name, i, stored.tensor, path);
  }
  if (!sample.empty()) return samples.push_back(std::move(sample));

  size_t sets = 0;
  for (; fs::exists(folder / fmt::format("test_data_set_{}/input_0.pb", sets)); ++sets) {
    read_folder(folder / fmt::format("test_data_set_{}", sets), graph, samples);
  }
  if (sets == 0) {
    fail_usage("the folder {} holds neither input_0.pb nor test_data_set_0\nGive such a folder, or .npz or .npy files.",
               quote(folder.string()));
  }
}

}  // namespace

std::vector<GivenInputs> read_sample_files(const std::vector<fs::path>& paths, const Graph& graph) {
  std::vector<GivenInputs> samples;
  GivenInputs loose;
  for (const fs::path& path : paths) {
    std::error_code ignored;
    if (fs::is_directory(path, ignored)) {
      read_folder(path, graph, samples);
      continue;
    }
    const MappedFile file(path);
    try {
      if (file.bytes().starts_with("PK")) {
        GivenInputs& sample = samples.emplace_back();
        for (const auto& [name, tensor] : parse_npz(file.bytes())) {
          give(sample, graph, name, name.starts_with("arr_") ? parse_integer(name.substr(4)) : std::nullopt, tensor,
               path);
        }
        continue;
      }
      const std::string name = path.stem();
      const bool is_complete =
          find_input(graph, name) != nullptr ? loose.contains(name) : loose.size() == required_inputs(graph).size();
      if (is_complete && !loose.empty()) samples.push_back(std::exchange(loose, {}));
      give(loose, graph, name, loose.size(), parse_npy(file.bytes()), path);
    } catch (const std::invalid_argument& error) {
      fail_input("cannot read the sample {}: {}\nSave it again with numpy.save or numpy.savez.", quote(path.string()),
                 error.what());
    }
  }
  if (!loose.empty()) samples.push_back(std::move(loose));
  return samples;
}

}  // namespace onnxsmith
