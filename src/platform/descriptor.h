#pragma once

#include <cstdint>
#include <utility>

namespace onnxsmith {

// Owns a file descriptor, or a handle of Windows.
class Descriptor {
 public:
  explicit Descriptor(std::intptr_t number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() { close(); }

  // False if the system reports an error, as network file systems do for a late write.
  bool close() noexcept;

  int number() const { return static_cast<int>(number_); }
  void* handle() const { return reinterpret_cast<void*>(number_); }  // NOLINT(performance-no-int-to-ptr)
  explicit operator bool() const { return number_ >= 0; }

 private:
  std::intptr_t number_;
};

}  // namespace onnxsmith
