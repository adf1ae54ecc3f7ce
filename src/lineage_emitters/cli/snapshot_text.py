"""What `snapshot --check` and `--diff` print. In Markdown each name is a code span, so it stays text."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from lineage_emitters.cli.asking import Json
from lineage_emitters.cli.output import printable, styled
from lineage_emitters.phrases import counted, some_of

MAX_MARKDOWN = 60_000  # Bytes. A comment on GitHub holds 65,536.
MAX_NAME = 200
MAX_LISTED = 40  # Names in one line.
MAX_DRIFT = 500

_ELSEWHERE = "dbt's tables are those of another target, and were matched by their nodes."
_COMPARED = {"dbt": "the project as compiled in {}", "snapshot": "{}", "runs": "what ran"}


def drift(answer: Json) -> Iterator[str]:
    found, name = answer["drift"], printable(answer["file"])
    for address, lines in groupby(found[:MAX_DRIFT], key=lambda each: each["dataset"]):
        shown: list[str] = []
        for each in lines:
            path = [] if each["line"].startswith("dataset ") else [f"dataset {address}", *each["under"]]
            for depth, line in enumerate(path):
                if shown[depth : depth + 1] != [line]:
                    shown[depth:] = [line]
                    yield printable(f"  {'  ' * depth}{line}")
            shown[len(path) :] = [each["line"]]
            sign, style = ("+", "green") if each["change"] == "added" else ("-", "red")
            yield styled(printable(f"{sign} {'  ' * len(path)}{each['line']}"), style)
    if len(found) > MAX_DRIFT:
        yield f"... and {len(found) - MAX_DRIFT:,} more, which --json lists"
    if answer["other_target"]:
        yield _ELSEWHERE
    if unseen := [each["name"] for each in answer["unseen"]]:
        yield printable(f"Not compared, since no run of them is known: {some_of(unseen, MAX_LISTED)}.")
    if found:
        cure = "If that is meant, write it anew with `lineage-emitters snapshot`."
        yield f"What ran differs from {name} in {counted(len(found), 'line')}. {cure}"
    else:
        yield f"{name} matches {'the jobs that' if unseen else 'what'} ran."


def markdown(answer: Json) -> str:
    sections = {
        "Breaks": list(_faults([each for each in answer["breaks"] if each["certain"]])),
        "May break": list(_faults([each for each in answer["breaks"] if not each["certain"]])),
        "Columns": list(map(_column, sorted(answer["columns"], key=lambda it: it["change"] == "added"))),
        "Datasets": [f"- {it['change'].title()}: {_dataset(it['dataset'])}" for it in answer["datasets"]],
        "Cannot tell": list(_gaps(answer)),
        "Edges": list(map(_edge, answer["edges"])),
    }
    sections = {title: lines for title, lines in sections.items() if lines}
    blocks = [f"## Lineage: {_verdict(answer)}", _compared(answer)]
    left = MAX_MARKDOWN - sum(len(each.encode()) for each in blocks) - 100 * len(sections)
    for number, (title, lines) in enumerate(sections.items(), 1):
        room, kept = left - 2_000 * (len(sections) - number), list[str]()
        for line in lines:
            if (size := len(line.encode()) + 1) > room:
                kept.append(f"- ... and {counted(len(lines) - len(kept), 'more line')}, which `--json` has")
                break
            kept.append(line)
            room, left = room - size, left - size
        blocks += [f"### {title}", "\n".join(kept)]
    return "\n\n".join(blocks)


def _verdict(answer: Json) -> str:
    sure, unsure = (
        {each["dataset"]["address"] for each in answer["breaks"] if each["certain"] is is_certain}
        for is_certain in (True, False)
    )
    parts = [f"breaks {len(sure):,}"] * bool(sure) + [f"may break {len(unsure - sure):,}"] * bool(
        unsure - sure
    )
    if parts:
        return f"this change {' and '.join(parts)} downstream"
    if any(each["new"] for each in answer["gaps"]):
        return "cannot tell what this change breaks"
    verdict = "nothing breaks" if answer["columns"] or answer["edges"] or answer["datasets"] else "no change"
    return verdict + ", in what could be compared" * bool(answer["gaps"] or answer["unseen"])


def _compared(answer: Json) -> str:
    said = [f"{_code(answer['file'])} against {_COMPARED[answer['with']].format(_code(answer['from']))}."]
    said += [_ELSEWHERE] * answer["other_target"]
    said += ["Before a run, only a cast shows a new type."] * (answer["with"] == "dbt")
    return " ".join(said)


def _faults(faults: Sequence[Json]) -> Iterator[str]:
    """Consumers first, since their owners are the ones to tell."""
    ordered = sorted(faults, key=lambda each: not each["dataset"]["consumer"])
    for dataset, listed in groupby(ordered, key=lambda each: each["dataset"]):
        own = list(listed)
        jobs = [] if dataset["consumer"] else sorted({each["job"] for each in own})
        made = f", made by {some_of(list(map(_code, jobs)), MAX_LISTED)}" * bool(jobs)
        owners = list(map(_code, dataset["owners"]))
        owned = f", owned by {some_of(owners, MAX_LISTED)}" * bool(owners)
        yield f"- {_dataset(dataset)}{made}{owned}"
        for each in own:
            reason, columns = each["reason"].format(_spot(each["cause"])), list(map(_code, each["columns"]))
            if each["column"]:
                yield f"  - {_spot(each)} {reason}"
            else:
                every = f". That affects every column: {some_of(columns, MAX_LISTED)}" * bool(columns)
                yield f"  - It {reason}{every}"


def _column(column: Json) -> str:
    before, after = (_code(column[key]) if column[key] else "" for key in ("before", "after"))
    types = (
        f" from {before} to {after}" if before and after else f" ({before or after})" * bool(before or after)
    )
    lost = f", with {_spot(column['with'])}" if column["with"] else ""
    return f"- {column['change'].title()}: {_spot(column)}{types}{lost}"


def _edge(edge: Json) -> str:
    how = (
        f" ({edge['how'] if re.fullmatch('[a-z]+(_[a-z]+)?', edge['how']) else _code(edge['how'])})"
        if edge["how"]
        else ""
    )
    return f"- {edge['change'].title()}: {_spot(edge['from'])} to {_spot(edge['to'])}{how}"


def _gaps(answer: Json) -> Iterator[str]:
    for each in sorted(answer["gaps"], key=lambda it: not it["new"]):
        yield f"- {_dataset(each['dataset'])}: {each['message']}"
    if unseen := [each["name"] for each in answer["unseen"]]:
        why = "not compiled" if answer["with"] == "dbt" else "not known to have run"
        yield f"- Taken to be as the snapshot has them, since they are {why}: {counted(len(unseen), 'job')}"


def _dataset(dataset: Json) -> str:
    if not dataset["consumer"]:
        return _code(dataset["name"])
    kind = dataset["kind"] if dataset["kind"].isalpha() else _code(dataset["kind"])
    label = f" {_code(dataset['label'])}" if dataset["label"] not in (None, dataset["name"]) else ""
    return f"{_code(dataset['name'])} ({kind}{label})"


def _spot(spot: Json) -> str:
    parts = (spot["dataset"] and spot["dataset"]["name"], spot["column"])
    return _code(".".join(_clipped(each) for each in parts if each), is_clipped=True)


def _clipped(name: str) -> str:
    name = printable(name)
    return name if len(name) <= MAX_NAME else f"{name[: MAX_NAME - 3]}..."


def _code(name: str, *, is_clipped: bool = False) -> str:
    name = name if is_clipped else _clipped(name)
    fence = "`" * (1 + max(map(len, re.findall("`+", name)), default=0))
    padding = " " * (len(fence) > 1 or name != name.strip())
    return f"{fence}{padding}{name}{padding}{fence}"
