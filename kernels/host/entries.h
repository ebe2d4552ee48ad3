// A text's kernels as a library. This follows the text, and ENTRY(name) then follows for each kernel.
template <typename Parameter> Parameter read_argument(const uint64 *bits) {
    Parameter value;
    __builtin_memcpy((void *)&value, bits, sizeof value);
    return value;
}

template <auto kernel, typename... Parameters, size_t... n>
void launch_from(Queue queue, uint32 groups, const uint64 *arguments, std::index_sequence<n...>) {
    launch<kernel>(queue, groups, read_argument<Parameters>(arguments + n)...);
}

template <auto kernel, typename... Parameters>
const char *enter(void (*)(Parameters...), Queue queue, uint32 groups, const uint64 *arguments) {
    auto each = std::index_sequence_for<Parameters...>();
    return error_in([&] { launch_from<kernel, Parameters...>(queue, groups, arguments, each); });
}

#define ENTRY(name) \
    C_FUNCTION launch_##name(Queue queue, uint32 groups, const uint64 *arguments) { \
        return enter<name>(name, queue, groups, arguments); \
    }
