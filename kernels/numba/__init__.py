"""Multi-core CPU kernels. Each follows the header of the same name in kernels/ or kernels/lib/."""

# NumPy's error model drops the zero check that keeps a division from vectorising. No fast-math flag but contraction:
# the others would let LLVM undo the roundings that the elementary functions rely on.
OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "nogil": True}
