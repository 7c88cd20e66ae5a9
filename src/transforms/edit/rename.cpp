#include "transforms/edit/rename.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "ir/value_names.h"
#include "transforms/edit/interface_edits.h"

namespace onnxsmith {
namespace {

using Plan = std::map<std::string, std::string>;

// The text is OLD=NEW, or several such with commas between. An old name may hold either sign.
void add_pairs(std::string_view text, const ValueNames& names, Plan& plan) {
  size_t equals = text.rfind('=');
  while (equals != std::string_view::npos && names.find(text.substr(0, equals)) == nullptr)
    equals = text.substr(0, equals).rfind('=');
  if (equals == std::string_view::npos) names.named(text.substr(0, text.find('=')), "--rename");
  const std::string_view rest = text.substr(equals + 1);
  const size_t comma =
      rest.find('=') != std::string_view::npos ? rest.substr(0, rest.find('=')).find(',') : std::string_view::npos;
  if (rest.substr(0, comma).empty())
    fail_usage("--rename gives {} no new name\nWrite it as OLD=NEW.", quote(text.substr(0, equals)));
  plan[std::string(text.substr(0, equals))] = rest.substr(0, comma);
  if (comma != std::string_view::npos) add_pairs(rest.substr(comma + 1), names, plan);
}

}  // namespace

Plan plan_renaming(Graph& graph, const Plan& given) {
  Plan plan;
  if (given.empty()) return plan;
  const ValueNames names(graph);
  for (const auto& [old, fresh] : given) add_pairs(fmt::format("{}={}", old, fresh), names, plan);
  std::set<std::string_view> wanted;
  for (const auto& [old, fresh] : plan) {
    const Value* holder = names.find(fresh);
    const bool is_taken = holder != nullptr && (holder->is_input() || holder->is_output()) && !plan.contains(fresh);
    if (is_taken || !wanted.insert(fresh).second)
      fail_usage("--rename would give two values the name {}\nChoose another, or rename both.", quote(fresh));
    const Value& value = *names.find(old);
    const auto is_hidden = [&](const Use& use) {
      return use.node->is_result() && use.node->graph().output_slots[use.slot].is_hidden;
    };
    if (std::ranges::any_of(value.uses(), is_hidden))
      fail_usage("{} cannot be renamed, as an annotation or a training step refers to it\nLeave it out of --rename.",
                 quote(old));
  }
  return plan;
}

void rename_values(Context& context, const std::map<std::string, std::string>& plan) {
  Graph& graph = context.model.graph();
  Renaming& renamed = context.renamed;
  Journal& journal = context.journal;
  if (plan.empty()) return;
  const ValueNames names(graph);
  std::map<std::string, Value*> holders;
  for (const auto& [old, fresh] : plan) holders[fresh] = names.find(renamed(old));

  // Whatever had one of the new names can no longer be found under it.
  for (auto& [old, present] : renamed) {
    if (holders.contains(present)) present.clear();
  }
  for (const auto& [fresh, holder] : holders) renamed.try_emplace(fresh, "");
  for_each_graph(graph, [&](Graph& each) {
    for_each_value(each, [&](Value& value) {
      if (holders.contains(value.name())) each.rename(value, value.name());
    });
  });
  for (const auto& [old, fresh] : plan) {
    if (holders[fresh] == nullptr) {
      journal.warn(fmt::format("{} was optimised away, so it was not renamed; --add-output would keep it", quote(old)));
      continue;
    }
    graph.set_name(*holders[fresh], fresh);
    renamed[old] = fresh;
    journal.record(kRenameValues, fresh);
  }
}

}  // namespace onnxsmith
