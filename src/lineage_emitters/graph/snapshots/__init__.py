"""The graph as a file in git: its text, how two differ, and what a difference would break."""
