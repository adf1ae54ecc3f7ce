"""Asks the collector, or else this machine's journal."""

from lineage_emitters.questions.asking import ERRORS
from lineage_emitters.questions.sources import forget, push, status

__all__ = ["ERRORS", "forget", "push", "status"]
