enable_language(RC)

function(add_manifest program)
  target_sources(${program} PRIVATE ${PROJECT_SOURCE_DIR}/src/platform/windows/program.rc)
  # As much as Linux gives, which the limits on nesting count on.
  target_link_options(${program} PRIVATE LINKER:--stack,8388608)
endfunction()

add_manifest(onnxsmith_cli)
add_manifest(onnxsmith_worker)
set_target_properties(onnxsmith_worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Windows 10, which can start a process inside a job.
target_compile_definitions(onnxsmith_support PRIVATE _WIN32_WINNT=0x0A00)
