#include "platform/block_cache.h"

#include <algorithm>
#include <cstdint>
#include <new>

#include "platform/system.h"

namespace onnxsmith {
namespace {

constexpr size_t kHugePage = 2 << 20;
constexpr size_t kAlignment = 64;

size_t rounded_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

}  // namespace

void* BlockCache::allocate(size_t size) {
  if (size > PTRDIFF_MAX) throw std::bad_alloc();
  if (size < 2 * kHugePage) return operator new(rounded_up(size + 1, kAlignment), std::align_val_t{kAlignment});
  size = rounded_up(size, kHugePage);
  const std::scoped_lock lock(mutex_);
  void* start = nullptr;
  if (const auto same = std::ranges::find(freed_, size, &Block::size); same != freed_.end()) {
    start = same->start;
    freed_.erase(same);
  } else {
    unmap_oldest(size);
    start = allocate_pages(size);
    if (start == nullptr) throw std::bad_alloc();
  }
  used_[start] = size;
  return start;
}

void BlockCache::release(void* block) {
  const std::scoped_lock lock(mutex_);
  const auto large = used_.find(block);
  if (large == used_.end()) return operator delete(block, std::align_val_t{kAlignment});
  freed_.push_back({block, large->second});
  used_.erase(large);
}

void BlockCache::trim() {
  const std::scoped_lock lock(mutex_);
  unmap_oldest(SIZE_MAX);
}

void BlockCache::unmap_oldest(size_t bytes) {
  for (size_t unmapped = 0; unmapped < bytes && !freed_.empty(); freed_.erase(freed_.begin())) {
    free_pages(freed_.front().start, freed_.front().size);
    unmapped += freed_.front().size;
  }
}

}  // namespace onnxsmith
