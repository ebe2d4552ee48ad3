"""Benchmarks on whole arrays, each written once for PyTorch, JAX and CuPy."""
