"""The formulas, in float64 NumPy and SciPy. They are written to be read, and share no code with the kernels."""
