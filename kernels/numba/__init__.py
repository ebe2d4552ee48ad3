"""Multi-core CPU kernels. Each follows the header of the same name in kernels/ or kernels/lib/."""
