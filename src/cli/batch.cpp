#include "cli/batch.h"

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "cli/terminal.h"
#include "driver/destination.h"
#include "platform/folder.h"

namespace onnxsmith::cli {
namespace {

namespace fs = std::filesystem;

// Inside a folder only the name can tell a model from its neighbours. Earlier results are passed over.
bool has_model_name(const fs::path& path) {
  const std::string name = lower_case(path.filename().string());
  return !name.starts_with('.') && !name.ends_with(".opt.onnx") &&
         (name.ends_with(".onnx") || name.ends_with(".onnxtxt") || name.ends_with(".onnxtext"));
}

void refuse_collisions(const std::vector<Task>& tasks, const OptimizeOptions& options) {
  std::map<fs::path, const Task*> owners;
  for (const Task& task : tasks) {
    if (!owners.try_emplace(name_key(entry_of(task.input)), &task).second)
      fail_usage("{} is given twice\nName it once.", quote(task.input.string()));
  }
  // Replacing the file that an input links to would replace that input.
  for (const Task& task : tasks) {
    for (const fs::path& entry : entries_along(task.input)) owners.try_emplace(name_key(entry), &task);
  }
  for (const Task& task : tasks) {
    const fs::path output = !task.output.empty() ? task.output
                            : options.in_place   ? task.input
                                                 : default_output(task.input);
    const Task* owner = owners.try_emplace(name_key(entry_of(output)), &task).first->second;
    if (owner == &task || options.dry_run) continue;
    fail_usage(
        "{} and {} would both use the file {}\nOptimise them in separate runs, or give the folder that holds both.",
        quote(owner->input.string()), quote(task.input.string()), quote(output.string()));
  }
}

}  // namespace

std::vector<fs::path> models_in(const fs::path& folder, const fs::path& output_folder) {
  std::vector<fs::path> models;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error), end;
       !error && entry != end; entry.increment(error)) {
    std::error_code ignored;
    if (!entry->is_directory(ignored)) {
      if (has_model_name(entry->path())) models.push_back(entry->path());
    } else if (entry->path().filename().string().starts_with('.') || is_same_file(entry->path(), output_folder) ||
               link_target(entry_of(entry->path()))) {
      entry.disable_recursion_pending();
    } else if (!entries_in(entry->path())) {
      print_warning(fmt::format("the folder {} cannot be read, so any models in it were passed over",
                                quote(entry->path().string())));
    }
  }
  if (error)
    fail_input("cannot list the folder {}: {}\nCheck its permissions.", quote(folder.string()), error.message());
  if (models.empty())
    fail_input("the folder {} holds no .onnx or .onnxtxt file\nName the models one by one.", quote(folder.string()));
  std::ranges::sort(models);
  return models;
}

Batch plan_batch(const OptimizeCommand& command) {
  std::error_code ignored;
  const fs::path& output = command.options.output;
  const bool names_a_folder = !output.empty() && !output.has_filename();
  if (command.inputs.size() == 1 && !fs::is_directory(command.inputs.front(), ignored) && !names_a_folder) {
    return {{{command.inputs.front(), output}}, true};
  }
  // Other tools take their output so.
  if (command.inputs.size() == 2 && output.empty() && fs::exists(command.inputs.front(), ignored) &&
      fs::symlink_status(command.inputs.back(), ignored).type() == fs::file_type::not_found)
    fail_input("there is no model {}\nIf that is to be the output, put -o before it.",
               quote(command.inputs.back().string()));
  Batch batch;
  const auto add = [&](const fs::path& input, const fs::path& relative) {
    batch.tasks.push_back({input, output.empty() ? output : output / relative});
  };
  for (const fs::path& input : command.inputs) {
    if (!fs::is_directory(input, ignored)) {
      add(input, input.filename());
      continue;
    }
    for (const fs::path& model : models_in(input, output)) add(model, path_within(input, model));
  }
  if (!output.empty() && !fs::is_directory(output, ignored) &&
      (fs::exists(output, ignored) || has_model_name(output))) {
    fail_usage("-o {} names a file, but there are several models\nGive -o a folder.", quote(output.string()));
  }
  refuse_collisions(batch.tasks, command.options);
  return batch;
}

}  // namespace onnxsmith::cli
