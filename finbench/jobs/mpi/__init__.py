"""One run shared among MPI ranks. Each rank does its device's work in a child process, as a single run does."""
