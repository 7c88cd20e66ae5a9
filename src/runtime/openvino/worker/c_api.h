#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "platform/system.h"

// The part of OpenVINO's C API that is used, as it has been since 2025.1. It is declared here, so that building needs
// nothing of OpenVINO.
namespace onnxsmith::ov {

struct Core;
struct Model;
struct CompiledModel;
struct Request;
struct Port;
struct Tensor;

using Code = int;  // 0 for success
inline constexpr Code kInvalidArgument = -14;
using ElementType = unsigned;

struct Version {
  const char* build;
  const char* description;
};

struct Devices {
  char** names;
  std::size_t count;
};

struct Shape {
  std::int64_t rank;
  std::int64_t* dims;
};

// Both ends are -1 for any size.
struct Interval {
  std::int64_t least;
  std::int64_t most;
};

struct PartialShape {
  Interval rank;
  Interval* dims;
};

struct NodeProfile {
  enum Status : unsigned { not_run, optimized_out, executed } status;
  std::int64_t microseconds;  // the mean of all runs so far
  std::int64_t cpu_microseconds;
  const char* name;
  const char* kernel;
  const char* type;
};

struct Profile {
  NodeProfile* nodes;
  std::size_t count;
};

// Finds every function as it is made, and throws std::runtime_error if one is missing.
struct Api {
  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(load_symbol(library, name));
  }

  // Throws std::runtime_error for a failure.
  void check(Code code) const {
    if (code == 0) return;
    // That one sets no message, and the last would be of an earlier failure.
    const char* message = code == kInvalidArgument ? nullptr : last_message();
    const std::unique_ptr<const char, void (*)(const char*)> owner(message, free_text);
    throw std::runtime_error(message != nullptr && *message != '\0' ? message : describe(code));
  }

  std::string library;

#define ONNXSMITH_FUNCTION(member, name, ...) std::add_pointer_t<__VA_ARGS__> member = find<__VA_ARGS__>(name)
  ONNXSMITH_FUNCTION(get_version, "ov_get_openvino_version", Code(Version*));
  ONNXSMITH_FUNCTION(last_message, "ov_get_last_err_msg", const char*());
  ONNXSMITH_FUNCTION(describe, "ov_get_error_info", const char*(Code));
  ONNXSMITH_FUNCTION(free_text, "ov_free", void(const char*));

  ONNXSMITH_FUNCTION(create_core, "ov_core_create", Code(Core**));
  ONNXSMITH_FUNCTION(list_devices, "ov_core_get_available_devices", Code(const Core*, Devices*));
  ONNXSMITH_FUNCTION(free_devices, "ov_available_devices_free", void(Devices*));
  ONNXSMITH_FUNCTION(read_file, "ov_core_read_model", Code(const Core*, const char*, const char*, Model**));
  ONNXSMITH_FUNCTION(read_bytes, "ov_core_read_model_from_memory_buffer",
                     Code(const Core*, const char*, std::size_t, const Tensor*, Model**));
  // So many texts follow: the name of a property, its value, and so on.
  ONNXSMITH_FUNCTION(compile, "ov_core_compile_model",
                     Code(const Core*, const Model*, const char*, std::size_t, CompiledModel**, ...));

  ONNXSMITH_FUNCTION(count_inputs, "ov_model_inputs_size", Code(const Model*, std::size_t*));
  ONNXSMITH_FUNCTION(input_at, "ov_model_const_input_by_index", Code(const Model*, std::size_t, Port**));
  ONNXSMITH_FUNCTION(input_named, "ov_model_const_input_by_name", Code(const Model*, const char*, Port**));
  ONNXSMITH_FUNCTION(reshape, "ov_model_reshape", Code(const Model*, const char**, const PartialShape*, std::size_t));
  ONNXSMITH_FUNCTION(free_model, "ov_model_free", void(Model*));

  ONNXSMITH_FUNCTION(port_name, "ov_port_get_any_name", Code(const Port*, char**));
  ONNXSMITH_FUNCTION(port_shape, "ov_port_get_partial_shape", Code(const Port*, PartialShape*));
  ONNXSMITH_FUNCTION(free_partial_shape, "ov_partial_shape_free", void(PartialShape*));
  ONNXSMITH_FUNCTION(free_port, "ov_output_const_port_free", void(Port*));

  ONNXSMITH_FUNCTION(create_request, "ov_compiled_model_create_infer_request", Code(const CompiledModel*, Request**));
  ONNXSMITH_FUNCTION(free_compiled, "ov_compiled_model_free", void(CompiledModel*));

  ONNXSMITH_FUNCTION(set_tensor, "ov_infer_request_set_tensor", Code(Request*, const char*, const Tensor*));
  ONNXSMITH_FUNCTION(get_tensor, "ov_infer_request_get_tensor", Code(const Request*, const char*, Tensor**));
  ONNXSMITH_FUNCTION(infer, "ov_infer_request_infer", Code(Request*));
  ONNXSMITH_FUNCTION(get_profile, "ov_infer_request_get_profiling_info", Code(const Request*, Profile*));
  ONNXSMITH_FUNCTION(free_profile, "ov_profiling_info_list_free", void(Profile*));
  ONNXSMITH_FUNCTION(free_request, "ov_infer_request_free", void(Request*));

  ONNXSMITH_FUNCTION(create_tensor, "ov_tensor_create", Code(ElementType, Shape, Tensor**));
  ONNXSMITH_FUNCTION(tensor_type, "ov_tensor_get_element_type", Code(const Tensor*, ElementType*));
  ONNXSMITH_FUNCTION(tensor_shape, "ov_tensor_get_shape", Code(const Tensor*, Shape*));
  ONNXSMITH_FUNCTION(tensor_count, "ov_tensor_get_size", Code(const Tensor*, std::size_t*));
  ONNXSMITH_FUNCTION(tensor_data, "ov_tensor_data", Code(const Tensor*, void**));
  ONNXSMITH_FUNCTION(free_shape, "ov_shape_free", Code(Shape*));
  ONNXSMITH_FUNCTION(free_tensor, "ov_tensor_free", void(Tensor*));
#undef ONNXSMITH_FUNCTION
};

}  // namespace onnxsmith::ov
