#include "transforms/opset/ir_version.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "ops/schema.h"

namespace onnxsmith {
namespace {

std::int64_t first_version_with(DType dtype) {
  // The first type of each version from 9 on.
  constexpr std::array kFirstTypes{DType::float8e4m3fn, DType::uint4, DType::float4e2m1,
                                   DType::float8e8m0,   DType::uint2, DType::float6e2m3};
  if (dtype < DType::float8e4m3fn) return dtype == DType::bfloat16 ? 4 : 3;
  return 8 + (std::ranges::upper_bound(kFirstTypes, dtype) - kFirstTypes.begin());
}

}  // namespace

std::int64_t ir_version_for(std::int64_t opset) {
  constexpr std::array<std::int64_t, 11> kFirstOpsetOfIr{9, 10, 11, 12, 15, 19, 21, 23, 24, 25, 28};  // from IR 4 on
  if (opset > kNewestReviewedOpset) return newest_ir_version();
  return 3 + (std::ranges::upper_bound(kFirstOpsetOfIr, opset) - kFirstOpsetOfIr.begin());
}

IrDemand oldest_ir_version(const Model& model) {
  IrDemand demand{3};
  const auto need = [&](std::int64_t version, std::string_view feature) {
    if (version > demand.version) demand = {version, std::string(feature)};
  };
  for (const Function& function : model.functions) {
    need(8, "local functions");
    if (!function.attribute_defaults.empty()) need(9, "default attributes in a function");
    if (!function.overload.empty()) need(10, "overloaded functions");
  }
  for_each_graph(model, [&](const Graph& graph) {
    for_each_value(graph, [&](const Value& value) {
      if (value.is_initializer() && value.is_input()) need(4, "an input with a default");
      if (value.is_initializer() && !graph.is_main()) need(4, "an initializer in a subgraph");
      if (value.sparse) need(6, "a sparse initializer");
      if (value.producer() != nullptr && value.producer()->is_sharded) need(11, "sharding specifications");
      for (const Type* type = &value.type; type != nullptr; type = type->element.get()) {
        if (type->kind == Type::Kind::optional) need(8, "an optional");
        need(first_version_with(type->dtype), name_of(type->dtype));
      }
    });
  });
  return demand;
}

void set_ir_version(Context& context, std::int64_t version) {
  Model& model = context.model;
  if (version < 3 || version > newest_ir_version())
    fail_usage("--ir-version {} is not one that this onnxsmith can write\nGive one from 3 to {}.", version,
               newest_ir_version());
  if (version == model.ir_version) return;
  if (const IrDemand demand = oldest_ir_version(model); version < demand.version) {
    fail_usage("IR version {} cannot hold the model, which has {}\nNothing was written. Give at least {}.", version,
               demand.feature, demand.version);
  }
  context.journal.record(kSetIrVersion, fmt::format("IR version {} to {}", model.ir_version, version));
  model.ir_version = version;
}

}  // namespace onnxsmith
