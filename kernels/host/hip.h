// The host code of HIP and of CUDA.
#include "host/facts.h"
#include "host/hip_names.h"

namespace host {

typedef GPU(Stream_t) Queue;
typedef GPU(Event_t) Mark;

inline Facts facts_of(int number) {
    Facts facts;
    int version, kilohertz;
#ifdef __NVCC__
    cudaDeviceProp gpu;
    check(cudaGetDeviceProperties(&gpu, number));
    check(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, number));
    check(cudaDriverGetVersion(&version));
    facts.vendor = "NVIDIA Corporation", facts.platform = "CUDA";
    facts.driver = "CUDA " + std::to_string(version / 1000) + "." + std::to_string(version / 10 % 100);
    facts.architecture = "sm_" + std::to_string(10 * gpu.major + gpu.minor);
#else
    hipDeviceProp_t gpu;
    check(hipGetDeviceProperties(&gpu, number));
    check(hipDeviceGetAttribute(&kilohertz, hipDeviceAttributeClockRate, number));
    check(hipRuntimeGetVersion(&version));
    facts.vendor = "Advanced Micro Devices, Inc.", facts.platform = "HIP";
    facts.driver = "HIP " + std::to_string(version / 10000000) + "." + std::to_string(version / 100000 % 100);
    facts.architecture = gpu.gcnArchName;
    facts.wavefront_size = gpu.warpSize;
#endif
    char address[32];
    check(GPU(DeviceGetPCIBusId)(address, sizeof address, number));
    facts.name = gpu.name, facts.type = "gpu", facts.pci_address = address;
    facts.integrated = gpu.integrated;
    facts.compute_units = gpu.multiProcessorCount;
    facts.max_work_group_size = gpu.maxThreadsPerBlock;
    facts.memory_bytes = gpu.totalGlobalMem;
    facts.max_clock_mhz = kilohertz / 1000;
    return facts;
}

inline std::vector<Facts> devices() {
    int count;
    check(GPU(GetDeviceCount)(&count));
    std::vector<Facts> found;
    for (int number = 0; number < count; number++) found.push_back(facts_of(number));
    return found;
}

inline int open(int number, int) {
    check(GPU(SetDevice)(number));
    return 0;
}

inline void *allocate(size_t bytes) {
    void *memory;
    check(GPU(Malloc)(&memory, bytes));
    return memory;
}
inline void release(void *memory) { check(GPU(Free)(memory)); }

#ifdef __NVCC__
#define hipHostMalloc cudaHostAlloc
#define hipHostFree cudaFreeHost
#endif
inline void *allocate_pinned(size_t bytes) {
    void *memory;
    check(hipHostMalloc(&memory, bytes, 0));
    return memory;
}
inline void release_pinned(void *memory) { check(hipHostFree(memory)); }

inline size_t free_bytes() {
    size_t free, total;
    check(GPU(MemGetInfo)(&free, &total));
    return free;
}

inline Queue new_queue() {
    Queue queue;
    check(GPU(StreamCreateWithFlags)(&queue, GPU(StreamNonBlocking)));
    return queue;
}
inline void copy(Queue queue, void *to, const void *from, size_t bytes) {
    check(GPU(MemcpyAsync)(to, from, bytes, GPU(MemcpyDefault), queue));
}
inline void fill(Queue queue, void *to, int byte, size_t bytes) { check(GPU(MemsetAsync)(to, byte, bytes, queue)); }
inline void finish(Queue queue) { check(GPU(StreamSynchronize)(queue)); }

inline Mark mark(Queue queue) {
    Mark event;
    check(GPU(EventCreate)(&event));
    check(GPU(EventRecord)(event, queue));
    return event;
}
inline double seconds(Mark start, Mark end) {
    float milliseconds;
    check(GPU(EventSynchronize)(end));
    check(GPU(EventElapsedTime)(&milliseconds, start, end));
    return 1e-3 * milliseconds;
}
inline void forget(Mark event) { (void)GPU(EventDestroy)(event); }

}  // namespace host
