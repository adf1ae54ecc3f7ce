"""OpenLineage events: the model written as them, and any emitter's read back."""
