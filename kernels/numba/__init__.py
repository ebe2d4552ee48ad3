"""Multi-core CPU kernels. Each follows the C text of the same name."""
