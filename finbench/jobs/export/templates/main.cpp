// Runs the case, checks its answers and prints its time. It exits with 1 if they are wrong, and 2 if it can't run.
#include <cstdlib>

#include "checks.h"

static const char *const USAGE = "The options are --launches N, --device N and --data FOLDER.";

struct Options {
    int launches = 11, device = -1;
    std::string data = DATA_FOLDER;
};

static int whole_number(const std::string &text, int least) {
    bool is_number = !text.empty() && text.size() < 8 && text.find_first_not_of("0123456789") == std::string::npos;
    if (!is_number || std::stoi(text) < least) throw std::runtime_error("Can't use the number " + text + ". " + USAGE);
    return std::stoi(text);
}

static Options read_options(int count, char **words) {
    Options options;
    for (int n = 1; n < count; n += 2) {
        std::string name = n + 1 < count ? words[n] : "";
        if (name == "--launches") options.launches = whole_number(words[n + 1], 1);
        else if (name == "--device") options.device = whole_number(words[n + 1], 0);
        else if (name == "--data") options.data = words[n + 1];
        else throw std::runtime_error(USAGE);
    }
    return options;
}

static bool is_given(const Array &array) { return array.role == Role::table || array.role == Role::input; }

static Buffers load(host::Queue queue, const std::string &data) {
    Buffers buffers;
    for (const Array &array : ARRAYS) {
        buffers[array.name].data = host::allocate(std::max<size_t>(array.bytes, 1));
        if (!is_given(array)) continue;
        std::vector<char> bytes = read_file<char>(data + array.name, array.bytes);
        host::copy(queue, buffers[array.name].data, bytes.data(), array.bytes);
        host::finish(queue);
    }
    return buffers;
}

static double time_launch(host::Queue queue, const Buffers &buffers) {
    for (const Array &array : ARRAYS) {
        if (!is_given(array)) host::fill(queue, buffers.at(array.name).data, UNWRITTEN, array.bytes);
    }
    host::Mark start = host::mark(queue);
    run_steps(queue, buffers, SEED);
    host::Mark end = host::mark(queue);
    host::finish(queue);
    double seconds = host::seconds(start, end);
    host::forget(start), host::forget(end);
    return seconds;
}

static std::map<std::string, Written> download(host::Queue queue, const Buffers &buffers) {
    std::map<std::string, Written> written;
    for (const Array &array : ARRAYS) {
        if (is_given(array) || array.role == Role::scratch) continue;
        Written &copy = written[array.name] = {array, std::vector<unsigned char>(array.bytes)};
        host::copy(queue, copy.bytes.data(), buffers.at(array.name).data, array.bytes);
    }
    host::finish(queue);
    return written;
}

static bool run(const Options &options) {
    std::vector<host::Facts> devices = host::devices();
    size_t number = options.device < 0 ? usual_device(devices) : options.device;
    if (number >= devices.size()) throw std::runtime_error("There is no device " + std::to_string(number) + ".");
    int threads = host::open(number, 0);
    std::printf("%s through %s on %s", BENCHMARK, MODEL, devices[number].name.c_str());
    if (threads) std::printf(", with %d thread%s", threads, threads > 1 ? "s" : "");
    std::printf("\n");

    host::Queue queue = host::new_queue();
    Buffers buffers = load(queue, options.data + "/");
    std::vector<double> seconds;
    for (int n = 0; n < options.launches; n++) seconds.push_back(time_launch(queue, buffers));
    if (!check_all(download(queue, buffers), options.data + "/")) return false;
    std::sort(seconds.begin(), seconds.end());
    std::printf("Kernel time: %.6g s, the median of %d.\n", seconds[(seconds.size() - 1) / 2], options.launches);
    return true;
}

int main(int count, char **words) {
    if (count == 2 && words[1] == std::string("--help")) return std::puts(USAGE), 0;
    try {
        return run(read_options(count, words)) ? 0 : 1;
    } catch (const std::exception &error) {
        std::fprintf(stderr, "error: %s\n", error.what());
        return 2;
    }
}
