#include "format/staged_model.h"

#include "base/fail.h"
#include "base/text.h"
#include "format/text_parser.h"
#include "format/text_printer.h"

namespace onnxsmith {

namespace fs = std::filesystem;

fs::path data_path_of(const fs::path& model_path) { return model_path.string() + ".data"; }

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
    encoded_ = encode_model(model, data_path_of(destination_).filename());
    if (encoded_.message.size() > kMaxMessageBytes) {
      fail_output("the graph is over protobuf's limit of 2 GiB even without its large weights\nSplit the model up.");
    }
  }
}

std::uint64_t StagedModel::size() const { return text_ ? text_->size() : encoded_.message.size() + encoded_.data_size; }

void StagedModel::write(bool durable, const std::function<void(double)>& progress) {
  durable_ = durable;
  const auto report = [&](std::uint64_t written) {
    if (progress) progress(static_cast<double>(written) / static_cast<double>(size()));
  };
  file_.emplace(destination_);
  if (text_) {
    file_->append(*text_);
    stand_in_.emplace(destination_);
    try {
      stand_in_->append(text_to_binary(*text_));
    } catch (const Error& error) {
      fail_output(
          "ONNX text syntax cannot hold this model (on reading it back, {})\nGive the output a name that ends in "
          ".onnx.",
          split(error.what(), '\n').front());
    }
  } else if (has_data_file()) {
    data_.emplace(data_path_of(destination_));
    encoded_.write_data(*data_, report);
    data_->finish(durable);
    encoded_.message.write_to(*file_);
    stand_in_.emplace(destination_);
    encode_model(model_, data_->path().filename()).message.write_to(*stand_in_);
  } else {
    encoded_.message.write_to(*file_, report);
  }
  file_->finish(durable);
  if (stand_in_) stand_in_->finish(durable);
}

void StagedModel::publish(const FileStamp& expected) {
  const FolderLock lock(folder_of(destination_));
  if (const FileStamp found = FileStamp::of(destination_); found != expected && found != FileStamp()) {
    fail_output(
        "another process wrote {} while this run was working\nThat file was left as it is. Run again to replace it, or "
        "choose another name with -o.",
        quote(destination_.string()));
  }
  std::error_code ignored;
  if (data_ && fs::exists(destination_, ignored) && fs::exists(data_path_of(destination_), ignored))
    return replace_pair();
  const UninterruptedSection section;
  if (data_) data_->publish();
  file_->publish();
}

// Two names cannot change in one step, so for a moment the model points to a second name of the new data. That is a
// copy, which costs nothing on file systems that share blocks, because the onnx package refuses a hard-linked file.
void StagedModel::replace_pair() {
  TemporaryFile copy(data_path_of(destination_));
  copy.append(FileRange{std::make_shared<const MappedFile>(data_->path()), 0, data_->size()});
  copy.finish(durable_);

  const UninterruptedSection section;
  stand_in_->publish();
  data_->keep();
  copy.publish();
  file_->publish();
  std::error_code ignored;
  fs::remove(data_->path(), ignored);
}

}  // namespace onnxsmith
