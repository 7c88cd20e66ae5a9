#pragma once

#include <cstdio>
#include <optional>

// The standard streams.
namespace onnxsmith {

// For programs: makes pipes and files carry bytes unchanged.
void prepare_standard_streams();

// One that understands escape sequences.
bool is_terminal(std::FILE* stream);
// True on a terminal, unless NO_COLOR is set.
bool wants_colour(std::FILE* stream);

// Not through a stream, whose lock would hold up the flushing at exit. Nothing at the end.
std::optional<char> read_byte_from_stdin();

}  // namespace onnxsmith
