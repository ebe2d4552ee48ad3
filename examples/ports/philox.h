// The normal draws that finbench's simulations take, for a port to reuse. They depend only on the seed, the path and the
// step, so any device gets the same ones. docs/workloads/monte-carlo.md defines them.
#pragma once
#include <math.h>
#include <stdint.h>

#ifdef __CUDACC__
#define ON_DEVICE __device__
#else
#define ON_DEVICE
#endif

// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). It turns the four words of a counter into four random ones.
ON_DEVICE inline void philox(uint32_t words[4], uint64_t seed) {
    uint32_t key0 = uint32_t(seed), key1 = uint32_t(seed >> 32);
    for (int round = 0; round < 10; round++) {
        uint64_t product0 = 0xD2511F53ull * words[0], product2 = 0xCD9E8D57ull * words[2];
        words[0] = uint32_t(product2 >> 32) ^ words[1] ^ key0;
        words[1] = uint32_t(product2);
        words[2] = uint32_t(product0 >> 32) ^ words[3] ^ key1;
        words[3] = uint32_t(product0);
        key0 += 0x9E3779B9;
        key1 += 0xBB67AE85;
    }
}

// Writes a path's draws for the steps from 4 * block to 4 * block + 3, by Box and Muller's method.
template <typename real> ON_DEVICE void draw_normals(uint64_t seed, uint64_t path, uint32_t block, real draws[4]) {
    uint32_t words[4] = {uint32_t(path), uint32_t(path >> 32), block, 0};
    philox(words, seed);
    for (int k = 0; k < 4; k += 2) {
        real u0 = (words[k] + real(0.5)) / real(4294967296.0), u1 = (words[k + 1] + real(0.5)) / real(4294967296.0);
        real radius = sqrt(-2 * log(u0)), angle = real(6.283185307179586) * u1;
        draws[k] = radius * cos(angle);
        draws[k + 1] = radius * sin(angle);
    }
}
