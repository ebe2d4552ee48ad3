"""Finding a device's fastest launch shape for a kernel."""
