"""One problem on one device: its buffers, chunks, steps and samples, and every check of its answers."""
