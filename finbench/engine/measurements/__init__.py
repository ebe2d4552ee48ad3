"""What is measured of a case, with a file for each measurement. Those that take samples keep them."""
