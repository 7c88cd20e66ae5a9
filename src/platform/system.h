#pragma once

#include <cstdint>
#include <cstdio>
#include <string>

// Facts about the machine and the process.
namespace onnxsmith {

// errno, in words.
std::string last_system_error();

unsigned available_cores();
std::uint64_t physical_memory();
std::string executable_path();

bool is_terminal(std::FILE* stream);
// True on a terminal that can show it, unless NO_COLOR is set.
bool wants_colour(std::FILE* stream);

void set_environment_variable(const char* name, const char* value);

// Loads a shared library for good, and finds a symbol in it. Throws std::runtime_error.
void* load_symbol(const std::string& library, const char* symbol);

}  // namespace onnxsmith
