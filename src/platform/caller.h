#pragma once

#include <optional>
#include <string>
#include <vector>

// The Python package hands its arguments over on stdin, since the system limits the length of a command line, and
// keeps that pipe open, so that this process can tell when its caller has gone.
namespace onnxsmith {

// Reads a line with a count of bytes, and then that many: the arguments, each followed by a zero byte.
// Nothing if they are malformed or cut short.
std::optional<std::vector<std::string>> read_arguments_from_stdin();

// From now on, the end of stdin terminates this process.
void terminate_with_stdin();
// Whether that has been called.
bool has_caller();
// After it: waits for a further line on stdin.
std::string next_line_from_caller();

}  // namespace onnxsmith
