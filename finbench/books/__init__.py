"""A user's own options or bonds: from a table's cells to a benchmark's checked inputs."""
