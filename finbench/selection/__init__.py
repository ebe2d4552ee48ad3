"""Finding devices, choosing among them, and saying why one is missing."""
