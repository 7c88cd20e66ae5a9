#include "ir/value_names.h"

#include "base/fail.h"
#include "base/text.h"

namespace onnxsmith {

ValueNames::ValueNames(Graph& graph) {
  for_each_value(graph, [&](Value& value) { values_.emplace(value.name(), &value); });
}

Value* ValueNames::find(std::string_view name) const {
  const auto found = values_.find(name);
  return found != values_.end() ? found->second : nullptr;
}

Value& ValueNames::named(std::string_view name, std::string_view flag) const {
  if (Value* value = find(name)) return *value;
  std::vector<std::string> names;
  for (const auto& [known, value] : values_) {
    const Node* node = value->producer();
    if (node != nullptr && node->name == name)
      fail_usage("{} names {}, which is a node and not a value\nIts result is {}.", flag, quote(name), quote(known));
    names.push_back(known);
  }
  fail_usage("{} names {}, which is no value of the main graph\nThe nearest are {}.", flag, quote(name),
             nearest_names(name, names));
}

std::vector<Value*> ValueNames::listed(const std::vector<std::string>& texts, std::string_view flag) const {
  std::vector<Value*> values;
  for (std::string_view rest : texts) {
    for (bool is_last = false; !is_last;) {
      std::string_view name = rest;
      while (find(name) == nullptr && name.find(',') != std::string_view::npos) name = name.substr(0, name.rfind(','));
      values.push_back(&named(find(name) != nullptr ? name : trim(name), flag));
      is_last = name.size() == rest.size();
      rest.remove_prefix(std::min(rest.size(), name.size() + 1));
    }
  }
  return values;
}

}  // namespace onnxsmith
