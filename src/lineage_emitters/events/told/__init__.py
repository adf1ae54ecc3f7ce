"""What any emitter's event tells of data: who read and wrote what, and how.

Nothing in a facet is trusted to have the shape that the spec gives it.
"""

from lineage_emitters.events.told.event import RUN, Told, told

__all__ = ["RUN", "Told", "told"]
