#pragma once

#include <string_view>
#include <utility>

#include "format/wire_writer.h"
#include "ir/model.h"

// Types and value declarations, in and out.
namespace onnxsmith {

// A negative dim stays as it was written, though it means "unknown".
Type read_type(std::string_view message, Model& model);

// The value's name, and what is declared of it.
std::pair<std::string_view, Declaration> read_value_info(std::string_view message, Model& model);

// A dim that is neither a constant nor a named symbol is written as unknown.
void write_value_info(WireWriter& writer, std::string_view name, const Declaration& declared);

}  // namespace onnxsmith
