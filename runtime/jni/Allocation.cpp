// The little that the loader's sessions take from libstdc++, which the bridge must run without.
#include <cstdlib>
#include <new>

const std::nothrow_t std::nothrow{}; // NOLINT(bugprone-std-namespace-modification)

void *operator new(size_t bytes, const std::nothrow_t &) noexcept { return malloc(bytes); }
void *operator new[](size_t bytes, const std::nothrow_t &) noexcept { return malloc(bytes); }
void operator delete(void *memory) noexcept { free(memory); }
void operator delete(void *memory, size_t) noexcept { free(memory); }
void operator delete[](void *memory) noexcept { free(memory); }
void operator delete[](void *memory, size_t) noexcept { free(memory); }
