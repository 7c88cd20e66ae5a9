#pragma once

#include <memory>

namespace onnxsmith {

// A unique_ptr through which a const owner cannot change what it owns.
template <class Object>
class Owned {
 public:
  Owned() = default;
  Owned(std::unique_ptr<Object> object) : object_(std::move(object)) {}

  explicit operator bool() const { return object_ != nullptr; }
  Object& operator*() { return *object_; }
  const Object& operator*() const { return *object_; }
  Object* operator->() { return object_.get(); }
  const Object* operator->() const { return object_.get(); }
  const Object* get() const { return object_.get(); }
  void reset() { object_.reset(); }

 private:
  std::unique_ptr<Object> object_;
};

}  // namespace onnxsmith
