// OpenMP's host code. The device is the CPU, its memory is the host's, and work ends before its call returns.
#include "host/facts.h"
#include <omp.h>

#include <chrono>
#include <cstring>
#include <new>

namespace host {

// A queue is only a number of threads.
typedef size_t Queue;
typedef std::chrono::steady_clock::time_point Mark;

inline std::vector<Facts> devices() {
    Facts cpu;
    cpu.name = "the CPU", cpu.type = "cpu", cpu.platform = "OpenMP", cpu.driver = std::to_string(_OPENMP);
    // GCC compares and selects one item at a time in a vector that is wider than a register.
#if defined(__clang__)
#elif defined(__AVX512F__)
    cpu.max_vector_bytes = 64;
#elif defined(__AVX2__)
    cpu.max_vector_bytes = 32;
#else
    cpu.max_vector_bytes = 16;
#endif
    return {cpu};
}

inline int team_size;

inline int open(int, int threads) {
    omp_set_dynamic(0);
#pragma omp parallel num_threads(threads ? threads : omp_get_max_threads())
#pragma omp single
    team_size = omp_get_num_threads();
    return team_size;
}

inline void *allocate(size_t bytes) { return operator new(bytes, std::align_val_t(ALIGNMENT)); }
inline void release(void *memory) { operator delete(memory, std::align_val_t(ALIGNMENT)); }
inline void *allocate_pinned(size_t bytes) { return allocate(bytes); }
inline void release_pinned(void *memory) { release(memory); }
inline size_t free_bytes() { return 0; }

inline Queue new_queue() { return team_size; }
inline void copy(Queue, void *to, const void *from, size_t bytes) { std::memcpy(to, from, bytes); }
inline void fill(Queue, void *to, int byte, size_t bytes) { std::memset(to, byte, bytes); }
inline void finish(Queue) {}

inline Mark mark(Queue) { return std::chrono::steady_clock::now(); }
inline double seconds(Mark start, Mark end) { return std::chrono::duration<double>(end - start).count(); }
inline void forget(Mark) {}

}  // namespace host
