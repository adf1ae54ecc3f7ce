"""The rules of lineage.toml, held against the store. Each module reads what one kind of rule needs."""

from lineage_emitters.answers.checks.checking import PARAMETERS, check

__all__ = ["PARAMETERS", "check"]
