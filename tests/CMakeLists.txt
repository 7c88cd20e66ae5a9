find_package(GTest REQUIRED)

file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS *_test.cpp)
add_library(onnxsmith_fuzz_targets STATIC fuzz/targets.cpp)
target_include_directories(onnxsmith_fuzz_targets PUBLIC .)
target_link_libraries(onnxsmith_fuzz_targets PUBLIC onnxsmith onnxsmith_support)

add_executable(onnxsmith_tests ${unit_tests})
target_compile_definitions(onnxsmith_tests PRIVATE ONNXSMITH_TESTS="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(onnxsmith_tests PRIVATE onnxsmith_fuzz_targets hwy::hwy GTest::gtest_main)

if(WIN32)
  add_manifest(onnxsmith_tests)
endif()
# The rest is for this machine's own tests.
if(CMAKE_CROSSCOMPILING)
  return()
endif()

# Compiled in every build, so that the linters see it. Only a sanitized one has libFuzzer to link it with.
add_library(onnxsmith_fuzz_entry OBJECT fuzz/entry.cpp fuzz/model_mutator.cpp)
target_link_libraries(onnxsmith_fuzz_entry PUBLIC onnxsmith_fuzz_targets ONNX::onnx ONNX::onnx_proto)
if(ONNXSMITH_SANITIZE)
  target_compile_options(onnxsmith_fuzz_entry PRIVATE -fno-sanitize=all)
  add_executable(onnxsmith_fuzz)
  target_link_libraries(onnxsmith_fuzz PRIVATE onnxsmith_fuzz_entry -fsanitize=fuzzer)
endif()

# Helpers of the Python tests.
add_executable(onnxsmith_apply_rule support/apply_rule.cpp)
target_link_libraries(onnxsmith_apply_rule PRIVATE onnxsmith onnxsmith_support)
add_library(onnxsmith_die_at_rename MODULE support/die_at_rename.cpp)
add_library(onnxsmith_log_file_calls MODULE support/log_file_calls.cpp)
add_library(onnxsmith_note_telemetry MODULE support/note_telemetry.cpp)
add_library(onnxsmith_custom_ops MODULE support/custom_ops.cpp)
target_include_directories(onnxsmith_custom_ops SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
