#include "platform/block_cache.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <new>

namespace onnxsmith {
namespace {

constexpr size_t kHugePage = 2 << 20;
constexpr size_t kAlignment = 64;

size_t rounded_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

}  // namespace

void* BlockCache::allocate(size_t size) {
  if (size > PTRDIFF_MAX) throw std::bad_alloc();
  if (size < 2 * kHugePage) {
    void* small = std::aligned_alloc(kAlignment, rounded_up(size + 1, kAlignment));
    if (small == nullptr) throw std::bad_alloc();
    return small;
  }
  size = rounded_up(size, kHugePage);
  const std::scoped_lock lock(mutex_);
  void* start = nullptr;
  if (const auto same = std::ranges::find(freed_, size, &Block::size); same != freed_.end()) {
    start = same->start;
    freed_.erase(same);
  } else {
    unmap_oldest(size);
    start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    madvise(start, size, MADV_HUGEPAGE);
  }
  used_[start] = size;
  return start;
}

void BlockCache::release(void* block) {
  const std::scoped_lock lock(mutex_);
  const auto large = used_.find(block);
  if (large == used_.end()) return std::free(block);
  freed_.push_back({block, large->second});
  used_.erase(large);
}

void BlockCache::trim() {
  const std::scoped_lock lock(mutex_);
  unmap_oldest(SIZE_MAX);
}

void BlockCache::unmap_oldest(size_t bytes) {
  for (size_t unmapped = 0; unmapped < bytes && !freed_.empty(); freed_.erase(freed_.begin())) {
    munmap(freed_.front().start, freed_.front().size);
    unmapped += freed_.front().size;
  }
}

}  // namespace onnxsmith
