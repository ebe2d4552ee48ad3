// The value that another of the work-group's threads holds, where the work-group is one of NVIDIA's warps.
#define HAS_SHUFFLES (HAS_PTX && WORK_GROUP_SIZE == 32)

#if HAS_SHUFFLES
FUNCTION real of_thread(real x, uint32 thread) {
#if FP64
    asm volatile("{ .reg .b32 a, b; mov.b64 {a, b}, %0; shfl.sync.idx.b32 a, a, %1, 31, -1;"
                 "shfl.sync.idx.b32 b, b, %1, 31, -1; mov.b64 %0, {a, b}; }" : "+d"(x) : "r"(thread));
#else
    asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, -1;" : "+f"(x) : "r"(thread));
#endif
    return x;
}
#endif
