// SYCL, with DPC++'s extensions for a work-item's place and for local memory. A CPU's work-groups have one thread.
#include "dialect/cpp.h"

#define KERNEL FUNCTION void
#define this_item() sycl::ext::oneapi::this_work_item::get_nd_item<1>()
#define group_index() ((uint32)this_item().get_group(0))

// Other dialects write `LOCAL_ARRAY type name[length];`, which finbench rewrites for this one.
#if WORK_GROUP_SIZE == 1
#define ON_GPU 0
#define UNROLL_ITEMS
#define LOCAL_ARRAY(type, name, length) alignas(real) type name[length]
#define thread_index() 0u
#define group_barrier() ((void)0)
#define local_barrier() ((void)0)
#else
#define ON_GPU (VECTOR_WIDTH == 1)
#define UNROLL_ITEMS _Pragma("unroll")
#define LOCAL_ARRAY(type, name, length) \
    auto &name = *sycl::ext::oneapi::group_local_memory_for_overwrite<type[length]>(this_item().get_group())
#define thread_index() ((uint32)this_item().get_local_id(0))
#define group_barrier() sycl::group_barrier(this_item().get_group())
#define local_barrier() this_item().barrier(sycl::access::fence_space::local_space)
#endif

#define native_exp2(x) sycl::native::exp2(x)
#define native_log2(x) sycl::native::log2(x)
#define native_sin(x) sycl::native::sin(x)
#define native_cos(x) sycl::native::cos(x)
#define native_recip(x) sycl::native::recip(x)
#define native_rsqrt(x) sycl::native::rsqrt(x)
#define native_sqrt(x) sycl::native::sqrt(x)
#define get_max_sub_group_size() this_item().get_sub_group().get_max_local_range()[0]
#define sub_group_shuffle(x, thread) sycl::select_from_group(this_item().get_sub_group(), x, thread)

// A shuffle reaches only the threads of one sub-group. features/standard.h, which comes later, has the same definition.
#define FROM_STANDARD 1
#if HAS_SHUFFLE == FROM_STANDARD
#define SUB_GROUP_SIZE [[sycl::reqd_sub_group_size(WORK_GROUP_SIZE)]]
#else
#define SUB_GROUP_SIZE
#endif

typedef sycl::queue *Queue;

// SYCL takes two kernels of one name in a process for the same kernel, so finbench gives each build a name of its own.
inline namespace BUILD_NAME {
template <auto kernel, typename... Arguments> void launch(Queue queue, uint32 groups, Arguments... arguments) {
    sycl::nd_range<1> range(size_t(groups) * WORK_GROUP_SIZE, WORK_GROUP_SIZE);
    queue->parallel_for(range, [=](sycl::nd_item<1>) [[sycl::reqd_work_group_size(WORK_GROUP_SIZE)]] SUB_GROUP_SIZE {
        kernel(arguments...);
    });
}
}
