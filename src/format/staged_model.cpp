#include "format/staged_model.h"

#include "base/fail.h"
#include "base/text.h"
#include "format/text_parser.h"
#include "format/text_printer.h"
#include "platform/folder.h"

namespace onnxsmith {

namespace fs = std::filesystem;

namespace {

void fill_with_copy(TemporaryFile& file, const fs::path& source) {
  const auto mapped = std::make_shared<const MappedFile>(source);
  file.append(FileRange{mapped, 0, mapped->size()});
  file.finish();
}

}  // namespace

fs::path data_path_of(const fs::path& model_path, size_t alternative) {
  return model_path.string() + (alternative == 0 ? ".data" : fmt::format(".{}.data", alternative));
}

StagedModel::StagedModel(Model& model, fs::path destination, Storage storage)
    : model_(model), destination_(std::move(destination)) {
  if (storage != Storage::binary_with_data_file) encoded_ = encode_model(model);
  const bool is_too_large = encoded_.message.size() > kMaxMessageBytes;
  if (storage == Storage::text) {
    if (is_too_large)
      fail_output("a model over 2 GiB cannot be written as text\nGive the output a name that ends in .onnx.");
    PrintedModel printed = print_model(model);
    text_ = std::move(printed.text);
    dropped_notes_ = printed.dropped_notes;
  } else if (storage == Storage::binary_with_data_file || is_too_large) {
    encoded_ = encode_model(model, data_path_of(destination_).filename().string());
    if (encoded_.message.size() > kMaxMessageBytes) {
      fail_output("the graph is over protobuf's limit of 2 GiB even without its large weights\nSplit the model up.");
    }
  }
}

std::uint64_t StagedModel::size() const { return text_ ? text_->size() : encoded_.message.size() + encoded_.data_size; }

TemporaryFile& StagedModel::create(std::optional<TemporaryFile>& file, const std::optional<FileAccess>& access) const {
  return destination_.empty() ? file.emplace() : file.emplace(destination_, access);
}

void StagedModel::write(const ModelAccess& access, const std::function<void(double)>& progress) {
  access_ = access;
  const auto report = [&](std::uint64_t written) {
    if (progress) progress(static_cast<double>(written) / static_cast<double>(size()));
  };
  if (text_) {
    create(file_, access.model).append(*text_);
    create(stand_in_, access.model);
    try {
      stand_in_->append(text_to_binary(*text_));
    } catch (const Error& error) {
      fail_output(
          "ONNX text syntax cannot hold this model (on reading it back, {})\nGive the output a name that ends in "
          ".onnx.",
          split(error.what(), '\n').front());
    }
  } else if (has_data_file()) {
    // The model itself is written once the name of its data is settled.
    encoded_.write_data(create(data_, access.data), report);
    data_->finish();
    encode_model(model_, data_->path().filename().string()).message.write_to(create(stand_in_, access.model));
  } else {
    encoded_.message.write_to(create(file_, access.model), report);
  }
  if (file_) file_->finish();
  if (stand_in_) stand_in_->finish();
}

std::uint64_t StagedModel::publish(const fs::path& data_path, const std::function<void()>& let_go) {
  if (data_) {
    if (data_path != data_path_of(destination_)) encoded_ = encode_model(model_, data_path.filename().string());
    encoded_.message.write_to(create(file_, access_.model));
    file_->finish();
  }
  const std::uint64_t bytes = size();
  encoded_ = {};
  let_go();
  rename_all(data_path);
  return bytes;
}

void StagedModel::rename_all(const fs::path& data_path) {
  std::error_code ignored;
  const bool replaces_model = fs::exists(destination_, ignored);
  const bool replaces_data = data_ && fs::exists(data_path, ignored);
  if (replaces_model && replaces_data) return replace_pair(data_path);

  // Where nothing can be lost, waiting for the disk would only cost time.
  const bool is_durable = replaces_model || replaces_data;
  if (is_durable && data_) data_->sync();
  if (is_durable) file_->sync();
  const UninterruptedSection section;
  if (data_) data_->publish_as(data_path);
  if (is_durable) sync_folder(folder_of(destination_));
  try {
    file_->publish_as(destination_);
  } catch (const Error&) {
    if (data_ && !replaces_data) fs::remove(data_path, ignored);
    throw;
  }
  if (is_durable) sync_folder(folder_of(destination_));
}

// Two names cannot change in one step, so for a moment the model points to a second name of the new data. That is a
// copy, which costs nothing on file systems that share blocks, because the onnx package refuses a hard-linked file.
void StagedModel::replace_pair(const fs::path& data_path) {
  TemporaryFile copy(data_path, access_.data);
  fill_with_copy(copy, data_->path());
  TemporaryFile old_model(destination_, access_.model);
  fill_with_copy(old_model, destination_);
  for (TemporaryFile* file : {&*data_, &*stand_in_, &copy, &*file_}) file->sync();
  const fs::path folder = folder_of(destination_);
  sync_folder(folder);

  const UninterruptedSection section;
  stand_in_->publish_as(destination_);
  data_->keep();
  sync_folder(folder);
  std::optional<Error> refusal;
  try {
    copy.publish_as(data_path);
  } catch (const Error& error) {
    // On Windows, a program that runs the old model holds its data, and not the model.
    refusal = error;
  }
  try {
    if (refusal) old_model.sync();
    sync_folder(folder);
    (refusal ? old_model : *file_).publish_as(destination_);
  } catch (const Error&) {
    fail_output(
        "{} was replaced, but had to be left reading its weights from {}\nClose the programs that have it open, and "
        "optimise it once more with --in-place.",
        quote(destination_.string()), quote(data_->path().filename().string()));
  }
  sync_folder(folder);
  std::error_code ignored;
  fs::remove(data_->path(), ignored);
  if (refusal) throw Error(*refusal);
}

}  // namespace onnxsmith
