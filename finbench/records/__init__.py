"""The run record: its rows, its JSON and CSV forms, and its statistics."""
