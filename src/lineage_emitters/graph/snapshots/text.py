"""A snapshot's file, format 1. docs/snapshots.md describes it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from lineage_emitters.config.patterns import Pattern
from lineage_emitters.config.values import did_you_mean
from lineage_emitters.graph.snapshots.model import (
    BASES,
    TRACED,
    Dataset,
    Edge,
    Feed,
    Input,
    Job,
    Scope,
    Snapshot,
)

FORMAT = 1
HEADING = "lineage-emitters snapshot format"
MAX_BYTES = 200 * 2**20

Words = tuple[str, ...]

_WORD = re.compile(r'\s*(?:("(?:[^"\\]|\\.)*")|([^\s"]+))(?=\s|$)')
_CONFLICT = re.compile(r"^[ \t]*(?:<{7,}|={7,}|>{7,}|\|{7,})(?:[ \t]|$)", re.MULTILINE)
# Each keyword's depth, and what follows it.
_LINES = {
    "only": (0, "PATTERN"),
    "exclude": (0, "PATTERN"),
    "dataset": (0, "ADDRESS"),
    "kind": (1, "KIND"),
    "label": (1, "TEXT"),
    "owner": (1, "NAME"),
    "column": (1, "NAME [TYPE]"),
    "job": (1, "NAME [SOURCE]"),
    "untraced": (2, "COLUMN"),
    "incomplete": (2, "columns|keys"),
    "from": (2, "ADDRESS [BASIS]"),
    "edge": (3, "COLUMN -> COLUMN HOW"),
    "key": (3, "COLUMN HOW"),
    "end": (0, ""),
}
_COUNTS = {key: (len(form.split()) - form.count("["), len(form.split())) for key, (_, form) in _LINES.items()}


class Unreadable(Exception):
    """Its text is for the user, and follows the file's name."""


class Foreign(Unreadable):
    """It is no snapshot, or one that only a later version may write."""


def written(snapshot: Snapshot) -> str:
    lines = [f"{HEADING} {FORMAT}"]
    for keyword, patterns in snapshot.scope._asdict().items():
        lines += (line_of((keyword, each)) for each in sorted(set(patterns)))
    for address in sorted(snapshot.datasets):
        lines += ["", line_of(("dataset", address))]
        lines += ("  " * _LINES[fact[0]][0] + line_of(fact) for _, fact in facts(snapshot.datasets[address]))
    return "\n".join([*lines, "", "end", ""])


def facts(dataset: Dataset) -> Iterator[tuple[tuple[Words, ...], Words]]:
    """Each line of a dataset, after those that it stands under. Only columns are not sorted."""
    yield from (((), (key, it)) for key, it in (("kind", dataset.kind), ("label", dataset.label)) if it)
    yield from (((), ("owner", each)) for each in sorted(dataset.owners))
    for name, kind in dataset.columns.items():
        yield (), ("column", name, kind) if kind else ("column", name)
    for job in sorted(dataset.feeds):
        feed, head = dataset.feeds[job], ("job", *filter(None, job))
        yield (), head
        yield from [((head,), ("incomplete", "columns"))] * feed.is_open
        yield from [((head,), ("incomplete", "keys"))] * feed.lacks_keys
        yield from (((head,), ("untraced", each)) for each in sorted(feed.untraced))
        for address in sorted(feed.inputs):
            given = feed.inputs[address]
            origin = ("from", address, *[given.basis] * (given.basis != TRACED))
            yield (head,), origin
            for source, target, how in sorted(given.edges, key=lambda it: (not it.target, it.target, it)):
                yield (head, origin), ("edge", source, "->", target, how) if target else ("key", source, how)


def line_of(words: Words) -> str:
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    if not word.isprintable():
        return json.dumps(word)
    return json.dumps(word, ensure_ascii=False) if not word or " " in word or '"' in word else word


def read(text: str) -> Snapshot:
    """Indentation, blank lines, comments and the order of blocks make no difference."""
    lines = [(number, each.strip()) for number, each in enumerate(text.split("\n"), 1)]
    lines = [(number, line) for number, line in lines if line and not line.startswith("#")]
    if HEADING in text and (mark := _CONFLICT.search(text)):
        number = text.count("\n", 0, mark.start()) + 1
        raise Unreadable(
            f"has merge-conflict marks, the first at line {number}. "
            "Take either side, or write it anew with `lineage-emitters snapshot`"
        )
    if not lines:
        raise Unreadable("is empty")
    _check_heading(" ".join(lines[0][1].split()))
    reader = _Reader()
    for number, line in lines[1:]:
        try:
            reader.take(_words(line))
        except ValueError as error:
            raise Unreadable(f"cannot be read at line {number}: {error}") from None
    if not reader.has_ended:
        raise Unreadable("is cut short: its last line must be `end`")
    return reader.snapshot


def scope_in(text: str) -> Scope:
    """Of a file that cannot be read as a whole."""
    reader = _Reader()
    for line in re.findall(r"^[ \t]*((?:only|exclude)[ \t].*\S)", text, re.MULTILINE):
        with suppress(ValueError):
            reader.take(_words(line))
    return reader.snapshot.scope


def _check_heading(line: str) -> None:
    if not (found := re.fullmatch(rf"{HEADING} ([1-9][0-9]{{0,5}})", line)):
        raise Foreign(f"is no snapshot: it must begin with `{HEADING} {FORMAT}`")
    if int(found[1]) > FORMAT:
        raise Foreign(f"has format {found[1]}, which is newer than {FORMAT}. Upgrade lineage-emitters")


def _words(line: str) -> list[str]:
    if '"' not in line:
        return line.split()
    words, at = [], 0
    while at < len(line):
        if not (found := _WORD.match(line, at)):
            raise ValueError("a quote is not closed, or is inside a word")
        try:
            words.append(found[2] or json.loads(found[1]))
        except ValueError:
            raise ValueError("a word in quotes must be a JSON string") from None
        at = found.end()
    return words


class _Reader:
    def __init__(self) -> None:
        self.snapshot, self.has_ended = Snapshot(), False
        self._dataset: Dataset | None = None
        self._feed: Feed | None = None
        self._input: Input | None = None

    def take(self, words: Sequence[str]) -> None:
        keyword, *rest = words
        if self.has_ended:
            raise ValueError("nothing may follow `end`")
        if keyword not in _LINES:
            raise ValueError(f"no line begins with {keyword[:40]!r}{did_you_mean(keyword, _LINES)}")
        (depth, form), (least, most) = _LINES[keyword], _COUNTS[keyword]
        if not (least <= len(rest) <= most and all(rest)) or (keyword == "edge" and rest[1] != "->"):
            raise ValueError(f"expected `{f'{keyword} {form}'.strip()}`")
        if depth == 0:
            self._of_file(keyword, rest)
        elif depth == 1 and self._dataset:
            self._of_dataset(self._dataset, keyword, rest)
        elif depth == 2 and self._feed:
            self._of_job(self._feed, keyword, rest)
        elif depth == 3 and self._input:
            self._input.edges.add(Edge(rest[0], rest[2] if keyword == "edge" else "", rest[-1]))
        else:
            raise ValueError(f"`{keyword}` must stand under `{('dataset', 'job', 'from')[depth - 1]}`")

    def _of_file(self, keyword: str, rest: Sequence[str]) -> None:
        self._dataset = self.snapshot.dataset(rest[0]) if keyword == "dataset" else None
        self._feed = self._input = None
        self.has_ended = keyword == "end"
        if keyword in (scope := self.snapshot.scope)._fields:
            patterns = (*getattr(scope, keyword), Pattern(rest[0]).text)
            self.snapshot.scope = scope._replace(**{keyword: patterns})

    def _of_dataset(self, dataset: Dataset, keyword: str, rest: Sequence[str]) -> None:
        self._feed = self._input = None
        if keyword == "job":
            self._feed = dataset.feeds.setdefault(Job(*rest), Feed())
        elif keyword == "owner":
            dataset.owners.add(rest[0])
        elif keyword == "column":
            kind = rest[1] if rest[1:] else None
            if dataset.columns.setdefault(rest[0], kind) != kind:
                raise ValueError(f"the column {rest[0][:100]} is listed twice, with different types")
        else:
            setattr(dataset, keyword, rest[0])

    def _of_job(self, feed: Feed, keyword: str, rest: Sequence[str]) -> None:
        self._input = None
        if keyword == "from":
            if (basis := rest[1] if rest[1:] else TRACED) not in BASES:
                raise ValueError(f"a basis is one of {', '.join(BASES)}")
            self.snapshot.dataset(rest[0])
            self._input = feed.inputs.setdefault(rest[0], Input(basis))
        elif keyword == "untraced":
            feed.untraced.add(rest[0])
        elif rest[0] in ("columns", "keys"):
            feed.is_open |= rest[0] == "columns"
            feed.lacks_keys |= rest[0] == "keys"
        else:
            raise ValueError("expected `incomplete columns|keys`")
