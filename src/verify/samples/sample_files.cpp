#include "verify/samples/sample_files.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/fail.h"
#include "format/data_locations.h"
#include "format/read.h"
#include "ir/interface.h"
#include "platform/folder.h"
#include "verify/samples/image_files.h"
#include "verify/samples/numpy_files.h"
#include "verify/samples/sound_files.h"

namespace onnxsmith {
namespace {

namespace fs = std::filesystem;

// NumPy's defaults are float64 and int64, whatever the model takes.
Tensor fitted_tensor(const Tensor& tensor, const Value& input, const fs::path& path) {
  check_shape_fits(input, tensor.shape(), quote(path.string()));
  const Type* type = &input.type;
  while (type->element && type->kind != Type::Kind::map) type = type->element.get();
  const DType dtype = type->is_tensor() ? type->dtype : DType::undefined;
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

bool takes_sequence(const Value& input) {
  return (input.type.kind == Type::Kind::optional && input.type.element ? input.type.element->kind : input.type.kind) ==
         Type::Kind::sequence;
}

RuntimeValue fitted(const std::vector<Tensor>& tensors, const Value& input, const fs::path& path) {
  if (tensors.empty())
    fail_usage("{} holds no tensor, and the runtime cannot be given an empty {}\nGive a sample that holds one.",
               quote(path.string()), to_string(input.type));
  if (!takes_sequence(input)) return fitted_tensor(tensors.front(), input, path);
  RuntimeValue sequence;
  sequence.kind = RuntimeValue::Kind::sequence;
  for (const Tensor& tensor : tensors) sequence.items.emplace_back(fitted_tensor(tensor, input, path));
  return sequence;
}

// The N of PREFIX N, such as input_0 or test_data_set_12.
std::optional<size_t> number_after(std::string_view prefix, std::string_view name) {
  const std::optional<std::int64_t> number =
      name.starts_with(prefix) ? parse_integer(name.substr(prefix.size())) : std::nullopt;
  return number >= 0 ? std::optional<size_t>(*number) : std::nullopt;
}

bool has_extension(const fs::path& path, std::string_view extension) {
  return lower_case(path.extension().string()) == extension;
}

bool is_numbered_input(const fs::path& path) {
  return has_extension(path, ".pb") && number_after("input_", path.stem().string());
}

bool is_numbered_set(const fs::path& path) {
  std::error_code ignored;
  return number_after("test_data_set_", path.filename().string()) && fs::is_directory(path, ignored);
}

bool is_array_file(const fs::path& path) { return has_extension(path, ".npz") || has_extension(path, ".npy"); }

bool is_media_file(const fs::path& path) {
  return std::ranges::any_of(std::array{".jpg", ".jpeg", ".png", ".wav"},
                             [&](const char* extension) { return has_extension(path, extension); });
}

bool is_text_file(const fs::path& path) { return has_extension(path, ".txt"); }

bool is_subfolder(const fs::path& entry) {
  std::error_code ignored;
  return fs::is_directory(entry, ignored);
}

// Shorter names come first, which puts numbered ones in order. Hidden files, such as macOS adds, are left out.
std::vector<fs::path> entries_such_as(bool (*test)(const fs::path&), const fs::path& folder) {
  std::vector<fs::path> entries = entries_in(folder).value_or(std::vector<fs::path>());
  std::erase_if(entries,
                [&](const fs::path& path) { return path.filename().string().starts_with('.') || !test(path); });
  std::ranges::stable_sort(entries, {}, [](const fs::path& path) { return path.native().size(); });
  return entries;
}

// Of ids_12, ids-12 or ids12, that is ids.
std::string without_number(const std::string& name) {
  const size_t end = name.find_last_not_of("0123456789") + 1;
  const bool has_separator = end > 0 && end < name.size() && (name[end - 1] == '_' || name[end - 1] == '-');
  return name.substr(0, has_separator ? end - 1 : end);
}

// Files that each feed one input: the input's name, and the data.
using LooseFiles = std::vector<std::pair<std::string, RuntimeValue>>;

class SampleReader {
 public:
  SampleReader(const VerifyOptions& options, const Graph& graph)
      : graph_(graph),
        required_(required_inputs(graph)),
        shapes_(options.sample_shapes),
        norm_(parse_image_norm(options.image_norm)) {}

  void read(const fs::path& path) {
    std::error_code ignored;
    if (fs::is_directory(path, ignored)) return read_folder(path);
    const MappedFile file(path);
    if (is_image_file(file.bytes()) || is_sound_file(file.bytes()) || is_media_file(path)) return read_media(file);
    if (is_text_file(path) && !file.bytes().starts_with("PK") && !file.bytes().starts_with("\x93NUMPY")) {
      fail_usage(
          "{} is text, which the Python package turns into tokens\nRun the same command as python -m onnxsmith, with "
          "tokenizer.json beside the model.",
          quote(path.string()));
    }
    try {
      if (file.bytes().starts_with("PK")) return read_archive(file);
      if (file.bytes().starts_with("\x93NUMPY") || !has_extension(path, ".pb"))
        return add_loose(path.stem().string(), std::nullopt, {parse_npy(file.bytes())}, path);
    } catch (const std::invalid_argument& error) {
      fail_input("cannot read the sample {}: {}\nSave it again with numpy.save or numpy.savez.", quote(path.string()),
                 error.what());
    }
    // Nothing in the bytes tells a tensor from a sequence, so the input that the file's name points to decides.
    const std::optional<size_t> position = number_after("input_", path.stem().string());
    const Value* input = position && *position < required_.size() ? required_[*position]
                         : required_.size() == 1                  ? required_.front()
                                                                  : find_input(graph_, path.stem().string());
    if (input != nullptr && (input->type.kind == Type::Kind::sequence || input->type.kind == Type::Kind::optional))
      return add_loose(input->name(), position, read_container_file(path, input->type.kind == Type::Kind::optional),
                       path);
    const StoredTensor stored = read_tensor_file(path);
    add_loose(stored.name, position, {stored.tensor}, path);
  }

  std::vector<GivenInputs> take() {
    close_loose();
    return std::move(samples_);
  }

 private:
  // By name where the name is an input's, else by position.
  const Value& input_for(const std::string& name, std::optional<size_t> position, const fs::path& path) const {
    const bool by_position = find_input(graph_, name) == nullptr && position && *position < required_.size();
    return by_position ? *required_[*position] : input_named(graph_, name, quote(path.string()));
  }

  // With -1 where neither the model nor --sample-shape has a size.
  Ints shape_wanted_by(const Value& input) const {
    if (const auto given = shapes_.find(input.name()); given != shapes_.end()) {
      check_shape_fits(input, given->second, "--sample-shape");
      return given->second;
    }
    Ints dims;
    for (const Dim& dim : *input.shape()) dims.push_back(dim.constant().value_or(-1));
    return dims;
  }

  void read_media(const MappedFile& file) try {
    const bool is_image = is_image_file(file.bytes());
    if (!is_image && !is_sound_file(file.bytes())) throw std::invalid_argument("it is no JPEG, PNG or WAV file");
    const auto found = std::ranges::find_if(
        required_, [&](const Value* input) { return is_image ? takes_images(*input) : takes_sound(*input); });
    if (found == required_.end()) {
      fail_usage(
          "{} is {}, and no input of the model has the shape of one\nPrepare it as the model expects, and save that as "
          "an .npz file.",
          quote(file.path()), is_image ? "an image" : "a waveform");
    }
    const Value& input = **found;
    GivenInputs& sample = samples_.emplace_back();
    if (is_image) {
      sample[input.name()] = image_for(file.bytes(), input, shape_wanted_by(input), norm_);
      return;
    }
    const Sound sound = sound_for(file.path(), input, shape_wanted_by(input));
    sample[input.name()] = sound.samples;
    for (const Value* other : required_) {
      const std::string name = lower_case(other->name());
      const bool is_rate =
          (name == "sr" || name.ends_with("_rate")) && is_integer(other->dtype()) && other->rank() <= 1;
      if (is_rate)
        sample[other->name()] = Tensor::from_ints(other->dtype(), Ints(other->rank().value_or(0), 1), Ints{sound.rate});
    }
  } catch (const std::invalid_argument& error) {
    fail_input("cannot read the sample {}: {}\nSave it again as a JPEG, PNG or WAV file, or leave it out.",
               quote(file.path()), printable(error.what()));
  }

  void read_archive(const MappedFile& file) {
    GivenInputs& sample = samples_.emplace_back();
    for (const auto& [name, tensor] : parse_npz(file.bytes())) {
      const Value& input = input_for(name, number_after("arr_", name), file.path());
      if (!sample.emplace(input.name(), fitted({tensor}, input, file.path())).second) {
        fail_usage("{} holds two arrays for the input {}\nSave every array under the name of its input.",
                   quote(file.path()), quote(input.name()));
      }
    }
    if (sample.empty() && !required_.empty())
      fail_usage("{} holds no array\nSave the inputs with numpy.savez(path, name=array).", quote(file.path()));
  }

  // A name such as ids_0 means the input ids. Without any such name, the inputs take turns.
  void add_loose(const std::string& name, std::optional<size_t> position, const std::vector<Tensor>& tensors,
                 const fs::path& path) {
    const std::string series = without_number(name);
    const bool names_series = find_input(graph_, name) == nullptr && find_input(graph_, series) != nullptr && !position;
    const size_t next = given_in_turn_.size() < required_.size() ? given_in_turn_.size() : 0;
    const Value& input = input_for(names_series ? series : name, position.value_or(next), path);
    if (!position && !names_series && name != input.name()) note_guess(series, input, path);
    if (given_in_turn_.contains(input.name())) given_in_turn_.clear();
    given_in_turn_.insert(input.name());
    loose_.emplace_back(input.name(), fitted(tensors, input, path));
  }

  // Shell patterns give a_0, a_1, b_0, b_1, which must not be dealt out to the inputs in turn.
  void note_guess(const std::string& series, const Value& input, const fs::path& path) {
    std::set<std::string>& inputs = guessed_inputs_[series];
    inputs.insert(input.name());
    has_split_series_ = has_split_series_ || inputs.size() > 1;
    if (has_split_series_ && guessed_inputs_.size() > 1) {
      fail_usage(
          "it is unclear which input {} is for\nName each file after its input, or save each sample as one .npz file.",
          quote(path.string()));
    }
  }

  // With equally many files for each input, the nth of each make a sample, whatever their order. Otherwise a file joins
  // those before it until an input comes a second time.
  void close_loose() {
    std::map<std::string, size_t> counts;
    for (const auto& [input, tensor] : loose_) ++counts[input];
    const bool is_even =
        std::ranges::all_of(counts, [&](const auto& each) { return each.second == counts.begin()->second; });
    const size_t first = samples_.size();
    std::map<std::string, size_t> taken;
    for (const auto& [input, tensor] : std::exchange(loose_, {})) {
      size_t index = first + taken[input]++;
      if (!is_even && samples_.size() > first) index = samples_.size() - (samples_.back().contains(input) ? 0 : 1);
      if (index == samples_.size()) samples_.emplace_back();
      samples_[index].emplace(input, tensor);
    }
    given_in_turn_.clear();
  }

  // A model zoo keeps its numbered sets beside other files, so the first kind that is there counts alone.
  void read_folder(const fs::path& folder, int depth = 0) {
    // Data sets have a folder for each class or speaker, and within that perhaps one for each recording.
    constexpr int kDeepest = 3;
    std::vector<fs::path> entries = entries_such_as(is_numbered_input, folder);
    if (!entries.empty()) {
      for (const fs::path& array : entries_such_as(is_array_file, folder)) {
        if (has_extension(array, ".npy") && find_input(graph_, array.stem().string()) != nullptr)
          entries.push_back(array);
      }
    }
    if (entries.empty()) entries = entries_such_as(is_numbered_set, folder);
    if (entries.empty()) entries = entries_such_as(is_array_file, folder);
    if (entries.empty()) entries = entries_such_as(is_media_file, folder);
    if (entries.empty()) {
      const size_t before = samples_.size();
      for (const fs::path& inner : depth < kDeepest ? entries_such_as(is_subfolder, folder) : entries)
        read_folder(inner, depth + 1);
      if (samples_.size() > before || depth > 0) return;
      entries = entries_such_as(is_text_file, folder);
    }
    if (entries.empty()) {
      fail_usage(
          "the folder {} holds no .npz or .npy file, image, WAV file, input_0.pb or test_data_set_0\nGive a folder "
          "that does, or the files themselves.",
          quote(folder.string()));
    }
    LooseFiles outside = std::exchange(loose_, {});
    std::set<std::string> outside_turn = std::exchange(given_in_turn_, {});
    for (const fs::path& entry : entries) {
      // The order of a folder's names says nothing about which files belong together.
      if (has_extension(entry, ".npy") && required_.size() > 1 &&
          find_input(graph_, entry.stem().string()) == nullptr &&
          find_input(graph_, without_number(entry.stem().string())) == nullptr) {
        fail_usage(
            "{} is not named after an input, and the model has several\nName it after its input, or save each sample "
            "as one .npz file.",
            quote(entry.string()));
      }
      read(entry);
    }
    close_loose();
    loose_ = std::move(outside);
    given_in_turn_ = std::move(outside_turn);
  }

  const Graph& graph_;
  std::vector<const Value*> required_;
  const std::map<std::string, Ints>& shapes_;
  std::optional<ImageNorm> norm_;
  std::vector<GivenInputs> samples_;
  LooseFiles loose_;
  std::set<std::string> given_in_turn_;
  std::map<std::string, std::set<std::string>> guessed_inputs_;  // by the name of a series of files
  bool has_split_series_ = false;
};

}  // namespace

std::vector<GivenInputs> read_sample_files(const VerifyOptions& options, const Graph& graph) {
  SampleReader reader(options, graph);
  for (const fs::path& path : options.sample_inputs) reader.read(path);
  return reader.take();
}

bool looks_like_sample(const fs::path& path) {
  if (is_array_file(path) || is_numbered_input(path) || is_media_file(path)) return true;
  if (has_extension(path, ".pb")) {
    try {
      return !data_locations_in(path);
    } catch (const Error&) {
      return false;
    }
  }
  const auto is_model = [](const fs::path& entry) {
    return lower_case(entry.extension().string()).starts_with(".onnx");
  };
  const auto is_sample = [](const fs::path& entry) {
    return is_array_file(entry) || is_numbered_input(entry) || is_media_file(entry);
  };

  return !entries_such_as(is_sample, path).empty() && entries_such_as(is_model, path).empty() &&
         entries_such_as(is_subfolder, path).empty();
}

}  // namespace onnxsmith
