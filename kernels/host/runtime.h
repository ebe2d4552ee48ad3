// A model's host code as a library. This follows that model's file.
#include "host/c_function.h"
#include <stdexcept>

// Calls `tell` with each fact's name and value, for one device after another.
C_FUNCTION finbench_devices(void (*tell)(int number, const char *name, const char *value)) {
    return error_in([&] {
        int number = 0;
        for (const host::Facts &facts : host::devices()) {
#define TEXT(name) tell(number, #name, facts.name.c_str())
#define COUNT(name) tell(number, #name, std::to_string(facts.name).c_str())
            TEXT(name), TEXT(type), TEXT(vendor), TEXT(platform), TEXT(driver), TEXT(architecture), TEXT(pci_address);
            COUNT(has_fp64), COUNT(integrated), COUNT(compute_units), COUNT(max_work_group_size), COUNT(memory_bytes);
            COUNT(max_buffer_bytes), COUNT(max_clock_mhz), COUNT(wavefront_size), COUNT(max_vector_bytes);
            number++;
        }
    });
}

C_FUNCTION finbench_open(int number, int *threads) { return error_in([&] { *threads = host::open(number, *threads); }); }
C_FUNCTION finbench_free_bytes(size_t *bytes) { return error_in([&] { *bytes = host::free_bytes(); }); }
C_FUNCTION finbench_allocate(size_t bytes, int pinned, void **memory) {
    return error_in([&] { *memory = pinned ? host::allocate_pinned(bytes) : host::allocate(bytes); });
}
C_FUNCTION finbench_release(void *memory, int pinned) {
    return error_in([&] { pinned ? host::release_pinned(memory) : host::release(memory); });
}

C_FUNCTION finbench_new_queue(host::Queue *queue) { return error_in([&] { *queue = host::new_queue(); }); }
C_FUNCTION finbench_finish(host::Queue queue) { return error_in([&] { host::finish(queue); }); }
C_FUNCTION finbench_copy(host::Queue queue, void *to, const void *from, size_t bytes) {
    return error_in([&] { host::copy(queue, to, from, bytes); });
}
C_FUNCTION finbench_fill(host::Queue queue, void *to, int byte, size_t bytes) {
    return error_in([&] { host::fill(queue, to, byte, bytes); });
}

// A step's arguments are 64 bits each. A shorter one is in the first bytes.
typedef const char *Entry(host::Queue queue, unsigned groups, const void *arguments);
struct Step { Entry *entry; unsigned groups; const void *arguments; };
struct Span { host::Mark start, end; };

// Queues some steps between two marks.
C_FUNCTION finbench_start(host::Queue queue, const Step *steps, size_t count, Span **span) {
    return error_in([&] {
        host::Mark start = host::mark(queue);
        for (const Step *step = steps; step < steps + count; step++) {
            if (const char *error = step->entry(queue, step->groups, step->arguments)) throw std::runtime_error(error);
        }
        *span = new Span{start, host::mark(queue)};
    });
}
C_FUNCTION finbench_seconds(Span *span, double *seconds) {
    return error_in([&] { *seconds = host::seconds(span->start, span->end); });
}
C_FUNCTION finbench_forget(Span *span) {
    return error_in([&] { host::forget(span->start), host::forget(span->end), delete span; });
}
