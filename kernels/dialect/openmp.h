// C++ with OpenMP, on a CPU. A work-group is one thread, which works on vectors, and the CPU's threads share the groups.
#include "dialect/cpp.h"

static_assert(WORK_GROUP_SIZE == 1, "OpenMP's work-groups have one thread.");

#define KERNEL static void
#define LOCAL_ARRAY alignas(real)
#define UNROLL_ITEMS
#define ON_GPU 0

static thread_local uint32 current_group;
#define group_index() current_group
#define thread_index() 0u
#define group_barrier() ((void)0)
#define local_barrier() ((void)0)

// A launch ends before it returns, so a queue is only a number of threads.
typedef size_t Queue;

template <auto kernel, typename... Arguments> void launch(Queue threads, uint32 groups, Arguments... arguments) {
#pragma omp parallel for schedule(static) num_threads(threads) if (groups > 1)
    for (uint32 group = 0; group < groups; group++) {
        current_group = group;
        kernel(arguments...);
    }
}
