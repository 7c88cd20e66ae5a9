#include "transforms/repair/repair_structure.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/fail.h"
#include "ir/sort.h"
#include "ops/resolve.h"
#include "ops/runtime_schema.h"
#include "ops/schema.h"

namespace onnxsmith {
namespace {

// The oldest version at which all the nodes are valid; 1 for a domain that the standard does not define.
std::int64_t oldest_fitting_version(std::string_view domain, const std::vector<Node*>& nodes) {
  for (std::int64_t version = 1; version <= newest_opset(domain); ++version) {
    const auto fits = [&](const Node* node) {
      const Schema* schema = find_schema(domain, node->op_type, version);
      return schema != nullptr && std::ranges::all_of(node->attributes, [&](const Attribute& attribute) {
               return schema->attribute(attribute.name) != nullptr;
             });
    };
    if (std::ranges::all_of(nodes, fits)) return version;
  }
  return 1;
}

std::int64_t version_imported_anywhere(Model& model, std::string_view domain) {
  for (const Graph* root : model.roots()) {
    if (root->opset(domain) != 0) return root->opset(domain);
  }
  return 0;
}

void add_opset_imports(Model& model, Journal& journal) {
  for (Graph* root : model.roots()) {
    std::map<std::string, std::vector<Node*>> missing;
    for_each_node(*root, [&](Node& node) {
      if (root->opset(node.domain) == 0) missing[node.domain].push_back(&node);
    });
    for (const auto& [domain, nodes] : missing) {
      std::int64_t version = version_imported_anywhere(model, domain);
      // Its operators change their meaning between versions without changing their form.
      if (version == 0 && domain.empty()) {
        fail_input(
            "the model has no opset import for the default domain: it is truncated, or the import was lost\n"
            "The version cannot be guessed. Download it again, or add the import that it was exported with.");
      }
      if (version == 0) version = oldest_fitting_version(domain, nodes);
      std::erase_if(root->opsets, [&, &name = domain](const OpsetImport& import) { return import.domain == name; });
      root->opsets.push_back({domain, version});
      journal.record(kAddOpsetImports, domain);
    }
  }
}

// The runtime's own domain has only ever had one version.
bool is_unheard_of(const OpsetImport& import) {
  const std::int64_t newest = import.domain == kRuntimeDomain ? 1 : newest_opset(import.domain);
  return newest != 0 && import.version > newest;
}

// The default domain stays, as every tool expects it.
void drop_imports(Context& context, bool (*is_unwanted)(const OpsetImport&)) {
  std::set<std::string> used{""};
  for_each_node(context.model, [&](const Node& node) {
    if (!node.domain.empty()) used.insert(node.domain);
  });
  for (Graph* root : context.model.roots()) {
    std::erase_if(root->opsets, [&](const OpsetImport& import) {
      return !used.contains(import.domain) && is_unwanted(import) && root->opsets.size() > 1 &&
             context.journal.perform(kFixOpsetImports, import.domain, [] {});
    });
  }
}

void fix_opset_imports(Context& context) {
  drop_imports(context, is_unheard_of);
  for (Graph* root : context.model.roots()) {
    for (OpsetImport& import : root->opsets) {
      if (import.domain == kRuntimeDomain && is_unheard_of(import))
        context.journal.perform(kFixOpsetImports, import.domain, [&] { import.version = 1; });
    }
  }
}

void warn_of_newer_opsets(Context& context) {
  const std::int64_t opset = context.model.graph().opset();
  if (opset > newest_opset("")) {
    return context.journal.warn(fmt::format(
        "opset {} is newer than the {} that this onnxsmith knows, so no operator was inferred, simplified, fused or "
        "converted; only dead code and repeated weights can go. A newer onnxsmith may do the rest",
        opset, newest_opset("")));
  }
  if (opset <= kNewestReviewedOpset) return;
  for_each_node(context.model, [&](const Node& node) {
    if (node.domain.empty() && node.schema != nullptr && node.schema->since_version > kNewestReviewedOpset)
      context.journal.warn(fmt::format("{} has changed since opset {}, so its nodes are left as they are", node.op_type,
                                       kNewestReviewedOpset));
  });
}

void name_nodes(Graph& root, Journal& journal) {
  std::vector<Node*> nameless;
  for_each_node(root, [&](Node& node) {
    if (node.name.empty() || !root.node_names().claim(node.name)) nameless.push_back(&node);
  });
  for (Node* node : nameless) {
    const auto old_size = std::ssize(node->name);
    node->name = root.node_names().fresh(node->name.empty() ? node->op_type : node->name);
    journal.record(old_size > 0 ? kRenameRepeatedNodes : kNameNodes, node->name, old_size - std::ssize(node->name));
  }
}

void bind_outputs(Graph& graph, Journal& journal) {
  const bool is_function = graph.owner() == nullptr && !graph.is_main();
  for (size_t slot = 0; slot < graph.outputs().size(); ++slot) {
    Value* value = graph.outputs()[slot];
    if (graph.output_slots[slot].is_hidden || (&value->graph() == &graph && !(is_function && value->is_input())))
      continue;
    journal.perform(kBindSubgraphOutputs, value->name(), [&] {
      graph.result().set_input(slot, &graph.add_node(Op::Identity, std::array{value}, {}, "", nullptr).output());
      if (graph.opset() == 0) graph.root().opsets.push_back({"", graph.model().graph().opset()});
    });
  }
}

}  // namespace

void repair_structure(Context& context, const ReadNotes& notes) {
  for (const std::string& name : notes.repeated_definitions) context.journal.record(kCollapseRepeats, name);
  for (const std::string& name : notes.shadowing_values) context.journal.record(kRenameShadowingValues, name);
  for (const std::string& name : notes.aliased_domains) context.journal.record(kNormalizeDefaultDomain, name);
  for (const std::string& name : notes.unlisted_initializers) context.journal.record(kListInitializers, name);
  add_opset_imports(context.model, context.journal);
  fix_opset_imports(context);
  const std::vector<const Node*> moved = sort_nodes(context.model);
  for (Graph* root : context.model.roots()) name_nodes(*root, context.journal);
  for (const Node* node : moved) context.journal.record(kSortNodes, node->name);
  for_each_graph(context.model, [&](Graph& graph) { bind_outputs(graph, context.journal); });
  resolve_operators(context.model);

  warn_of_newer_opsets(context);
}

void drop_unused_imports(Context& context) {
  drop_imports(context, [](const OpsetImport&) { return true; });
}

}  // namespace onnxsmith
