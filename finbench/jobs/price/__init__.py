"""Pricing a user's rows with the benchmarks' kernels: validated, and not timed."""
