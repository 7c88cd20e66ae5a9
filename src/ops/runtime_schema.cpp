#include "ops/runtime_schema.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "base/embedded.h"
#include "base/text.h"

namespace onnxsmith {
namespace {

using Words = std::vector<std::string_view>;

// The columns after the name. Empty if the table has no such row.
Words row_of(const std::string& name) {
  const std::string_view text = embedded_text("runtime.tsv");
  const size_t line = name.find_first_of("\t\n") == std::string::npos ? text.find('\n' + name + '\t') : text.npos;
  if (line == std::string_view::npos) return {};
  const size_t start = line + name.size() + 2;
  return split(text.substr(start, text.find('\n', start) - start), '\t');
}

Words words_in(std::string_view column) { return column == "-" ? Words() : split(column, ' '); }

// Each is NAME:CONSTRAINT:OPTION, and each constraint NAME=TYPE,TYPE.
std::vector<Parameter> parameters_in(std::string_view column, const Words& constraints) {
  std::vector<Parameter> parameters;
  for (const std::string_view word : words_in(column)) {
    const Words parts = split(word, ':');
    Parameter& parameter = parameters.emplace_back(Parameter{std::string(parts[0]), std::string(parts[1])});
    parameter.is_optional = parts[2] == "optional";
    parameter.is_variadic = parts[2] == "variadic" || parts[2] == "mixed";
    const auto constraint = std::ranges::find_if(
        constraints, [&](std::string_view each) { return each.starts_with(parameter.type_name + '='); });
    if (parts[2] != "mixed") parameter.group = static_cast<int>(constraint - constraints.begin());
    for (const std::string_view name : split(constraint->substr(parameter.type_name.size() + 1), ','))
      parameter.dtypes.set(static_cast<size_t>(dtype_from_name(name)));
    parameter.dtypes.reset(static_cast<size_t>(DType::undefined));
  }
  return parameters;
}

size_t required_count(const std::vector<Parameter>& parameters) {
  return parameters.rend() - std::find_if(parameters.rbegin(), parameters.rend(),
                                          [](const Parameter& parameter) { return !parameter.is_optional; });
}

// The columns are the inputs, the outputs, the attributes as NAME:KIND:OPTION, and the constraints.
Schema schema_in(const Words& row) {
  const Words constraints = words_in(row[3]);
  Schema schema{1, parameters_in(row[0], constraints), parameters_in(row[1], constraints)};
  schema.min_inputs = required_count(schema.inputs);
  schema.min_outputs = required_count(schema.outputs);
  for (const std::string_view word : words_in(row[2])) {
    const Words parts = split(word, ':');
    schema.attributes.push_back(
        {std::string(parts[0]), static_cast<AttributeKind>(parse_integer(parts[1]).value()), parts[2] == "required"});
  }
  return schema;
}

std::int64_t limit_in(size_t column) { return parse_integer(row_of("# newest opset and IR version")[column]).value(); }

}  // namespace

const Schema* find_runtime_schema(const std::string& qualified_type) {
  static std::mutex mutex;
  static std::map<std::string, std::optional<Schema>> schemas;
  const std::scoped_lock lock(mutex);
  const auto [entry, added] = schemas.try_emplace(qualified_type);
  if (const Words row = added ? row_of(qualified_type) : Words(); row.size() == 4) entry->second = schema_in(row);
  return entry->second ? &*entry->second : nullptr;
}

bool is_runtime_layer(const Node& node) {
  constexpr std::array<std::string_view, 4> kWords{"Attention", "Conv", "Gemm", "MatMul"};
  return is_runtime_operator(node) && std::ranges::any_of(kWords, [&](std::string_view word) {
           return node.op_type.find(word) != std::string::npos;
         });
}

std::int64_t newest_runtime_opset() {
  static const std::int64_t opset = limit_in(0);
  return opset;
}

std::int64_t newest_runtime_ir_version() { return limit_in(1); }

}  // namespace onnxsmith
