"""File formats: reading and writing tables, whatever their columns mean."""
