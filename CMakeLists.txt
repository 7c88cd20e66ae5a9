cmake_minimum_required(VERSION 3.25...3.31)
project(onnxsmith VERSION 0.1.0 LANGUAGES CXX)

option(ONNXSMITH_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(ONNXSMITH_SANITIZE "Build with Clang's sanitizers, and build the fuzzer" OFF)
option(ONNXSMITH_UNITY "Compile each folder as one unit, which halves the time of a full build" ON)

set(ONNXSMITH_BUNDLE_FROM "" CACHE PATH "For a wheel: the prefix whose libraries are installed along")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# Fused multiply-adds would make folded weights depend on the machine.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  # As on x86-64, so that bytes compare alike.
  add_compile_options(-fsigned-char)
endif()

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(ONNX REQUIRED)
find_package(absl REQUIRED)
find_package(mimalloc QUIET)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
# Debian's CMake package of libzip fails unless its command-line tools are installed too.
find_library(ZIP_LIBRARY zip REQUIRED)
find_path(ZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(JPEG_LIBRARY turbojpeg REQUIRED)
find_library(PNG_LIBRARY png REQUIRED)
find_library(SOUND_LIBRARY sndfile REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
find_library(ONNXRUNTIME_LIBRARY onnxruntime REQUIRED)

# Sets `result` to the sources of the named folders under src/.
function(folder_sources result)
  list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/\\1/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR}/src)
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# Most of a source's time goes into its headers. Highway includes its kernel sources again for each instruction set.
set(CMAKE_UNITY_BUILD ${ONNXSMITH_UNITY})
set_source_files_properties(src/tensor/kernels.cpp src/tensor/float_kernels.cpp src/base/hash.cpp
  src/quantize/tile_kernels.cpp src/quantize/linear_algebra.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# What the library shares with the runtime worker, which must not load a second protobuf.
set(system_folder platform/posix)
if(WIN32)
  set(system_folder platform/windows)
endif()
folder_sources(support_sources base platform ${system_folder} tensor)
include(cmake/embed.cmake)
file(GLOB embedded_files CONFIGURE_DEPENDS src/ops/tables/* src/targets/tables/* src/cli/page/*)
embed_texts(${PROJECT_BINARY_DIR}/embedded_texts.inc ${embedded_files})
set_source_files_properties(src/base/embedded.cpp PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR})
function(add_support_library name)
  add_library(${name} STATIC ${support_sources} src/runtime/protocol.cpp)
  target_include_directories(${name} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
  target_include_directories(${name} SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
  target_link_libraries(${name} PUBLIC fmt::fmt Threads::Threads PRIVATE absl::strings hwy::hwy ${CMAKE_DL_LIBS})
endfunction()
add_support_library(onnxsmith_support)
set(worker_support onnxsmith_support)
if(ONNXSMITH_SANITIZE)
  include(cmake/sanitize.cmake)
  sanitize_with(onnxsmith_support)
  # The worker caps its memory, which AddressSanitizer's shadow cannot live with.
  set(worker_support onnxsmith_plain_support)
  add_support_library(${worker_support})
endif()

folder_sources(worker_sources runtime/worker runtime/ort/worker runtime/openvino/worker)
add_executable(onnxsmith_worker ${worker_sources})
set_target_properties(onnxsmith_worker PROPERTIES
  OUTPUT_NAME onnxsmith-runtime RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)
target_include_directories(onnxsmith_worker SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_link_libraries(onnxsmith_worker PRIVATE ${worker_support} nlohmann_json::nlohmann_json)

# No profile shows these folders, and they compile a third faster without -O2.
set(lightly_optimized $<$<CONFIG:Release>:-O1>)
folder_sources(cold_sources
  runtime transforms/custom transforms/edit transforms/expand transforms/legalize transforms/minimize
  transforms/opset targets analysis driver)
list(FILTER cold_sources EXCLUDE REGEX "runtime/protocol.cpp$")
add_library(onnxsmith_cold OBJECT ${cold_sources})
target_compile_options(onnxsmith_cold PRIVATE ${lightly_optimized})
target_link_libraries(onnxsmith_cold PRIVATE onnxsmith_support absl::flat_hash_map nlohmann_json::nlohmann_json)

folder_sources(library_sources
  ir format ops infer rewrite transforms/fuse transforms/repair transforms/retype transforms/simplify
  transforms/simplify/rules verify verify/samples precision quantize)
add_library(onnxsmith STATIC ${library_sources} $<TARGET_OBJECTS:onnxsmith_cold>)
add_library(onnxsmith::onnxsmith ALIAS onnxsmith)
target_include_directories(onnxsmith PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
include(cmake/onnx_schemas.cmake)
list_onnx_schemas(${PROJECT_BINARY_DIR}/onnx_schemas.inc)
target_include_directories(onnxsmith SYSTEM PRIVATE ${PROJECT_BINARY_DIR} ${ZIP_INCLUDE_DIR})
target_compile_features(onnxsmith PUBLIC cxx_std_20)
target_link_libraries(onnxsmith PRIVATE
  onnxsmith_support ONNX::onnx ONNX::onnx_proto ${ZIP_LIBRARY} ${JPEG_LIBRARY} ${PNG_LIBRARY} ${SOUND_LIBRARY}
  absl::flat_hash_map absl::flat_hash_set absl::function_ref absl::inlined_vector hwy::hwy
  $<BUILD_INTERFACE:Eigen3::Eigen>)
add_dependencies(onnxsmith onnxsmith_worker)
set(worker ${PROJECT_BINARY_DIR}/libexec/onnxsmith-runtime)
set(runtime ${ONNXRUNTIME_LIBRARY})
if(ONNXSMITH_BUNDLE_FROM)
  set(worker /libexec/onnxsmith-runtime)
  set(runtime /libexec/onnxsmith/libonnxruntime.so)
endif()
set_source_files_properties(src/runtime/locations.cpp PROPERTIES COMPILE_DEFINITIONS
  "ONNXSMITH_WORKER=\"${worker}\";ONNXSMITH_RUNTIME=\"${runtime}\"")
set_source_files_properties(src/driver/version.cpp PROPERTIES COMPILE_DEFINITIONS
  "ONNXSMITH_VERSION=\"${PROJECT_VERSION}\"")

folder_sources(cli_sources cli)
add_executable(onnxsmith_cli ${cli_sources})
set_target_properties(onnxsmith_cli PROPERTIES OUTPUT_NAME onnxsmith)
target_compile_options(onnxsmith_cli PRIVATE ${lightly_optimized})
target_link_libraries(onnxsmith_cli PRIVATE
  onnxsmith onnxsmith_support CLI11::CLI11 nlohmann_json::nlohmann_json)

target_link_options(onnxsmith_cli PRIVATE LINKER:--gc-sections)
if(CMAKE_SYSTEM_NAME STREQUAL Linux AND NOT ONNXSMITH_SANITIZE)
  # The loader searches some 75 libraries in turn for each symbol, and these two hold most of them.
  target_link_options(onnxsmith_cli PRIVATE LINKER:--no-as-needed,-lstdc++,-lc,--as-needed)
endif()

if(ONNXSMITH_SANITIZE)
  set_source_files_properties(src/cli/main.cpp PROPERTIES COMPILE_DEFINITIONS ONNXSMITH_SANITIZE)
elseif(mimalloc_FOUND)
  # The library leaves the choice of allocator to its user.
  target_link_libraries(onnxsmith_cli PRIVATE mimalloc)
  set_source_files_properties(src/cli/allocator.cpp PROPERTIES COMPILE_DEFINITIONS ONNXSMITH_MIMALLOC)
endif()

set_target_properties(onnxsmith_support ${worker_support} onnxsmith_worker onnxsmith_cold onnxsmith onnxsmith_cli
  PROPERTIES UNITY_BUILD_MODE GROUP)
set(CMAKE_UNITY_BUILD OFF)

if(WIN32)
  include(cmake/windows.cmake)
endif()
include(cmake/install.cmake)

if(ONNXSMITH_BUILD_TESTS)
  add_subdirectory(tests)
endif()
