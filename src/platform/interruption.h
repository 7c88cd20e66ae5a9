#pragma once

#include <string_view>

// Between the handlers of each system and what they have in common. All of it is safe in the handler of a signal.
namespace onnxsmith::native {

// Cleans up and ends the process, at once or when the last uninterrupted section closes.
void on_interrupt(int number, bool says_so);
[[noreturn]] void on_unreadable_input();

void write_to_stderr(std::string_view message);
void end_by_interrupt(int number);

}  // namespace onnxsmith::native
