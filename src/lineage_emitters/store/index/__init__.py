"""The graph's tables: how events go into them, and how they are read as of a given time."""
