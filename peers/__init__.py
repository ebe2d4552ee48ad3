"""finbench's kernels beside other libraries' on the same work: `python -m peers`, from the clone."""
