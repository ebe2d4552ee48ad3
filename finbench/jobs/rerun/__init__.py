"""Running a record's cases again."""
