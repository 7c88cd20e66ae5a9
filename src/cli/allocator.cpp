// A graph is many small allocations. Packaged builds of mimalloc do not all replace malloc, and its own operator new
// may abort instead of throwing. The other forms of new and delete call these.

#ifdef ONNXSMITH_MIMALLOC

#include <mimalloc.h>

#include <new>

void* operator new(std::size_t size) {
  if (void* memory = mi_malloc(size)) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { mi_free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { mi_free(memory); }

#endif
