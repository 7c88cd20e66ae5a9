#include "transforms/repair/repair.h"

#include "ir/limits.h"
#include "transforms/repair/declarations.h"
#include "transforms/repair/repair_reshape.h"
#include "transforms/repair/repair_structure.h"
#include "transforms/repair/repair_types.h"

namespace onnxsmith {

void repair(Model& model, const ReadNotes& notes, Inferrer& inferrer, Journal& journal) {
  repair_structure(model, notes, journal);

  // A mended function or branch gives types to values that had none, so there may be more to mend after it.
  TypeRepair types(inferrer, journal);
  size_t steps = 0;
  size_t rounds = 0;
  do {
    steps = journal.steps().size();
    inferrer.infer_model([&](Node& node) {
      types.repair_inputs(node);
      repair_reshape_target(node, inferrer, journal);
    });
    if (journal.steps().size() == steps) types.repair_outputs(model);
  } while (journal.steps().size() > steps && ++rounds < kMaxNesting);

  correct_declarations(model, notes, journal);
}

}  // namespace onnxsmith
