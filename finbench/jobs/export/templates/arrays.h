// What the case's buffers are, and which device holds them.
#pragma once
#include <cstdint>
#include <limits>
#include <map>
#include <stdexcept>

#include "host.h"

// Kernels read the tables and inputs, and write the rest.
enum class Role { table, input, output, aggregate, moments, scratch };

struct Array {
    std::string name;
    Role role;
    size_t length, row_length, bytes;
    double (*value_at)(const void *values, size_t index);
};

template <typename T> Array array_of(const char *name, Role role, size_t length, size_t row_length) {
    auto value_at = [](const void *values, size_t index) { return double(static_cast<const T *>(values)[index]); };
    return {name, role, length, row_length, length * sizeof(T), value_at};
}

#if defined(__NVCC__) || defined(__HIP__)
#define ON_EITHER_SIDE __host__ __device__
#else
#define ON_EITHER_SIDE
#endif

// An address on the device, which becomes whatever pointer a kernel takes.
struct Buffer {
    void *data;
    template <typename T> ON_EITHER_SIDE operator T *() const { return static_cast<T *>(data); }
};
typedef std::map<std::string, Buffer> Buffers;

// The first GPU, or failing that the first device.
inline int usual_device(const std::vector<host::Facts> &devices) {
    if (devices.empty()) throw std::runtime_error("There is no device.");
    for (size_t number = 0; number < devices.size(); number++) {
        if (devices[number].type == "gpu") return number;
    }
    return 0;
}
