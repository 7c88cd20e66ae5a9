#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <vector>

namespace onnxsmith {

// Memory for tensors. A runtime frees and allocates large blocks for every node, and fresh pages would cost it a third
// of its time, so freed blocks are used again. They make way for blocks of other sizes, and so add little to the peak.
class BlockCache {
 public:
  // Aligned for any vector instruction. Throws std::bad_alloc.
  void* allocate(size_t size);
  void release(void* block);
  // Returns the freed blocks to the system.
  void trim();

 private:
  struct Block {
    void* start;
    size_t size;
  };

  void unmap_oldest(size_t bytes);

  std::mutex mutex_;
  std::map<void*, size_t> used_;
  std::vector<Block> freed_;  // the oldest first
};

}  // namespace onnxsmith
