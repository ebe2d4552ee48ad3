// The case as a port, for `finbench run --port`. finbench gives every buffer but the moments and the scratch.
#include "case.h"
#include "errors.h"
#include "finbench.h"

static host::Queue queue;
static Buffers buffers;

static const char *run(const finbench_launch *launch) {
    return error_in([&] {
        for (const Array &array : ARRAYS) {
            void *&data = buffers[array.name].data;
            if (array.role != Role::moments && array.role != Role::scratch) data = finbench_data(launch, array.name.c_str());
            else if (!data) data = host::allocate(array.bytes);
        }
        run_steps(queue, buffers, launch->seed);
    });
}

static void add_memory_functions(finbench_port &port) {
    port.allocate = [](size_t bytes) {
        void *memory = nullptr;
        error_in([&] { memory = host::allocate(bytes); });
        return memory;
    };
    port.release = [](void *memory) { error_in([&] { host::finish(queue), host::release(memory); }); };
    port.allocate_host = [](size_t bytes) {
        void *memory = nullptr;
        error_in([&] { memory = host::allocate_pinned(bytes); });
        return memory;
    };
    port.release_host = [](void *memory) { error_in([&] { host::release_pinned(memory); }); };
    port.upload = port.download = [](void *to, const void *from, size_t bytes) {
        return error_in([&] { host::copy(queue, to, from, bytes), host::finish(queue); });
    };
    port.fill = [](void *memory, int byte, size_t bytes) { return error_in([&] { host::fill(queue, memory, byte, bytes); }); };
    port.wait = [] { return error_in([] { host::finish(queue); }); };
}

const finbench_port *finbench_open(uint32_t threads) {
    static finbench_port port;
    static host::Facts device;
    port.version = FINBENCH_PORT_VERSION;
    port.name = "exported", port.model = MODEL, port.compiler = COMPILER, port.flags = FLAGS;
    port.benchmarks = BENCHMARK, port.only = ONLY, port.padding = TILE_ITEMS, port.run = run;
    port.unavailable = error_in([&] {
        std::vector<host::Facts> devices = host::devices();
        int number = usual_device(devices);
        device = devices[number];
        port.threads = host::open(number, threads);
        queue = host::new_queue();
    });
    if (device.type != "cpu") port.gpu = device.name.c_str(), port.pci_address = device.pci_address.c_str();
    if (device.platform != "OpenMP") add_memory_functions(port);
    return &port;
}
