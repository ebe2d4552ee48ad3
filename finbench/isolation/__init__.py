"""Child processes, which turn a driver's crash or hang into an error message."""
