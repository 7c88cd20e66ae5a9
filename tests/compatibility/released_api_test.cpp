// The C++ API of release 0.1. Removing, retyping or reordering any of it stops this file from compiling.

#include <gtest/gtest.h>

#include <algorithm>
#include <tuple>
#include <type_traits>

#include "onnxsmith/compare.h"
#include "onnxsmith/error.h"
#include "onnxsmith/inspect.h"
#include "onnxsmith/onnxsmith.h"
#include "onnxsmith/options.h"
#include "onnxsmith/report.h"

// In a namespace of its own, so that no name added to the library can clash with one here.
namespace onnxsmith::released {
namespace {

using std::int64_t, std::uint64_t, std::map, std::optional, std::string, std::vector, std::filesystem::path;
using Texts = vector<string>;
using Dims = map<string, int64_t>;
using Shapes = map<string, vector<int64_t>>;

// Empty, absent, zero or false. RELEASED specialises it for each struct.
template <class Type>
void expect_default(const Type& value) {
  if constexpr (requires { value.empty(); }) {
    EXPECT_TRUE(value.empty());
  } else {
    EXPECT_FALSE(static_cast<bool>(value));
  }
}

template <class Declared, class Released>
Released member(const char* name, const Declared& value, const optional<Released>& released_default = {}) {
  static_assert(std::is_same_v<Declared, Released>, "a released member has another type");
  SCOPED_TRACE(name);
  if constexpr (std::is_scalar_v<Released>) {
    EXPECT_EQ(value, released_default.value_or(Released()));
  } else {
    expect_default(value);
  }
  return value;
}

// Designated initialisers compile only in the order of the members, and leave room for new ones.
#define MEMBER(name, ...) .name = member<decltype(fresh.name), __VA_ARGS__>(#name, fresh.name)
#define MEMBER_WITH_DEFAULT(name, Type, value) .name = member<decltype(fresh.name), Type>(#name, fresh.name, value)
#define RELEASED(Struct, ...)                \
  template <>                                \
  void expect_default(const Struct& fresh) { \
    std::ignore = Struct{__VA_ARGS__};       \
  }                                          \
  TEST(ReleasedStruct, Struct) {             \
    const Struct fresh;                      \
    expect_default(fresh);                   \
  }

// clang-format off

// options.h

RELEASED(SampleRange,
  MEMBER(low, double),
  MEMBER_WITH_DEFAULT(high, double, 1))

RELEASED(VerifyOptions,
  MEMBER(tolerance, optional<double>),
  MEMBER(seed, uint64_t),
  MEMBER(sample_shapes, Shapes),
  MEMBER(sample_ranges, map<string, SampleRange>),
  MEMBER(sample_inputs, vector<path>),
  MEMBER(runtime_library, path),
  MEMBER(assume_values, map<string, vector<double>>),
  MEMBER(provider, string))

RELEASED(OptimizeOptions,
  MEMBER(output, path),
  MEMBER(in_place, bool),
  MEMBER(dry_run, bool),
  MEMBER(external_data, bool),
  MEMBER(freeze_initializers, bool),
  MEMBER(opset, optional<int64_t>),
  MEMBER(dims, Dims),
  MEMBER(input_shapes, Shapes),
  MEMBER(fold_limit, optional<uint64_t>),
  MEMBER(enable, Texts),
  MEMBER(disable, Texts),
  MEMBER(only, Texts),
  MEMBER(precision, optional<Precision>),
  MEMBER(convert_io, bool),
  MEMBER(weights_only, bool),
  MEMBER(keep_fp32, Texts),
  MEMBER_WITH_DEFAULT(verify, bool, true),
  MEMBER(require_verified, bool),
  MEMBER(strict, bool),
  MEMBER(verification, VerifyOptions),
  MEMBER(progress, ProgressCallback),
  MEMBER(target, string),
  MEMBER(minimize, optional<Minimize>),
  MEMBER(trace, bool),
  MEMBER(inputs, Texts),
  MEMBER(outputs, Texts),
  MEMBER(add_output, Texts),
  MEMBER(drop_unused_inputs, bool),
  MEMBER(rename, map<string, string>),
  MEMBER(set_metadata, map<string, string>),
  MEMBER(dynamic_batch, optional<string>),
  MEMBER(rules, vector<path>),
  MEMBER(explain, Texts))

RELEASED(CheckOptions,
  MEMBER(target, string),
  MEMBER(dims, Dims),
  MEMBER(input_shapes, Shapes))

// report.h

RELEASED(RuleDescription,
  MEMBER(name, string),
  MEMBER(phase, string),
  MEMBER(summary, string),
  MEMBER_WITH_DEFAULT(fidelity, Fidelity, Fidelity::exact),
  MEMBER(required, bool),
  MEMBER(opt_in, bool))

RELEASED(NeuroGolfScore,
  MEMBER(accepted, bool),
  MEMBER(reason, string),
  MEMBER(memory, optional<uint64_t>),
  MEMBER(params, optional<uint64_t>),
  MEMBER(score, optional<double>))

RELEASED(ModelSummary,
  MEMBER(nodes, uint64_t),
  MEMBER(bytes, uint64_t),
  MEMBER(operators, map<string, uint64_t>),
  MEMBER(intermediate_bytes, optional<uint64_t>),
  MEMBER(neurogolf, optional<NeuroGolfScore>))

RELEASED(Change,
  MEMBER(rule, string),
  MEMBER_WITH_DEFAULT(fidelity, Fidelity, Fidelity::exact),
  MEMBER(count, uint64_t),
  MEMBER(bytes_saved, int64_t),
  MEMBER(examples, Texts))

RELEASED(Withdrawal,
  MEMBER(rule, string),
  MEMBER(node, string))

RELEASED(Verification,
  MEMBER_WITH_DEFAULT(status, VerificationStatus, VerificationStatus::skipped),
  MEMBER(reason, string),
  MEMBER(max_error, optional<double>),
  MEMBER(tolerance, optional<double>),
  MEMBER(runtime_version, string),
  MEMBER(samples, Texts),
  MEMBER(notes, Texts),
  MEMBER(provider, string))

RELEASED(ValueError,
  MEMBER(value, string),
  MEMBER(node, string),
  MEMBER(error, double))

RELEASED(Fp32Region,
  MEMBER(reason, string),
  MEMBER(nodes, Texts))

RELEASED(PrecisionSummary,
  MEMBER_WITH_DEFAULT(target, Precision, Precision::fp16),
  MEMBER(weight_share, optional<double>),
  MEMBER(multiply_add_share, optional<double>),
  MEMBER(kept_fp32, vector<Fp32Region>))

RELEASED(Finding,
  MEMBER_WITH_DEFAULT(severity, Severity, Severity::error),
  MEMBER(code, string),
  MEMBER(node, string),
  MEMBER(message, string),
  MEMBER(fix, string))

RELEASED(TargetSummary,
  MEMBER(name, string),
  MEMBER(source, string),
  MEMBER(pieces, uint64_t))

RELEASED(CheckReport,
  MEMBER(input, path),
  MEMBER(findings, vector<Finding>),
  MEMBER(target, optional<TargetSummary>),
  MEMBER(pieces_after_optimize, optional<uint64_t>))

RELEASED(OptimizeReport,
  MEMBER(input, path),
  MEMBER(output, path),
  MEMBER(written, bool),
  MEMBER(before, ModelSummary),
  MEMBER(after, ModelSummary),
  MEMBER(changes, vector<Change>),
  MEMBER(withdrawn, vector<Withdrawal>),
  MEMBER(warnings, Texts),
  MEMBER(suggestions, Texts),
  MEMBER(precision, optional<PrecisionSummary>),
  MEMBER(verification, Verification),
  MEMBER(target, optional<TargetSummary>),
  MEMBER(findings, vector<Finding>),
  MEMBER(assumptions, Texts),
  MEMBER(trace, vector<ValueError>),
  MEMBER(explanations, Texts))

// inspect.h

RELEASED(InspectOptions,
  MEMBER(dims, Dims),
  MEMBER(input_shapes, Shapes),
  MEMBER(target, string),
  MEMBER(nodes, bool))

RELEASED(Figure,
  MEMBER(value, optional<uint64_t>),
  MEMBER(depends_on, Texts))

RELEASED(Port,
  MEMBER(name, string),
  MEMBER(type, string))

RELEASED(WeightInfo,
  MEMBER(name, string),
  MEMBER(type, string),
  MEMBER(bytes, uint64_t),
  MEMBER(reader, string),
  MEMBER(duplicate_of, string))

RELEASED(WeightTotal,
  MEMBER(parameters, uint64_t),
  MEMBER(bytes, uint64_t))

RELEASED(NodeInfo,
  MEMBER(name, string),
  MEMBER(op, string),
  MEMBER(outputs, vector<Port>),
  MEMBER(macs, optional<uint64_t>),
  MEMBER(live_bytes, optional<uint64_t>))

RELEASED(InspectReport,
  MEMBER(input, path),
  MEMBER(producer, string),
  MEMBER(ir_version, int64_t),
  MEMBER(opsets, Dims),
  MEMBER(inputs, vector<Port>),
  MEMBER(outputs, vector<Port>),
  MEMBER(summary, ModelSummary),
  MEMBER(parameters, uint64_t),
  MEMBER(weight_bytes, uint64_t),
  MEMBER(weights_by_type, map<string, WeightTotal>),
  MEMBER(weights, vector<WeightInfo>),
  MEMBER(macs, Figure),
  MEMBER(intermediate_bytes, Figure),
  MEMBER(peak_bytes, Figure),
  MEMBER(node_list, vector<NodeInfo>),
  MEMBER(findings, vector<Finding>),
  MEMBER(neurogolf, optional<NeuroGolfScore>))

// compare.h

RELEASED(CompareOptions,
  MEMBER(verification, VerifyOptions),
  MEMBER(trace, bool))

RELEASED(CompareReport,
  MEMBER(a, path),
  MEMBER(b, path),
  MEMBER(summary_a, ModelSummary),
  MEMBER(summary_b, ModelSummary),
  MEMBER(interface_changes, Texts),
  MEMBER(changed_weights, Texts),
  MEMBER(verification, Verification),
  MEMBER(outputs, vector<ValueError>),
  MEMBER(first_difference, optional<ValueError>),
  MEMBER(trace, vector<ValueError>))

// clang-format on

template <class Enum>
vector<int> numbers(std::initializer_list<Enum> enumerators) {
  static_assert(std::is_same_v<std::underlying_type_t<Enum>, int> && !std::is_convertible_v<Enum, int>);
  vector<int> values;
  for (const Enum each : enumerators) values.push_back(static_cast<int>(each));
  return values;
}

TEST(ReleasedApi, EnumeratorsKeepTheirNumbers) {
  EXPECT_EQ(numbers({ErrorKind::verification, ErrorKind::usage, ErrorKind::input, ErrorKind::output}),
            (vector{1, 2, 3, 4}));
  EXPECT_EQ(numbers({Precision::fp16, Precision::bf16, Precision::fp32}), (vector{0, 1, 2}));
  EXPECT_EQ(numbers({Minimize::size, Minimize::memory}), (vector{0, 1}));
  EXPECT_EQ(numbers({Fidelity::exact, Fidelity::rounding, Fidelity::assumed}), (vector{0, 1, 2}));
  EXPECT_EQ(numbers({Severity::note, Severity::warning, Severity::error}), (vector{0, 1, 2}));
  EXPECT_EQ(numbers({VerificationStatus::verified, VerificationStatus::differs, VerificationStatus::unverified,
                     VerificationStatus::skipped}),
            (vector{0, 1, 2, 3}));
}

static_assert(std::is_same_v<ProgressCallback, std::function<void(std::string_view, double)>>);

TEST(ReleasedApi, ARangeCanBeGivenByPosition) {
  const SampleRange range{2, 3};
  EXPECT_EQ(range.low, 2);
  EXPECT_EQ(range.high, 3);
}

TEST(ReleasedApi, ErrorsKeepTheirBasesAndAccessors) {
  static_assert(std::is_convertible_v<Error*, std::runtime_error*> && std::is_copy_constructible_v<Error>);
  static_assert(std::is_convertible_v<VerificationError*, Error*> && std::is_copy_constructible_v<VerificationError>);
  ErrorKind (Error::* const kind)() const noexcept = &Error::kind;
  const OptimizeReport& (VerificationError::* const report)() const noexcept = &VerificationError::report;

  const Error error(ErrorKind::output, string("full"));
  EXPECT_EQ((error.*kind)(), ErrorKind::output);
  EXPECT_STREQ(error.what(), "full");

  const VerificationError failure(string("differs"), OptimizeReport{.input = "model.onnx"});
  EXPECT_EQ(failure.kind(), ErrorKind::verification);
  EXPECT_STREQ(failure.what(), "differs");
  EXPECT_EQ((failure.*report)().input, "model.onnx");
}

template <class Call>
optional<ErrorKind> failure_of(Call call) {
  try {
    call();
  } catch (const Error& error) {
    return error.kind();
  }
  return std::nullopt;
}

// A pointer picks its signature from any overloads. A new overload must not make `{}` ambiguous.
TEST(ReleasedApi, TheFourCallsKeepTheirSignaturesAndThrowError) {
  OptimizeReport (*const optimize_with)(const path&, const OptimizeOptions&) = &optimize;
  CheckReport (*const check_with)(const path&, const CheckOptions&) = &check;
  InspectReport (*const inspect_with)(const path&, const InspectOptions&) = &inspect;
  CompareReport (*const compare_with)(const path&, const path&, const CompareOptions&) = &compare;
  static_assert(requires {
    optimize("a");
    optimize("a", {});
    check("a");
    check("a", {});
    inspect("a");
    inspect("a", {});
    compare("a", "b");
    compare("a", "b", {});
  });

  const path missing = path(testing::TempDir()) / "onnxsmith-no-such-model.onnx";
  EXPECT_EQ(failure_of([&] { optimize_with(missing, {}); }), ErrorKind::input);
  EXPECT_EQ(failure_of([&] { check_with(missing, {}); }), ErrorKind::input);
  EXPECT_EQ(failure_of([&] { inspect_with(missing, {}); }), ErrorKind::input);
  EXPECT_EQ(failure_of([&] { compare_with(missing, missing, {}); }), ErrorKind::input);
}

TEST(ReleasedApi, TheListsKeepTheirSignatures) {
  Texts (*const list_targets)() = &targets;
  vector<RuleDescription> (*const list_rules)() = &rules;
  std::string_view (*const get_version)() = &version;

  const Texts released{"tensorrt", "tensorrt:11", "tensorrt:10", "tensorrt:8.6", "tensorrt:8.2",
                       "webgpu",   "directml",    "cuda",        "cpu",          "neurogolf"};
  Texts listed = list_targets();
  std::erase_if(listed, [&](const string& name) { return std::ranges::count(released, name) == 0; });
  EXPECT_EQ(listed, released);
  EXPECT_EQ(std::ranges::count(list_rules(), "fold-constants", &RuleDescription::name), 1);
  EXPECT_FALSE(get_version().empty());
}

}  // namespace
}  // namespace onnxsmith::released
