/* An OpenCL layer that dresses PoCL's CPU devices as another machine's platforms and devices,
 * enforces that machine's limits, and injects driver faults. `run.py` builds and configures it. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX = 16 };
enum { TOPOLOGY_AMD = 0x4037, BOARD_NAME_AMD, FREE_MEMORY_AMD, WAVEFRONT_WIDTH_AMD = 0x4043, PCI_BUS_INFO_KHR = 0x410F };
typedef struct { char *name, *vendor; } Platform;
typedef struct {
    Platform *platform;
    char *name, *vendor, *fault;
    cl_uint vendor_id;
    cl_device_type type;
    size_t max_group;
    cl_ulong max_alloc;
    int fp64;
    char *board, *c_version;
    cl_uint wavefront, pci_bus, pci_domain, unified;
    size_t free_kib;
    cl_device_id real;
} Device;

static const cl_icd_dispatch *next;
static cl_icd_dispatch ours;
static cl_platform_id pocl;
static Platform platforms[MAX];
static Device devices[MAX];
static cl_uint n_platforms, n_devices;

static void load_machine(void) {
    if (pocl) return;
    cl_platform_id found[MAX];
    cl_device_id real[MAX] = {0};
    cl_uint n = 0;
    char name[256];
    next->clGetPlatformIDs(MAX, found, &n);
    for (cl_uint i = 0; i < n && !pocl; i++) {
        next->clGetPlatformInfo(found[i], CL_PLATFORM_NAME, sizeof name, name, NULL);
        if (strstr(name, "Portable")) pocl = found[i];
    }
    if (!pocl) { fputs("fake-gpu: needs PoCL\n", stderr); exit(97); }
    next->clGetDeviceIDs(pocl, CL_DEVICE_TYPE_ALL, MAX, real, NULL);
    char *rest = strdup(getenv("FAKE_GPU_MACHINE")), *line;
    while ((line = strsep(&rest, "\n"))) {
        char *f[17];
        for (int i = 0; i < 17; i++) f[i] = strsep(&line, "|");
        if (*f[0]) platforms[n_platforms++] = (Platform){f[0], f[1]};
        if (!*f[2]) continue;
        devices[n_devices] = (Device){&platforms[n_platforms - 1], f[2], f[3], f[9], strtoul(f[4], 0, 0),
            strtoul(f[5], 0, 0), strtoul(f[6], 0, 0), strtoull(f[7], 0, 0), atoi(f[8]), f[10], f[11], atoi(f[12]),
            atoi(f[13]), atoi(f[14]), atoi(f[15]), strtoull(f[16], 0, 0), real[n_devices]};
        n_devices++;
    }
}

static Device *device_of(cl_device_id id) {
    for (cl_uint i = 0; i < n_devices; i++) if (devices[i].real == id) return &devices[i];
    return NULL;
}
static Device *queue_device(cl_command_queue queue) {
    cl_device_id id = NULL;
    next->clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof id, &id, NULL);
    return device_of(id);
}
static Device *context_device(cl_context context) {
    cl_device_id ids[MAX] = {0};
    next->clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof ids, ids, NULL);
    return device_of(ids[0]);
}
static int faulty(const Device *d, const char *fault) { return d && !strcmp(d->fault, fault); }

static cl_int answer(const void *value, size_t length, size_t size, void *out, size_t *out_size) {
    if (out && size < length) return CL_INVALID_VALUE;
    if (out) memcpy(out, value, length);
    if (out_size) *out_size = length;
    return CL_SUCCESS;
}
#define TEXT(s) answer(s, strlen(s) + 1, size, out, out_size)
#define VALUE(type, v) answer(&(type){v}, sizeof(type), size, out, out_size)

static cl_int get_platforms(cl_uint size, cl_platform_id *out, cl_uint *count) {
    load_machine();
    for (cl_uint i = 0; out && i < size && i < n_platforms; i++) out[i] = (cl_platform_id)&platforms[i];
    if (count) *count = n_platforms;
    return CL_SUCCESS;
}

static cl_int platform_info(cl_platform_id id, cl_platform_info what, size_t size, void *out, size_t *out_size) {
    if (what == CL_PLATFORM_NAME) return TEXT(((Platform *)id)->name);
    if (what == CL_PLATFORM_VENDOR) return TEXT(((Platform *)id)->vendor);
    if (what == CL_PLATFORM_VERSION) return TEXT("OpenCL 1.2 fake-gpu");
    return next->clGetPlatformInfo(pocl, what, size, out, out_size);
}

/* ROCm's OpenCL offers only the GPUs in GPU_DEVICE_ORDINAL, and takes no notice of HIP_VISIBLE_DEVICES. */
static int is_hidden(const Device *d) {
    const char *ordinals = getenv("GPU_DEVICE_ORDINAL");
    int ordinal = 0;
    for (const Device *earlier = devices; earlier < d; earlier++) ordinal += earlier->platform == d->platform;
    return *d->board && ordinals && *ordinals && !strchr(ordinals, '0' + ordinal);
}

static cl_int get_devices(cl_platform_id id, cl_device_type type, cl_uint size, cl_device_id *out, cl_uint *count) {
    cl_uint n = 0;
    for (Device *d = devices; d < devices + n_devices; d++) {
        if (d->platform != (Platform *)id || !(d->type & type || type == CL_DEVICE_TYPE_DEFAULT)) continue;
        if (is_hidden(d)) continue;
        if (out && n < size) out[n] = d->real;
        n++;
    }
    if (count) *count = n;
    return n ? CL_SUCCESS : CL_DEVICE_NOT_FOUND;
}

static cl_int device_info(cl_device_id id, cl_device_info what, size_t size, void *out, size_t *out_size) {
    Device *d = device_of(id);
    char extensions[128];
    if (d) switch (what) {
        case CL_DEVICE_NAME: return TEXT(d->name);
        case CL_DEVICE_VENDOR: return TEXT(d->vendor);
        case CL_DEVICE_VERSION: return TEXT("OpenCL 1.2 fake-gpu");
        case CL_DEVICE_VENDOR_ID: return VALUE(cl_uint, d->vendor_id);
        case CL_DEVICE_TYPE: return VALUE(cl_device_type, d->type);
        case CL_DEVICE_PLATFORM: return VALUE(cl_platform_id, (cl_platform_id)d->platform);
        case CL_DEVICE_MAX_WORK_GROUP_SIZE: return VALUE(size_t, d->max_group);
        case CL_DEVICE_MAX_MEM_ALLOC_SIZE: return VALUE(cl_ulong, d->max_alloc);
        case CL_DEVICE_GLOBAL_MEM_SIZE: return VALUE(cl_ulong, 4 * d->max_alloc);
        case CL_DEVICE_EXTENSIONS:
            snprintf(extensions, sizeof extensions, "cl_khr_byte_addressable_store%s%s%s", d->fp64 ? " cl_khr_fp64" : "",
                     *d->board ? " cl_amd_device_attribute_query" : "", d->pci_domain ? " cl_khr_pci_bus_info" : "");
            return TEXT(extensions);
        case CL_DEVICE_OPENCL_C_VERSION: return TEXT(d->c_version);
        case CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE: return CL_INVALID_VALUE;
        case BOARD_NAME_AMD: return *d->board ? TEXT(d->board) : CL_INVALID_VALUE;
        case FREE_MEMORY_AMD: return answer((size_t[2]){d->free_kib, d->free_kib / 2}, 2 * sizeof(size_t), size, out, out_size);
        case CL_DEVICE_HOST_UNIFIED_MEMORY: return VALUE(cl_bool, d->unified);
        case WAVEFRONT_WIDTH_AMD: return d->wavefront ? VALUE(cl_uint, d->wavefront) : CL_INVALID_VALUE;
        case TOPOLOGY_AMD: return answer((char[24]){[0] = 1, [21] = d->pci_bus}, 24, size, out, out_size);
        case PCI_BUS_INFO_KHR: return answer((cl_uint[4]){d->pci_domain, d->pci_bus}, 16, size, out, out_size);
        case CL_DEVICE_DOUBLE_FP_CONFIG: if (!d->fp64) return VALUE(cl_device_fp_config, 0); break;
        case CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT: case CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT:
        case CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE: case CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE:
            if (d->type == CL_DEVICE_TYPE_GPU) return VALUE(cl_uint, 1);
    }
    return next->clGetDeviceInfo(id, what, size, out, out_size);
}

static cl_int kernel_group_info(cl_kernel kernel, cl_device_id id, cl_kernel_work_group_info what, size_t size,
                                void *out, size_t *out_size) {
    if (what == CL_KERNEL_WORK_GROUP_SIZE && device_of(id)) return VALUE(size_t, device_of(id)->max_group);
    return next->clGetKernelWorkGroupInfo(kernel, id, what, size, out, out_size);
}

static cl_context create_context(const cl_context_properties *properties, cl_uint n, const cl_device_id *ids,
                                 void (*notify)(const char *, const void *, size_t, void *), void *data, cl_int *error) {
    return next->clCreateContext(NULL, n, ids, notify, data, error);
}
static void *extension_function(cl_platform_id id, const char *name) { return NULL; }

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *error) {
    if (size <= context_device(context)->max_alloc) return next->clCreateBuffer(context, flags, size, host, error);
    if (error) *error = CL_INVALID_BUFFER_SIZE;
    return NULL;
}

static cl_program create_program(cl_context context, cl_uint n, const char **texts, const size_t *lengths, cl_int *error) {
    Device *d = context_device(context);
    const char *all[n + 2];
    size_t sizes[n + 2];
    all[0] = getenv("FAKE_GPU_PRELUDE") ? getenv("FAKE_GPU_PRELUDE") : "\n";
    all[1] = faulty(d, "build") ? "#error this driver rejects the program\n"
           : d->fp64 ? "\n" : "#define double this_device_has_no_fp64\n";
    for (int i = 0; i < 2; i++) sizes[i] = strlen(all[i]);
    for (cl_uint i = 0; i < n; i++) all[i + 2] = texts[i], sizes[i + 2] = lengths && lengths[i] ? lengths[i] : strlen(texts[i]);
    return next->clCreateProgramWithSource(context, n + 2, all, sizes, error);
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dims, const size_t *offset, const size_t *global,
                     const size_t *local, cl_uint n_waits, const cl_event *waits, cl_event *event) {
    Device *d = queue_device(queue);
    size_t group = 1;
    for (cl_uint i = 0; local && i < dims; i++) {
        if (global[i] % local[i]) return CL_INVALID_WORK_GROUP_SIZE;
        group *= local[i];
    }
    if (group > d->max_group) return CL_INVALID_WORK_GROUP_SIZE;
    FILE *log = getenv("FAKE_GPU_LOG") ? fopen(getenv("FAKE_GPU_LOG"), "a") : NULL;
    if (log) fprintf(log, "%s|%s|%zu\n", d->platform->name, d->name, global[0]), fclose(log);
    if (faulty(d, "crash")) signal(SIGSEGV, SIG_DFL), raise(SIGSEGV);
    while (faulty(d, "hang")) sleep(1);
    if (faulty(d, "resources")) return CL_OUT_OF_RESOURCES;
    if (faulty(d, "idle") && global[0] > 1024) return next->clEnqueueMarkerWithWaitList(queue, n_waits, waits, event);
    return next->clEnqueueNDRangeKernel(queue, kernel, dims, offset, global, local, n_waits, waits, event);
}

/* Flips an exponent bit of one value, whether the buffer holds floats or doubles. */
static void corrupt(unsigned char *bytes, size_t size) { if (size >= 8192) bytes[size / 3 / 8 * 8 + 7] ^= 0x40; }

static cl_int read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size, void *host,
                          cl_uint n_waits, const cl_event *waits, cl_event *event) {
    int bad = faulty(queue_device(queue), "corrupt");
    cl_int status = next->clEnqueueReadBuffer(queue, buffer, blocking || bad, offset, size, host, n_waits, waits, event);
    if (bad && !status) corrupt(host, size);
    return status;
}

static void *map_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, cl_map_flags flags, size_t offset,
                        size_t size, cl_uint n_waits, const cl_event *waits, cl_event *event, cl_int *error) {
    int bad = flags == CL_MAP_READ && faulty(queue_device(queue), "corrupt");
    void *host = next->clEnqueueMapBuffer(queue, buffer, blocking || bad, flags, offset, size, n_waits, waits, event, error);
    if (bad && host) corrupt(host, size);
    return host;
}

static cl_int fill_buffer(cl_command_queue queue, cl_mem buffer, const void *pattern, size_t pattern_size, size_t offset,
                          size_t size, cl_uint n_waits, const cl_event *waits, cl_event *event) {
    unsigned char garbage[128];
    memset(garbage, 0x3C, sizeof garbage);
    if (faulty(queue_device(queue), "fill")) pattern = garbage;
    return next->clEnqueueFillBuffer(queue, buffer, pattern, pattern_size, offset, size, n_waits, waits, event);
}

cl_int clGetLayerInfo(cl_layer_info what, size_t size, void *out, size_t *out_size) {
    return what == CL_LAYER_API_VERSION ? VALUE(cl_layer_api_version, CL_LAYER_API_VERSION_100) : CL_INVALID_VALUE;
}

cl_int clInitLayer(cl_uint n, const cl_icd_dispatch *target, cl_uint *n_out, const cl_icd_dispatch **dispatch) {
    next = target;
    ours = (cl_icd_dispatch){
        .clGetPlatformIDs = get_platforms, .clGetPlatformInfo = platform_info, .clGetDeviceIDs = get_devices,
        .clGetDeviceInfo = device_info, .clGetKernelWorkGroupInfo = kernel_group_info, .clCreateContext = create_context,
        .clGetExtensionFunctionAddressForPlatform = extension_function, .clCreateBuffer = create_buffer,
        .clCreateProgramWithSource = create_program, .clEnqueueNDRangeKernel = launch,
        .clEnqueueReadBuffer = read_buffer, .clEnqueueMapBuffer = map_buffer, .clEnqueueFillBuffer = fill_buffer};
    *dispatch = &ours;
    *n_out = sizeof ours / sizeof(void *);
    return CL_SUCCESS;
}

/* Newer loaders accept a layer only with these two. */
cl_int clInitLayerWithProperties(cl_uint n, const cl_icd_dispatch *target, cl_uint *n_out,
                                 const cl_icd_dispatch **dispatch, const void *properties) {
    return clInitLayer(n, target, n_out, dispatch);
}
cl_int clDeinitLayer(void) { return CL_SUCCESS; }
