find_package(GTest REQUIRED)

file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS *_test.cpp)
add_executable(onnxsmith_tests ${unit_tests})
target_include_directories(onnxsmith_tests PRIVATE .)
target_link_libraries(onnxsmith_tests PRIVATE onnxsmith onnxsmith_support hwy::hwy GTest::gtest_main)

# Helpers of the Python tests.
add_executable(onnxsmith_apply_rule support/apply_rule.cpp)
target_link_libraries(onnxsmith_apply_rule PRIVATE onnxsmith onnxsmith_support)
add_library(onnxsmith_die_at_rename MODULE support/die_at_rename.cpp)
