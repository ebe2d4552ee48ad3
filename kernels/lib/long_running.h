// Include this first in a long-running kernel that evaluates many fp64 polynomials. Their coefficients are then loaded
// from constant memory instead of being built by instructions. The first loads miss the cache, so a short kernel would
// be slower.
#if FP64
#undef COEFFICIENTS
#define COEFFICIENTS LOADED_COEFFICIENTS
#endif
