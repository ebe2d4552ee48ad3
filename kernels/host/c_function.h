// Functions that Python calls, through which no exception may pass. Each returns an error's message, or null.
#include <exception>
#include <string>

#define C_FUNCTION extern "C" __attribute__((visibility("default"))) const char *

template <typename Work> const char *error_in(Work work) {
    static std::string message;
    try {
        work();
        return nullptr;
    } catch (const std::exception &error) {
        return (message = error.what()).c_str();
    }
}
