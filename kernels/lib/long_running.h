// A kernel that runs long on fp64 polynomials includes this first, to load its coefficients where that is quicker than
// building them. The first loads miss the cache, which a short kernel never earns back.
#if FP64
#undef COEFFICIENTS
#define COEFFICIENTS LOADED_COEFFICIENTS
#endif
