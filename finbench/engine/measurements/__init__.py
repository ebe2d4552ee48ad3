"""What is measured on a loaded chunk. Each measurement is an object that keeps its samples."""
