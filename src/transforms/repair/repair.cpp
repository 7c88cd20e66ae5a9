#include "transforms/repair/repair.h"

#include "ir/limits.h"
#include "transforms/repair/declarations.h"
#include "transforms/repair/repair_forms.h"
#include "transforms/repair/repair_reshape.h"
#include "transforms/repair/repair_structure.h"
#include "transforms/repair/repair_types.h"

namespace onnxsmith {

namespace {

void run_repairs(Context& context, const ReadNotes& notes) {
  repair_structure(context, notes);

  // A mended function or branch gives types to values that had none, so there may be more to mend after it.
  TypeRepair types(context.inferrer, context.journal);
  size_t steps = 0;
  size_t rounds = 0;
  do {
    steps = context.journal.steps().size();
    context.inferrer.infer_model([&](Node& node) {
      repair_form(node, context);
      if (node.is_erased()) return;
      types.repair_inputs(node);
      repair_reshape_target(node, context.inferrer, context.journal);
    });
    if (context.journal.steps().size() == steps) types.repair_outputs(context.model);
  } while (context.journal.steps().size() > steps && ++rounds < kMaxNesting);

  correct_declarations(context, notes);
}

}  // namespace

Pass repair(const ReadNotes& notes) {
  return {"repair",
          {&kCollapseRepeats, &kRenameShadowingValues, &kNormalizeDefaultDomain, &kListInitializers, &kAddOpsetImports,
           &kSortNodes, &kNameNodes, &kBindSubgraphOutputs, &kRestoreFloat32, &kCastMixedFloats, &kFixReshapeTarget,
           &kRefreshValueInfo, &kCorrectOutputTypes, &kFixOpsetImports, &kMatchOpsetForm, &kCastMixedTypes},
          [&notes](Context& context) { run_repairs(context, notes); }};
}

}  // namespace onnxsmith
