// Comparing what the kernels wrote with the stored answers. Each check prints what is wrong, and says whether all is right.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <fstream>

#include "case.h"

// Every byte of a buffer is this before a launch. As a real number, that is a NaN that no arithmetic gives.
constexpr unsigned char UNWRITTEN = 0xFF;

template <typename T> std::vector<T> read_file(const std::string &path, size_t length = SIZE_MAX) {
    std::ifstream file(path, std::ios::binary | std::ios::ate);
    if (!file) throw std::runtime_error("Can't read " + path + ".");
    std::vector<T> values(size_t(file.tellg()) / sizeof(T));
    file.seekg(0).read(reinterpret_cast<char *>(values.data()), values.size() * sizeof(T));
    bool is_whole = file && (length == SIZE_MAX ? !values.empty() : values.size() == length);
    if (!is_whole) throw std::runtime_error(path + " has the wrong length.");
    return values;
}

// The lowest and the highest right answer. NaN means NaN, and an endless range allows anything.
struct Range {
    double low, high;
    bool holds(double x) const { return std::isnan(x) ? std::isnan(low) || low == -INFINITY : low <= x && x <= high; }
};

// A buffer, copied to the host.
struct Written {
    Array array;
    std::vector<unsigned char> bytes;
    double operator[](size_t index) const { return array.value_at(bytes.data(), index); }
};

inline bool all_in_range(const std::string &name, const std::vector<double> &values, const std::string &path,
                         double may_differ = 0) {
    std::vector<Range> ranges = read_file<Range>(path, values.size());
    size_t wrong = 0, first = 0;
    for (size_t i = values.size(); i-- > 0;) {
        if (!ranges[i].holds(values[i])) wrong++, first = i;
    }
    if (wrong <= may_differ * values.size()) return true;
    std::printf("%s: %zu of %zu values are wrong. The first is %.17g, and should be from %.17g to %.17g.\n", name.c_str(),
                wrong, values.size(), values[first], ranges[first].low, ranges[first].high);
    return false;
}

inline bool is_filled_in(const Written &output) {
    size_t size = output.array.bytes / output.array.length;
    for (size_t i = 0; i < ITEMS * output.array.row_length; i++) {
        const unsigned char *value = &output.bytes[i * size];
        if (size_t(std::count(value, value + size, UNWRITTEN)) < size || !std::isnan(output[i])) continue;
        std::printf("%s: item %zu was never written.\n", output.array.name.c_str(), i / output.array.row_length);
        return false;
    }
    return true;
}

inline bool check_output(const Written &output, const std::vector<uint64_t> &items, const std::string &data) {
    const auto &[name, role, length, row_length, bytes, value_at] = output.array;
    std::vector<double> values;
    for (uint64_t item : items) {
        if (item >= ITEMS) throw std::runtime_error(data + "checked.items is damaged.");
        for (size_t k = 0; k < row_length; k++) values.push_back(output[item * row_length + k]);
    }
    return is_filled_in(output) && all_in_range(name, values, data + name + ".ranges", MAY_DIFFER);
}

// A row's values may come in any order.
inline bool check_aggregate(const Written &aggregate, const std::string &data) {
    const Array &array = aggregate.array;
    std::vector<double> values;
    for (size_t i = 0; i < array.length; i++) values.push_back(std::isnan(aggregate[i]) ? INFINITY : aggregate[i]);
    for (auto row = values.begin(); row < values.end(); row += array.row_length) std::sort(row, row + array.row_length);
    return all_in_range(array.name, values, data + array.name + ".ranges");
}

// The mean and the standard deviation of one of each item's values.
struct Spread { double mean, deviation; };

inline Spread spread_of_values(const Written &output, size_t k) {
    long double sum = 0, squares = 0;
    for (size_t item = 0; item < ITEMS; item++) sum += output[item * output.array.row_length + k];
    for (size_t item = 0; item < ITEMS; item++) squares += std::pow(output[item * output.array.row_length + k] - sum / ITEMS, 2);
    return {double(sum / ITEMS), double(std::sqrt(squares / ITEMS))};
}

// For each tile and value, the kernels store a count, a centre, and the sum of the deviations from it and their norm.
inline Spread spread_of_moments(const Written &moments, size_t k, size_t row_length, double mean) {
    long double sum = 0, squares = 0;
    for (size_t at = 4 * k; at < moments.array.length; at += 4 * row_length) {
        long double count = moments[at], centre = moments[at + 1], deviations = moments[at + 2], norm = moments[at + 3];
        sum += count * centre + deviations;
        squares += norm * norm + 2 * (centre - mean) * deviations + count * (centre - mean) * (centre - mean);
    }
    return {double(sum / ITEMS), double(std::sqrt(std::fabs(squares) / ITEMS))};
}

// The kernels' own reduction of an output must agree with that output's values.
inline bool check_moments(const Written &output, const Written &moments, double scale) {
    for (size_t k = 0; k < output.array.row_length; k++) {
        Spread exact = spread_of_values(output, k);
        Spread found = spread_of_moments(moments, k, output.array.row_length, exact.mean);
        double allowed = 64 * REAL_EPSILON * (std::fabs(exact.mean) + exact.deviation) + std::sqrt(REAL_TINY) * scale;
        if (std::fabs(found.mean - exact.mean) <= allowed && std::fabs(found.deviation - exact.deviation) <= allowed) continue;
        std::printf("%s: the mean and deviation are %.17g and %.17g, and should be %.17g and %.17g.\n",
                    moments.array.name.c_str(), found.mean, found.deviation, exact.mean, exact.deviation);
        return false;
    }
    return true;
}

inline bool check_means(const Written &output, const std::string &data) {
    std::vector<double> means;
    for (size_t k = 0; k < output.array.row_length; k++) means.push_back(spread_of_values(output, k).mean);
    return all_in_range("the means of " + output.array.name, means, data + output.array.name + ".mean_ranges");
}

inline bool check_all(const std::map<std::string, Written> &written, const std::string &data) {
    std::vector<uint64_t> items = read_file<uint64_t>(data + "checked.items");
    bool is_right = true;
    for (const auto &[name, buffer] : written) {
        if (buffer.array.role == Role::output) is_right &= check_output(buffer, items, data);
    }
    for (const std::string &name : RANGED_AGGREGATES) is_right &= check_aggregate(written.at(name), data);
    for (const std::string &name : RANGED_MEANS) is_right &= check_means(written.at(name), data);
    for (const auto &[name, scale] : MEANS) is_right &= check_moments(written.at(name), written.at(name + "_moments"), scale);
    std::printf("%s, with %zu of %zu items checked.\n", is_right ? "Passed" : "FAILED", items.size(), ITEMS);
    return is_right;
}
