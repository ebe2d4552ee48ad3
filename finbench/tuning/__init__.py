"""Finding a device's fastest launch shape for a kernel, and remembering it."""
