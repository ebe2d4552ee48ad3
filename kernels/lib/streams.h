// Independent streams of normal draws from one seed. Stream 0 gives the same draws as draw_normals().
#include "lib/random.h"

FUNCTION Normals draw_from_stream(uint64 seed, uint64 first, word position, uint32 block, uint32 stream) {
    word low = (uint32)first + position;
    Words counter = {low, (uint32)(first >> 32) + carry(low, position), splat_word(block), splat_word(stream)};
    Words x = philox(counter, (uint32)seed, (uint32)(seed >> 32));
    Normals z;
    z.z0 = box_muller(x.x0, x.x1, &z.z1);
    z.z2 = box_muller(x.x2, x.x3, &z.z3);
    return z;
}
