#include "ops/schema.h"

#include <onnx/defs/schema.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <mutex>

#include "ops/onnx_schemas.h"

namespace onnxsmith {
namespace {

std::vector<Parameter> convert(const std::vector<onnx::OpSchema::FormalParameter>& formals,
                               const onnx::OpSchema& source) {
  std::vector<Parameter> parameters;
  for (const auto& formal : formals) {
    Parameter& parameter = parameters.emplace_back();
    parameter.name = formal.GetName();
    parameter.type_name = formal.GetTypeStr();
    parameter.is_optional = formal.GetOption() == onnx::OpSchema::Optional;
    parameter.is_variadic = formal.GetOption() == onnx::OpSchema::Variadic;
    const auto& constraints = source.typeConstraintParams();
    const auto constraint =
        std::ranges::find(constraints, formal.GetTypeStr(), &onnx::OpSchema::TypeConstraintParam::type_param_str);
    if (constraint != constraints.end() && formal.GetIsHomogeneous())
      parameter.group = static_cast<int>(constraint - constraints.begin());
    for (const std::string* type : formal.GetTypes()) {
      constexpr std::string_view kOpening = "tensor(";
      parameter.takes_sequences = parameter.takes_sequences || type->starts_with("seq(");
      parameter.takes_optionals = parameter.takes_optionals || type->starts_with("optional(");
      if (!type->starts_with(kOpening)) continue;
      const DType dtype =
          dtype_from_name(std::string_view(*type).substr(kOpening.size(), type->size() - kOpening.size() - 1));
      if (dtype != DType::undefined) parameter.dtypes.set(static_cast<size_t>(dtype));
    }
  }
  return parameters;
}

std::optional<Attribute> default_of(const onnx::OpSchema::Attribute& attribute) {
  const onnx::AttributeProto& value = attribute.default_value;
  if (value.has_i()) return Attribute(attribute.name, std::int64_t{value.i()});
  if (value.has_f()) return Attribute(attribute.name, value.f());
  return value.has_s() ? std::optional(Attribute(attribute.name, value.s())) : std::nullopt;
}

Schema convert(const onnx::OpSchema& source) {
  Schema schema;
  schema.since_version = source.since_version();
  schema.inputs = convert(source.inputs(), source);
  schema.outputs = convert(source.outputs(), source);
  schema.min_inputs = source.min_input();
  schema.min_outputs = source.min_output();
  for (const auto& [name, attribute] : source.attributes()) {
    schema.attributes.push_back(
        {name, static_cast<AttributeKind>(attribute.type), attribute.required, default_of(attribute)});
  }
  std::ranges::sort(schema.attributes, {}, &Schema::AttributeSpec::name);
  schema.source = &source;
  return schema;
}

}  // namespace

const Schema::AttributeSpec* Schema::attribute(std::string_view name) const {
  const auto found = std::ranges::find(attributes, name, &AttributeSpec::name);
  return found != attributes.end() ? &*found : nullptr;
}

bool Schema::is_default(const Attribute& given) const {
  const AttributeSpec* spec = attribute(given.name);
  return spec != nullptr && spec->fallback && same_value(given, *spec->fallback);
}

std::int64_t newest_opset(std::string_view domain) {
  const auto& ranges = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map();
  const auto found = ranges.find(std::string(domain));
  return found != ranges.end() ? found->second.second : 0;
}

std::int64_t newest_ir_version() { return onnx::IR_VERSION; }

const Schema* find_schema(std::string_view domain, std::string_view op_type, std::int64_t opset) {
  static std::mutex mutex;
  static std::map<const onnx::OpSchema*, Schema> converted;
  if (opset < 1 || opset > newest_opset(domain)) return nullptr;
  const std::scoped_lock lock(mutex);
  const onnx::OpSchema* source = find_onnx_schema(domain, op_type, opset);
  if (source == nullptr || source->Deprecated()) return nullptr;
  const auto [entry, added] = converted.try_emplace(source);
  if (added) entry->second = convert(*source);
  return &entry->second;
}

const Schema* find_schema(Op op, std::int64_t opset) {
  constexpr std::int64_t kCachedOpsets = 64;
  static std::array<std::array<std::atomic<const Schema*>, kOpCount>, kCachedOpsets> cache;
  if (opset < 1 || opset >= kCachedOpsets) return find_schema("", name_of(op), opset);
  std::atomic<const Schema*>& cached = cache[opset][static_cast<size_t>(op)];
  if (cached == nullptr) cached = find_schema("", name_of(op), opset);
  return cached;
}

bool opset_has(std::int64_t opset, Op op, DType dtype) {
  const Schema* schema = find_schema(op, opset);
  return schema != nullptr && (schema->inputs.empty() || schema->inputs.front().accepts(dtype));
}

}  // namespace onnxsmith
