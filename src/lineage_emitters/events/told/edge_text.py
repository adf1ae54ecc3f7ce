"""The column edges from one dataset to another as one text, so that a walk can search them unparsed.

Its first character tells the case of the names. Each edge is a line: source, tab, target, CR, how, masking.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable

Edge = tuple[str, str, str, bool]  # The source's column, the target's (empty for a key), how, and masking.

_FEW = 20  # For so many columns, it is quicker to search the edges for each than to parse them.
_LOWER, _UPPER, _OTHER = "lu?"
_HIDE, _SHOW = str.maketrans("\t\n\r", "␉␊␍"), str.maketrans("␉␊␍", "\t\n\r")


def packed(edges: Collection[Edge]) -> str:
    case = case_of(name for edge in edges for name in edge[:2])
    if case == _OTHER or not "".join(edge[2] for edge in edges).isprintable():
        edges = [
            (old.translate(_HIDE), new.translate(_HIDE), how.translate(_HIDE), masks)
            for old, new, how, masks in edges
        ]
    return case + "".join([f"\n{old}\t{new}\r{how}{masks:d}" for old, new, how, masks in sorted(edges)])


def unpacked(text: str) -> list[Edge]:
    return list(map(_edge, text.split("\n")[1:]))


def case_of(names: Iterable[str]) -> str:
    """Where two sets of names have one case and no struct, only equal names are the same column."""
    text = "".join(names)
    if "." in text or not text.isprintable():
        return _OTHER
    return _LOWER if text == text.lower() else _UPPER if text == text.upper() else _OTHER


def is_searchable(text: str, names: Collection[str]) -> bool:
    return len(names) <= _FEW and text[0] == case_of(names) != _OTHER


def search(text: str, name: str, *, is_target: bool) -> list[Edge]:
    wanted, found = f"\t{name}\r" if is_target else f"\n{name}\t", []
    at = text.find(wanted)
    while at >= 0:
        if (end := text.find("\n", at + 1)) < 0:
            end = len(text)
        found.append(_edge(text[text.rfind("\n", 0, at + 1) + 1 : end]))
        at = text.find(wanted, end)
    return found


def _edge(line: str) -> Edge:
    old, _, rest = line.partition("\t")
    new, _, how = rest.partition("\r")
    if not line.isascii():
        old, new = old.translate(_SHOW), new.translate(_SHOW)
    return old, new, how[:-1], how[-1] == "1"
