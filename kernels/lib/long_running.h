// A kernel that runs long on fp64 polynomials includes this first. NVIDIA's instructions have no room for a 64-bit
// number, so each coefficient takes two more to build, or one to load if it isn't const. The first loads miss the
// cache, which a short kernel never earns back.
#if FP64 && defined(__CUDACC__)
#undef COEFFICIENTS
#define COEFFICIENTS __constant__ scalar
#endif
