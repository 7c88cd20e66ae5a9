// libonnx's registry builds all its schemas when it is first asked for one, which takes longer than most runs. So
// those of the two common domains are built here, one at a time.

#include "ops/onnx_schemas.h"

#include <onnx/defs/schema.h>

#include <map>

namespace onnx {

#define X(domain, version, name) class ONNX_OPERATOR_SET_SCHEMA_CLASS_NAME(domain, version, name);
#include "onnx_schemas.inc"
#undef X

}  // namespace onnx

namespace onnxsmith {
namespace {

struct SchemaMaker {
  std::string_view domain;  // as libonnx's macros spell it
  std::int64_t version;
  std::string_view op_type;
  onnx::OpSchema (*make)();
};

constexpr SchemaMaker kSchemaMakers[] = {
#define X(domain, version, name) \
  {#domain, version, #name, onnx::GetOpSchema<onnx::ONNX_OPERATOR_SET_SCHEMA_CLASS_NAME(domain, version, name)>},
#include "onnx_schemas.inc"
#undef X
};

}  // namespace

const onnx::OpSchema* find_onnx_schema(std::string_view domain, std::string_view op_type, std::int64_t opset) {
  static const auto makers = [] {
    std::multimap<std::string_view, const SchemaMaker*> by_name;
    for (const SchemaMaker& maker : kSchemaMakers) by_name.emplace(maker.op_type, &maker);
    return by_name;
  }();
  static std::map<const SchemaMaker*, onnx::OpSchema> made;
  if (!domain.empty() && domain != onnx::AI_ONNX_ML_DOMAIN)
    return onnx::OpSchemaRegistry::Schema(std::string(op_type), static_cast<int>(opset), std::string(domain));
  const SchemaMaker* latest = nullptr;
  for (auto [entry, end] = makers.equal_range(op_type); entry != end; ++entry) {
    const SchemaMaker& maker = *entry->second;
    const bool fits = (maker.domain == "Onnx") == domain.empty() && maker.version <= opset;
    if (fits && (latest == nullptr || maker.version > latest->version)) latest = &maker;
  }
  if (latest == nullptr) return nullptr;
  if (!made.contains(latest)) made.emplace(latest, latest->make()).first->second.Finalize();
  return &made.at(latest);
}

}  // namespace onnxsmith
