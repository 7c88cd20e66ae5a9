#include "cli/completion.h"

#include <fmt/format.h>

#include "base/text.h"
#include "onnxsmith/onnxsmith.h"

namespace onnxsmith::cli {
namespace {

// Empty where any text or a path will do.
std::string choices_of(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  std::vector<std::string> choices = type == "TARGET" ? targets() : std::vector<std::string>();
  if (type.starts_with("RULE")) {
    for (const RuleDescription& rule : rules()) choices.push_back(rule.name);
  }
  for (const std::string_view choice : split(type, '|')) {
    if (choice != type) choices.emplace_back(choice);
  }
  return join(choices, " ");
}

std::vector<std::string> names_of(const CLI::Option& option) {
  std::vector<std::string> names;
  for (const std::string& name : option.get_lnames()) names.push_back("--" + name);
  for (const std::string& name : option.get_snames()) names.push_back("-" + name);
  return names;
}

std::string for_zsh(std::string_view help) {
  std::string text;
  for (const char letter : help)
    text += letter == '\''                                    ? "'\\''"
            : letter == '[' || letter == ']' || letter == ':' ? std::string{'\\', letter}
                                                              : std::string(1, letter);
  return text;
}

}  // namespace

std::string bash_completion(CLI::App& app) {
  std::string commands;
  std::string values;
  std::string flags;
  for (CLI::App* command : app.get_subcommands({})) {
    const std::string& name = command->get_name();
    commands += name + " ";
    std::string names;
    for (const CLI::Option* option : command->get_options()) {
      const std::string choices = choices_of(*option);
      if (option->get_positional() && !choices.empty())
        values += fmt::format("    '{0} {0}') words='{1}' ;;\n", name, choices);
      for (const std::string& flag : names_of(*option)) {
        names += flag + " ";
        if (!choices.empty()) values += fmt::format("    '{} {}') words='{}' ;;\n", name, flag, choices);
      }
    }
    flags += fmt::format("    '{} '*) [[ $word == -* ]] && words='{}' ;;\n", name, trim(names));
  }
  return fmt::format(R"script(_onnxsmith() {{
  # Bash would also split a word at the colon of tensorrt:8.6.
  local line=${{COMP_LINE:0:COMP_POINT}} words= typed
  local word=${{line##* }}
  read -ra typed <<< "${{line% *}}"
  case "${{typed[1]}} ${{typed[-1]}}" in
    ' '*) words='{}--help --version' ;;
{}{}  esac
  COMPREPLY=($(compgen -W "$words" -- "$word"))
  [[ $word == *:* ]] && COMPREPLY=("${{COMPREPLY[@]#*:}}")
  return 0
}}
complete -o default -F _onnxsmith onnxsmith
)script",
                     commands, values, flags);
}

std::string zsh_completion(CLI::App& app) {
  std::string commands;
  std::string cases;
  for (CLI::App* command : app.get_subcommands({})) {
    commands += fmt::format("    '{}:{}'\n", command->get_name(), for_zsh(command->get_description()));
    cases += fmt::format("    {}) _arguments", command->get_name());
    std::string positional = "_files";
    for (const CLI::Option* option : command->get_options()) {
      const std::string choices = choices_of(*option);
      const std::string action = !choices.empty()                    ? "(" + for_zsh(choices) + ")"
                                 : option->get_type_name() == "PATH" ? "_files"
                                                                     : " ";
      if (option->get_positional()) positional = action;
      const std::string value =
          option->get_items_expected_min() > 0 ? ":" + for_zsh(option->get_type_name()) + ":" + action : "";
      for (const std::string& flag : names_of(*option))
        cases += fmt::format(" \\\n      '*{}[{}]{}'", flag, for_zsh(option->get_description()), value);
    }
    cases += " \\\n      '*:argument:" + positional + "' ;;\n";
  }
  return fmt::format(R"script(#compdef onnxsmith
_onnxsmith() {{
  local -a subcommands=(
{}  )
  (( CURRENT > 2 )) || {{ _describe command subcommands; return }}
  shift words
  (( CURRENT-- ))
  case $words[1] in
{}  esac
}}
if [[ $funcstack[1] == _onnxsmith ]]; then _onnxsmith "$@"; else compdef _onnxsmith onnxsmith; fi
)script",
                     commands, cases);
}

}  // namespace onnxsmith::cli
