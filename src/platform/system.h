#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <system_error>

// Facts about the machine and the process.
namespace onnxsmith {

enum class System { posix, macos, windows };
#if defined(_WIN32)
inline constexpr System kSystem = System::windows;
#elif defined(__APPLE__)
inline constexpr System kSystem = System::macos;
#else
inline constexpr System kSystem = System::posix;
#endif

unsigned available_cores();
// That of the machine, or the limit of the container if that is less.
std::uint64_t available_memory();
std::filesystem::path executable_path();

// The folder for temporary files, and the variable that moves it.
std::filesystem::path scratch_folder();
inline constexpr const char* kScratchVariable = kSystem == System::windows ? "TMP" : "TMPDIR";

bool is_out_of_space(const std::error_code& error);
bool is_held_by_another(const std::error_code& error);

void set_environment_variable(const char* name, const char* value);

// Loads a shared library for good, and finds a symbol in it. Throws std::runtime_error.
void* load_symbol(const std::string& library, const char* symbol);

// Fresh pages, straight from the system. Null if there are none.
void* allocate_pages(size_t size);
void free_pages(void* start, size_t size);

}  // namespace onnxsmith
