/* The least that a loader takes for an OpenCL driver: it lists one AMD GPU, and can run nothing.
 * With -DCRASH it dies as it is loaded. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <stdlib.h>
#include <string.h>

static cl_icd_dispatch table;
static struct { cl_icd_dispatch *table; } platform = {&table}, device = {&table};

static cl_int answer(const void *value, size_t length, size_t size, void *out, size_t *out_size) {
    if (out) memcpy(out, value, length < size ? length : size);
    if (out_size) *out_size = length;
    return CL_SUCCESS;
}
#define TEXT(s) answer(s, sizeof s, size, out, out_size)
#define NUMBER(n) answer(&(cl_ulong){n}, sizeof(cl_ulong), size, out, out_size)

static cl_int platform_info(cl_platform_id id, cl_platform_info what, size_t size, void *out, size_t *out_size) {
    if (what == CL_PLATFORM_NAME) return TEXT("AMD Accelerated Parallel Processing");
    return what == CL_PLATFORM_EXTENSIONS ? TEXT("cl_khr_icd") : TEXT("OpenCL 1.2 made-up");
}

static cl_int device_info(cl_device_id id, cl_device_info what, size_t size, void *out, size_t *out_size) {
    switch (what) {
        case CL_DEVICE_NAME: return TEXT("gfx942");
        case CL_DEVICE_VENDOR: case CL_DRIVER_VERSION: case CL_DEVICE_EXTENSIONS: return TEXT("made-up");
        case CL_DEVICE_VERSION: return TEXT("OpenCL 1.2 made-up");
        case CL_DEVICE_TYPE: return NUMBER(CL_DEVICE_TYPE_GPU);
        case CL_DEVICE_VENDOR_ID: return NUMBER(0x1002);
        case CL_DEVICE_PLATFORM: return NUMBER((cl_ulong)&platform);
        case CL_DEVICE_MAX_COMPUTE_UNITS: case CL_DEVICE_GLOBAL_MEM_SIZE: case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
        case CL_DEVICE_MAX_WORK_GROUP_SIZE: case CL_DEVICE_MAX_WORK_ITEM_SIZES: case CL_DEVICE_MAX_CLOCK_FREQUENCY:
            return NUMBER(256);
        default: return CL_INVALID_VALUE;
    }
}

static cl_int get_devices(cl_platform_id id, cl_device_type type, cl_uint size, cl_device_id *out, cl_uint *count) {
    if (out) *out = (cl_device_id)&device;
    if (count) *count = 1;
    return type & CL_DEVICE_TYPE_GPU ? CL_SUCCESS : CL_DEVICE_NOT_FOUND;
}

static cl_context create_context(const cl_context_properties *properties, cl_uint n, const cl_device_id *ids,
                                 void (*notify)(const char *, const void *, size_t, void *), void *data, cl_int *error) {
    *error = CL_DEVICE_NOT_AVAILABLE;
    return NULL;
}

static cl_int succeed(cl_device_id id) { return CL_SUCCESS; }

static cl_int get_platforms(cl_uint size, cl_platform_id *out, cl_uint *count) {
#ifdef CRASH
    abort();
#endif
    table = (cl_icd_dispatch){.clGetPlatformInfo = platform_info, .clGetDeviceIDs = get_devices,
        .clGetDeviceInfo = device_info, .clCreateContext = create_context, .clRetainDevice = succeed,
        .clReleaseDevice = succeed};
    if (out) *out = (cl_platform_id)&platform;
    if (count) *count = 1;
    return CL_SUCCESS;
}

void *clGetExtensionFunctionAddress(const char *name) {
    if (!strcmp(name, "clGetPlatformInfo")) return platform_info;
    return strcmp(name, "clIcdGetPlatformIDsKHR") ? NULL : get_platforms;
}
