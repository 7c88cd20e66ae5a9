#include "cli/page.h"

#include "base/embedded.h"
#include "base/fail.h"
#include "base/text.h"
#include "cli/json_report.h"
#include "platform/folder.h"
#include "platform/temporary_file.h"

namespace onnxsmith::cli {

Page::Page(std::filesystem::path path, const std::vector<std::filesystem::path>& models) : path_(std::move(path)) {
  if (path_.empty()) return;
  const std::string extension = lower_case(path_.extension().string());
  if (extension != ".html" && extension != ".htm")
    fail_usage("--report writes a web page, and {} is not named like one\nEnd its name in .html.",
               quote(path_.string()));
  for (const std::filesystem::path& model : models) {
    if (model == path_ || is_same_file(model, path_))
      fail_usage("--report would replace the model {}\nChoose another name.", quote(model.string()));
  }
  std::error_code ignored;
  if (std::filesystem::is_directory(path_, ignored))
    fail_output("--report {} is a folder\nGive it the name of a file.", quote(path_.string()));
  const TemporaryFile trial(path_, std::nullopt);
}

void Page::add(std::string_view key, const std::string& json) {
  data_ += fmt::format("{}\"{}\":", data_.empty() ? "" : ",", key);
  // Without a "<", no name can end the element that holds the data.
  for (const std::string_view line : split(json, '\n')) {
    for (const char letter : trim(line)) data_ += letter == '<' ? "\\u003c" : std::string_view(&letter, 1);
  }
}

void Page::add_inspection(std::string_view key, const std::filesystem::path& model, InspectOptions options) {
  options.nodes = true;
  try {
    if (!path_.empty()) add(key, json_report(inspect(model, options)));
  } catch (const Error&) {
    return;
  }
}

void Page::write(std::string_view key, const std::string& json) {
  if (path_.empty()) return;
  add(key, json);
  TemporaryFile file(path_, FileAccess::of(path_));
  file.append(fmt::format(fmt::runtime(embedded_text("page.html")), fmt::arg("style", embedded_text("page.css")),
                          fmt::arg("data", "{" + data_ + "}"), fmt::arg("charts", embedded_text("charts.js")),
                          fmt::arg("sections", embedded_text("sections.js"))));
  file.finish();
  file.publish_as(path_);
}

}  // namespace onnxsmith::cli
