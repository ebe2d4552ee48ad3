// Launching a kernel in HIP or in CUDA.
#include "host/hip_names.h"

typedef GPU(Stream_t) Queue;

template <auto kernel, typename... Arguments> void launch(Queue queue, unsigned groups, Arguments... arguments) {
    kernel<<<groups, WORK_GROUP_SIZE, 0, queue>>>(arguments...);
    check(GPU(GetLastError)());
}
