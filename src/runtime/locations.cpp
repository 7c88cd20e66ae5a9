#include "runtime/locations.h"

#include <cstdlib>
#include <filesystem>

#include "platform/system.h"

// The CMake package defines it in a program that embeds the library.
extern "C" [[gnu::weak]] const char* onnxsmith_prefix();

namespace onnxsmith {
namespace {

namespace fs = std::filesystem;

constexpr bool kIsWindows = kSystem == System::windows;

fs::path own_prefix() { return executable_path().parent_path().parent_path(); }

std::string installed(const char* file, const char* otherwise) {
  std::error_code ignored;
  for (const fs::path& prefix : {own_prefix(), fs::path(onnxsmith_prefix != nullptr ? onnxsmith_prefix() : "")}) {
    if (prefix.is_absolute() && fs::exists(prefix / file, ignored)) return (prefix / file).string();
  }
  return otherwise;
}

std::vector<fs::path> entries_of(const fs::path& folder, std::string_view beginning) {
  std::vector<fs::path> found;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; folder.is_absolute() && !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename().string().starts_with(beginning)) found.push_back(entry->path());
  }
  return found;
}

fs::path path_in(const char* variable) { return std::getenv(variable) != nullptr ? std::getenv(variable) : ""; }

struct PythonPackage {
  const char* name;
  const char* variable;  // our own package knows best which one its user imports, and says so here
  const char* folder;
  const char* library;  // a version may follow
};

std::vector<std::string> libraries_of(const PythonPackage& package) {
  std::vector<fs::path> places{path_in(package.variable)};
  for (const fs::path& prefix : {path_in("VIRTUAL_ENV"), own_prefix(), path_in("CONDA_PREFIX")}) {
    if (kIsWindows) places.push_back(prefix / "Lib" / "site-packages" / package.name);
    for (const fs::path& python : entries_of(prefix / "lib", "python3")) {
      for (const char* site : {"site-packages", "dist-packages"}) places.push_back(python / site / package.name);
    }
  }
  std::vector<std::string> paths;
  for (const fs::path& place : places) {
    for (const fs::path& library : entries_of(place / package.folder, package.library))
      paths.push_back(library.string());
  }
  return paths;
}

}  // namespace

// Windows looks for libraries beside the program, so there all is in one folder.
std::string worker_path() {
  return installed(kIsWindows ? "bin/onnxsmith-runtime.exe" : "libexec/onnxsmith-runtime", ONNXSMITH_WORKER);
}

std::vector<std::string> library_paths(EngineKind kind) {
  if (kind == EngineKind::openvino)
    return libraries_of(
        {"openvino", "ONNXSMITH_OPENVINO_PACKAGE", "libs", kIsWindows ? "openvino_c.dll" : "libopenvino_c."});
  // The packages of onnxruntime-gpu and onnxruntime-directml have this name too.
  std::vector<std::string> paths = libraries_of(
      {"onnxruntime", "ONNXSMITH_RUNTIME_PACKAGE", "capi", kIsWindows ? "onnxruntime.dll" : "libonnxruntime."});
  paths.push_back(
      installed(kIsWindows ? "bin/onnxruntime.dll" : "libexec/onnxsmith/libonnxruntime.so", ONNXSMITH_RUNTIME));
  return paths;
}

}  // namespace onnxsmith
