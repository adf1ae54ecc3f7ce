"""Each question's answer from a store, as the JSON that `--json` prints and the collector serves."""

from lineage_emitters.answers.desk import QUESTIONS, Desk
from lineage_emitters.answers.query import Query, Unanswerable, Unknown
from lineage_emitters.answers.scene import Setting

__all__ = ["QUESTIONS", "Desk", "Query", "Setting", "Unanswerable", "Unknown"]
