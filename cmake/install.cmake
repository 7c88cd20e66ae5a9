include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# A wheel's data folder is unpacked into the environment's prefix, so its layout is that of any installation.
# Its libraries stay out of lib/, which `pip install --target` drops.
set(root "")
if(ONNXSMITH_BUNDLE_FROM)
  set(root ${SKBUILD_DATA_DIR}/)
  set_target_properties(onnxsmith_cli onnxsmith_worker PROPERTIES INSTALL_RPATH "$ORIGIN/../libexec/onnxsmith")
else()
  set_target_properties(onnxsmith_cli onnxsmith_worker PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()
install(TARGETS onnxsmith_cli DESTINATION ${root}bin)
install(TARGETS onnxsmith_worker DESTINATION ${root}libexec)

if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(TARGET onnxsmith_cli POST_BUILD
    COMMAND onnxsmith_cli completion bash > completion.bash COMMAND onnxsmith_cli completion zsh > completion.zsh)
  install(FILES ${PROJECT_BINARY_DIR}/completion.bash
    DESTINATION ${root}share/bash-completion/completions RENAME onnxsmith)
  install(FILES ${PROJECT_BINARY_DIR}/completion.zsh DESTINATION ${root}share/zsh/site-functions RENAME _onnxsmith)
endif()

if(ONNXSMITH_BUNDLE_FROM)
  # INSTALL_RPATH leaves the entry that the toolchain's compiler adds by itself.
  foreach(program IN ITEMS bin/onnxsmith libexec/onnxsmith-runtime)
    install(CODE "file(RPATH_SET FILE [[${root}${program}]] NEW_RPATH [[$ORIGIN/../libexec/onnxsmith]])")
  endforeach()
  install(CODE "execute_process(COMMAND [[${Python_EXECUTABLE}]] -m devtools.bundle [[${root}]] [[${ONNXSMITH_BUNDLE_FROM}]]
    WORKING_DIRECTORY [[${PROJECT_SOURCE_DIR}]] COMMAND_ERROR_IS_FATAL ANY)")
  return()
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/onnxsmith)
install(TARGETS onnxsmith onnxsmith_support EXPORT onnxsmith)
install(DIRECTORY include/onnxsmith TYPE INCLUDE)
install(EXPORT onnxsmith NAMESPACE onnxsmith:: FILE onnxsmithTargets.cmake DESTINATION ${package_folder})
configure_package_config_file(cmake/onnxsmithConfig.cmake.in onnxsmithConfig.cmake INSTALL_DESTINATION ${package_folder})
write_basic_package_version_file(onnxsmithConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/onnxsmithConfig.cmake ${PROJECT_BINARY_DIR}/onnxsmithConfigVersion.cmake
  DESTINATION ${package_folder})
