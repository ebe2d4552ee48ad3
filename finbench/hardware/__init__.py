"""What the operating system tells about this machine. Nothing here loads a compute driver."""
