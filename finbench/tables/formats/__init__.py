"""The formats that finbench writes. Each module has an `open_sink`, and is imported only when used."""
