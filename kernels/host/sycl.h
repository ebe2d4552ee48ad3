// SYCL's host code, with memory on the device and queues that keep their order.
#include "host/facts.h"
#include <sycl/sycl.hpp>

#include <exception>
#include <new>

namespace host {

typedef sycl::queue *Queue;
typedef sycl::event Mark;

inline Facts facts_of(const sycl::device &device) {
    namespace info = sycl::info::device;
    Facts facts;
    facts.name = device.get_info<info::name>();
    facts.type = device.is_gpu() ? "gpu" : device.is_cpu() ? "cpu" : "accelerator";
    facts.vendor = device.get_info<info::vendor>();
    facts.platform = device.get_platform().get_info<sycl::info::platform::name>();
    facts.driver = device.get_info<info::driver_version>();
    if (device.has(sycl::aspect::ext_intel_pci_address)) {
        facts.pci_address = device.get_info<sycl::ext::intel::info::device::pci_address>();
    }
    facts.has_fp64 = device.has(sycl::aspect::fp64);
    facts.integrated = device.is_gpu() && device.get_info<info::host_unified_memory>();
    facts.compute_units = device.get_info<info::max_compute_units>();
    facts.max_work_group_size = device.get_info<info::max_work_group_size>();
    facts.memory_bytes = device.get_info<info::global_mem_size>();
    facts.max_buffer_bytes = device.get_info<info::max_mem_alloc_size>();
    facts.max_clock_mhz = device.get_info<info::max_clock_frequency>();
    if (device.get_backend() == sycl::backend::ext_oneapi_hip) {
        facts.wavefront_size = device.get_info<info::sub_group_sizes>().back();
    }
    return facts;
}

inline std::vector<Facts> devices() {
    std::vector<Facts> found;
    for (const sycl::device &device : sycl::device::get_devices()) found.push_back(facts_of(device));
    return found;
}

// It gives the device and the context of every allocation and every other queue.
inline sycl::queue *first_queue;

inline int open(int number, int) {
    sycl::device device = sycl::device::get_devices().at(number);
    first_queue = new sycl::queue(device);
    return device.is_cpu() ? device.get_info<sycl::info::device::max_compute_units>() : 0;
}

inline void *or_throw(void *memory) { return memory ? memory : throw std::bad_alloc(); }
inline void *allocate(size_t bytes) { return or_throw(sycl::aligned_alloc_device(ALIGNMENT, bytes, *first_queue)); }
inline void release(void *memory) { sycl::free(memory, *first_queue); }
inline void *allocate_pinned(size_t bytes) { return or_throw(sycl::malloc_host(bytes, *first_queue)); }
inline void release_pinned(void *memory) { release(memory); }
inline size_t free_bytes() {
    sycl::device device = first_queue->get_device();
    bool is_known = device.has(sycl::aspect::ext_intel_free_memory);
    return is_known ? device.get_info<sycl::ext::intel::info::device::free_memory>() : 0;
}

inline Queue new_queue() {
    auto rethrow = [](sycl::exception_list errors) {
        for (const std::exception_ptr &error : errors) std::rethrow_exception(error);
    };
    sycl::property_list properties{sycl::property::queue::in_order(), sycl::property::queue::enable_profiling()};
    return new sycl::queue(first_queue->get_context(), first_queue->get_device(), rethrow, properties);
}
inline void copy(Queue queue, void *to, const void *from, size_t bytes) { queue->memcpy(to, from, bytes); }
inline void fill(Queue queue, void *to, int byte, size_t bytes) { queue->memset(to, byte, bytes); }
inline void finish(Queue queue) { queue->wait_and_throw(); }

inline Mark mark(Queue queue) { return sycl::ext::oneapi::experimental::submit_profiling_tag(*queue); }
inline double seconds(Mark start, Mark end) {
    using sycl::info::event_profiling::command_end;
    end.wait_and_throw();
    return 1e-9 * int64_t(end.get_profiling_info<command_end>() - start.get_profiling_info<command_end>());
}
inline void forget(Mark) {}

}  // namespace host
