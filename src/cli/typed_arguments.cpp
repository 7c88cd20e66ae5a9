#include "cli/typed_arguments.h"

#include <algorithm>
#include <filesystem>

#include "base/fail.h"
#include "base/text.h"
#include "verify/samples/sample_files.h"

namespace onnxsmith {
namespace {

constexpr std::string_view kSampleFlag = "--sample-inputs";

// An unset shell variable leaves this, and the parser would take the next argument as the value.
void refuse_missing_value(const std::string& argument) {
  if (argument.starts_with("--") && argument.find('=') == argument.size() - 1)
    fail_usage("{} has nothing after its equals sign\nGive it a value, or leave it out.", quote(argument));
}

// These flags may stand alone, so the word after them would pass for a model.
void refuse_detached_value(const std::string& flag, const std::string& next) {
  std::error_code ignored;
  if ((flag == "--external-data" || flag == "--dynamic-batch") && !next.starts_with('-') &&
      next.find_first_of("./") == std::string::npos && !std::filesystem::exists(next, ignored)) {
    fail_usage("there is no model {}\nIf that is the value of {}, write {}={}.", quote(next), flag, flag,
               printable(next));
  }
}

}  // namespace

std::vector<std::string> as_meant(const std::vector<std::string>& arguments) {
  const auto end_of_flags = std::ranges::find(arguments, "--");
  std::vector<std::string> result;
  bool follows_sample = false;
  for (const std::string& argument : std::ranges::subrange(arguments.begin(), end_of_flags)) {
    const std::string previous = result.empty() ? "" : result.back();
    refuse_missing_value(argument);
    refuse_detached_value(previous, argument);

    // The shell turns `--sample-inputs samples/*.npz` into many arguments, which would pass for models.
    const bool is_further_sample = follows_sample && !argument.starts_with('-') && looks_like_sample(argument);
    if (is_further_sample) result.emplace_back(kSampleFlag);
    follows_sample =
        previous == kSampleFlag || is_further_sample || argument.starts_with(fmt::format("{}=", kSampleFlag));

    if (argument.starts_with("-o=") || argument.starts_with("-j=")) {
      result.insert(result.end(), {argument.substr(0, 2), argument.substr(3)});
    } else {
      result.push_back(argument);
    }
  }
  result.insert(result.end(), end_of_flags, arguments.end());
  return result;
}

}  // namespace onnxsmith
