"""The graph's rules and walks. All is pure: the store passes in what it holds."""
