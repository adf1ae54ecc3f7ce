"""What a task launches: how its run reaches each child as the parent, and which children it expects."""
