// Each file beside this one is a programming model's host code, in the namespace `host`. A failure is an exception.
//
//   devices()                                       what there is
//   open(number, threads)                           chooses one, and gives the threads that a CPU will use; 0 is its default
//   allocate(bytes), release(memory), free_bytes()  the device's memory; free_bytes() is 0 if that is unknown
//   allocate_pinned(bytes), release_pinned(memory)  host memory that is quick to copy
//   new_queue()                                     work on a queue runs in order
//   copy(queue, to, from, bytes), fill(queue, to, byte, bytes), finish(queue)
//   mark(queue), seconds(start, end), forget(mark)  a point in a queue's work, and the time between two, once it is over
#include <cstddef>
#include <string>
#include <vector>

namespace host {

struct Facts {
    std::string name, type, vendor, platform, driver;
    // What a compiler calls a GPU's instruction set, such as gfx942 or sm_90.
    std::string architecture;
    std::string pci_address;
    size_t has_fp64 = 1, integrated = 0, compute_units = 0, max_work_group_size = 1;
    // Each of these is 0 if it is unknown, or doesn't apply.
    size_t memory_bytes = 0, max_buffer_bytes = 0, max_clock_mhz = 0, wavefront_size = 0, max_vector_bytes = 0;
};

// The widest vector that a kernel loads: 16 doubles.
[[maybe_unused]] constexpr size_t ALIGNMENT = 128;

}  // namespace host
