"""Column profiles: one scan of a table that a run has written, for counts and a checksum."""
