# With ONNXSMITH_SANITIZE, everything that links `target` is built for AddressSanitizer, UBSan and libFuzzer.
function(sanitize_with target)
  set(checks -fsanitize=address,undefined,float-cast-overflow,fuzzer-no-link -fno-sanitize-recover=all)
  target_compile_options(${target} PUBLIC ${checks} -O1 -gline-tables-only -gdwarf-4 -fno-omit-frame-pointer)
  target_link_options(${target} PUBLIC ${checks})
  # Abseil's tables would otherwise get another layout than that of its compiled library.
  target_compile_definitions(${target} PUBLIC _GLIBCXX_ASSERTIONS NDEBUG_SANITIZER)
  set(is_program $<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>)
  target_sources(${target} INTERFACE
    $<BUILD_INTERFACE:$<${is_program}:${PROJECT_SOURCE_DIR}/tests/support/sanitizer_options.cpp>>)
endfunction()
