#pragma once

#include <stdexcept>
#include <string>

namespace onnxsmith {

// The values are the command line's exit statuses.
enum class ErrorKind {
  verification = 1,  // the result differs from the input, or had to be verified and could not be
  usage = 2,         // an option is wrong
  input = 3,         // the input is unreadable, invalid or over a limit
  output = 4,        // the output could not be written
};

// A failure that left the input, and any earlier output, as they were. what() names the cause and the next step.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace onnxsmith
