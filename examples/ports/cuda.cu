// The textbook port in CUDA, with a thread for each item.
#include "textbook.h"

#define TEXT_OF(x) #x
#define TEXT(x) TEXT_OF(x)

static const char *error_of(cudaError_t status) { return status ? cudaGetErrorString(status) : nullptr; }

template <typename Work> __global__ void each_item(Work work, uint64_t count) {
    uint64_t i = uint64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < count) work(i);
}

template <typename Work> const char *for_each_item(Work work, uint64_t count) {
    each_item<<<unsigned((count + 255) / 256), 256>>>(work, count);
    return error_of(cudaGetLastError());
}

const finbench_port *finbench_open(uint32_t) {
    static finbench_port port = textbook_port("CUDA", "nvcc " TEXT(__CUDACC_VER_MAJOR__) "." TEXT(__CUDACC_VER_MINOR__));
    static cudaDeviceProp gpu;
    port.unavailable = error_of(cudaGetDeviceProperties(&gpu, 0));
    static char address[32];
    cudaDeviceGetPCIBusId(address, sizeof address, 0);
    port.gpu = gpu.name, port.pci_address = address;

    port.allocate = [](size_t bytes) {
        void *memory;
        return cudaMalloc(&memory, bytes) ? nullptr : memory;
    };
    port.release = [](void *memory) { cudaFree(memory); };
    port.allocate_host = [](size_t bytes) {
        void *memory;
        return cudaMallocHost(&memory, bytes) ? nullptr : memory;
    };
    port.release_host = [](void *memory) { cudaFreeHost(memory); };
    port.upload = port.download = [](void *to, const void *from, size_t bytes) {
        // From pageable memory, cudaMemcpy may return before the last bytes have arrived.
        cudaError_t status = cudaMemcpy(to, from, bytes, cudaMemcpyDefault);
        return error_of(status ? status : cudaDeviceSynchronize());
    };
    port.fill = [](void *memory, int byte, size_t bytes) { return error_of(cudaMemset(memory, byte, bytes)); };
    port.wait = [] { return error_of(cudaDeviceSynchronize()); };
    return &port;
}
