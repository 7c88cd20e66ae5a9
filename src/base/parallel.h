#pragma once

#include <cstddef>
#include <functional>

namespace onnxsmith {

// Calls `work`, which must not throw, once for each index below `count`, on up to `threads` threads.
void parallel_for(size_t count, size_t threads, const std::function<void(size_t)>& work);

}  // namespace onnxsmith
