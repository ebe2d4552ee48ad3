"""The run record: its types, its JSON and CSV forms, and the statistics that compare records."""
