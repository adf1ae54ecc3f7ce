"""Reports, for a terminal."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

from lineage_emitters.cli import telling
from lineage_emitters.cli.output import printable, styled
from lineage_emitters.cli.telling import Json, when

MAX_SQL_START = 100  # Characters.
NAMELESS = {"nobody": "(serves nobody)", "unowned": "(no owner)", "others": "(others)"}

_UNITS = (("d", 86_400), ("h", 3_600), ("m", 60), ("s", 1))
_COUNTS = ("rows", "bytes", "bytes_read", "bytes_billed")
_STATES = {"met": "met", "missed": "MISSED", "unknown": "unknown"}

Rows = list[tuple[str, ...]]


def lines(answer: Json, part: str | None, *, with_sql: bool) -> Iterator[str]:
    title, parts = _REPORTS[answer["report"]]
    about = [answer["dataset"], *(f"{key} {answer[key]}" for key in ("tag", "column") if answer.get(key))]
    subject = ", ".join(filter(None, about))
    since = when(answer["since"] or answer["log_begins"])
    period = f"from {since} to" if answer["since"] or answer["log_begins"] else "up to"
    yield telling.heading(f"{title}{f' of {subject}' * bool(subject)}, {period} {when(answer['until'])} UTC")
    if answer["since"] and answer["log_begins"] and answer["since"] < answer["log_begins"]:
        yield f"The log's first run ended at {when(answer['log_begins'])}."
    for name, show in parts.items():
        if part in (None, name) and answer[name] is not None:
            yield ""
            yield from _accesses(answer, with_sql=True) if with_sql and name == "accesses" else show(answer)
    if answer["gaps"] or answer["report"] != "coverage":  # Its own subject is gaps.
        yield from telling.gaps(answer)


def _table(head: Sequence[str], rows: Rows, none: str = "None.") -> Iterable[str]:
    return telling.table([head, *rows]) if rows else [none]


def _labels(refs: Iterable[Json | None]) -> Callable[[Json | None], str]:
    """A dataset's address, where its label would not tell it from another."""
    addresses: dict[str, set[str]] = {}
    for each in filter(None, refs):
        addresses.setdefault(each["label"], set()).add(each["address"])
    return lambda ref: "" if ref is None else ref["address" if len(addresses[ref["label"]]) > 1 else "label"]


def _number(count: int | None) -> str:
    return "" if count is None else f"{count:,}"


def _percent(share: float | None, places: int = 2) -> str:
    """Rounded down, so that only the whole is 100%."""
    if share is None:
        return ""
    return f"{math.floor(round(share * 100 * 10**places, 6)) / 10**places:,.{places}f}%"


def _time(time: str | None) -> str:
    return when(time) if time else ""


def _spell(seconds: float) -> str:
    """In its two largest units."""
    left, parts = max(round(seconds), int(seconds > 0)), list[str]()
    for unit, size in _UNITS:
        count, left = divmod(left, size)
        if count or parts:
            parts.append(f"{count}{unit}" * bool(count))
    return " ".join(filter(None, parts[:2])) or "0s"


def _objectives(answer: Json) -> Iterator[str]:
    label = _labels(each["dataset"] for each in answer["objectives"])

    def row(it: Json) -> tuple[str, ...]:
        show = _spell if it["unit"] == "seconds" else "{:g}".format
        bad, budget, left = (
            "" if it[key] is None else show(it[key]) for key in ("bad", "budget", "budget_left")
        )
        used = "all" if it["budget_used"] is None and bad else _percent(it["budget_used"], 0)
        return (
            *(_STATES[it["state"]], label(it["dataset"]), f"{it['rule']} {it['terms']}"),
            *(f"{it['objective'] * 100:.8g}%", _percent(it["attainment"])),
            *(bad and f"{bad} of {show(it['counted'])}", budget, left, used),
            *(_time(it["last_miss"]), ", ".join(it["owners"])),
        )

    head = "STATE,DATASET,RULE,OBJECTIVE,ATTAINED,LATE,BUDGET,LEFT,USED,LAST MISS,OWNERS"
    yield from _table(head.split(","), list(map(row, answer["objectives"])))
    yield ", ".join(f"{count:,} {state}" for state, count in answer["summary"].items()) + "."


def _costs(
    part: str, head: Sequence[str], told: Callable[[Json], Sequence[str]]
) -> Callable[[Json], Iterable[str]]:
    def show(answer: Json) -> Iterable[str]:
        listed = [*answer[part], answer["total"]]
        times, slots = (_clocks([each[key] for each in listed]) for key in ("seconds", "slot_seconds"))
        named = [(each["name"] or NAMELESS[each["kind"]], *told(each)) for each in answer[part]]
        named.append(("Total", *[""] * (len(head) - 1)))
        rows = [
            (
                *(*names, time, *(_number(it[key]) for key in _COUNTS), slot),
                *("" if it["cost"] is None else f"{it['cost']:,.2f}", _percent(it["share"])),
            )
            for it, names, time, slot in zip(listed, named, times, slots, strict=True)
        ]
        money = "COST" + f" ({answer['currency']})" * bool(answer["currency"])
        figures = ("RUN TIME", "ROWS", "BYTES", "BYTES READ", "BYTES BILLED", "SLOT TIME", money, "SHARE")
        return _table(
            (*head, *figures), rows if answer[part] else [], f"No work is known for any {head[0].lower()}."
        )

    return show


def _clocks(seconds: Sequence[float | None]) -> list[str]:
    """The last is the total, to which the others add up in whole seconds."""
    from lineage_emitters.graph.shares import apportion

    total = round(seconds[-1] or 0)
    whole = [*apportion(total, [round((each or 0) * 1_000) for each in seconds[:-1]]), total]
    return [
        "" if given is None else f"{each // 3_600}:{each // 60 % 60:02}:{each % 60:02}"
        for given, each in zip(seconds, whole, strict=True)
    ]


def _of(part: int, whole: int, said: str, share: float | None) -> str:
    return f"{part:,} of {whole:,} {said}" + f" ({_percent(share, 0)})" * (share is not None)


def _sources(answer: Json) -> Iterator[str]:
    it = answer["summary"]
    said = _of(it["sources_emitting"], it["sources_expected"], "expected sources emit", it["sources_share"])
    yield telling.heading(
        said + f"; {it['sources_undeclared']:,} undeclared" * bool(it["sources_undeclared"])
    )
    rows: Rows = [
        (
            *(each["state"], each["name"], _number(each["runs"]), _time(each["last_run"])),
            *(f"{each['traced']:,} of {each['columns']:,}" * bool(each["columns"]), each["owner"] or ""),
        )
        for each in answer["sources"]
    ]
    yield from _table(("STATE", "SOURCE", "RUNS", "LAST RUN", "COLUMNS TRACED", "OWNER"), rows)


def _datasets(answer: Json) -> Iterator[str]:
    it, label = answer["summary"], _labels(each["dataset"] for each in answer["datasets"])
    said = _of(it["columns_traced"], it["columns"], "columns are traced", it["columns_share"])
    said += f", in {it['datasets']:,} dataset{'s' * (it['datasets'] != 1)}"
    yield telling.heading(
        said + f"; {it['datasets_without_schema']:,} with no schema" * bool(it["datasets_without_schema"])
    )
    rows: Rows = [
        (
            label(each["dataset"]),
            f"{each['traced']:,} of {each['columns']:,}" if each["columns"] else "unknown",
            *(each["job"], telling.columns({"columns": each["untraced"]})),
        )
        for each in answer["datasets"]
    ]
    yield from _table(("DATASET", "TRACED", "JOB", "NOT TRACED"), rows)


def _reasons(answer: Json) -> Iterator[str]:
    it, counts = answer["summary"], ("runs", "jobs", "datasets", "sources")
    yield telling.heading(f"Gaps by reason: {it['runs_with_gaps']:,} of {it['runs']:,} runs report one")
    rows: Rows = [
        (each["reason"], *(_number(each[key] or None) for key in counts), _start(each["example"], 160))
        for each in answer["reasons"]
    ]
    yield from _table(("REASON", *map(str.upper, counts), "EXAMPLE"), rows)


def _principals(answer: Json) -> Iterator[str]:
    yield telling.heading("Principals")
    counts = ("runs", "reads", "writes", "attempts", "datasets")
    rows: Rows = [
        (
            it["principal"] or "(unknown)",
            *(_number(it[key]) for key in counts),
            when(it["first"]),
            when(it["last"]),
        )
        for it in answer["principals"]
    ]
    yield from _table(("PRINCIPAL", *map(str.upper, counts), "FIRST", "LAST"), rows)


def _accesses(answer: Json, *, with_sql: bool = False) -> Iterator[str]:
    yield telling.heading("Reads and writes, the newest first")
    label = _labels(each["dataset"] for each in answer["accesses"])

    def row(it: Json) -> tuple[str, ...]:
        outcome = {True: "", False: " (nothing)", None: " (unknown)"}[it["written"]] * (
            it["access"] == "write"
        )
        commit = (it["commit"] or "")[:12] + "+changes" * bool(it["commit"] and it["modified"])
        return (
            *(when(it["time"]), it["access"] + outcome, label(it["dataset"]), it["job"]["name"], it["state"]),
            *(_number(it["rows"]), it["principal"] or "", commit, it["id"]),
        )

    head = ("TIME (UTC)", "ACCESS", "DATASET", "JOB", "STATE", "ROWS", "PRINCIPAL", "COMMIT", "RUN")
    table = iter(_table(head, list(map(row, answer["accesses"]))))
    yield next(table)
    for at, (it, line) in enumerate(zip(answer["accesses"], table, strict=True), 1):
        yield line
        if it["as"] != it["dataset"]["address"]:
            yield printable(f"    under the name {it['as']}")
        if it["sql"] and all(each["id"] != it["id"] for each in answer["accesses"][at : at + 1]):
            sql = it["sql"].strip().splitlines() if with_sql else [_start(it["sql"], MAX_SQL_START)]
            yield from (styled(printable(f"    {each.expandtabs(4)}"), "dim") for each in sql)


def _reached(answer: Json) -> Iterator[str]:
    yield telling.heading("Every place that it has ever reached")
    label = _labels(each[key] for each in answer["reached"] for key in ("dataset", "from"))
    rows: Rows = [
        (
            label(it["dataset"])
            + f" ({it['kind']})" * (it["kind"] != "table")
            + " (dropped)" * it["dropped"],
            it["column"] or ("(any)" if it["how"] == "not_proven" else "(all)"),
            it["how"].replace("_", " ") + ", hashed" * it["hashed"],
            ".".join(filter(None, (label(it["from"]), it["from_column"]))),
            *(it["job"] or "", ", ".join(it["owners"])),
        )
        for it in answer["reached"]
    ]
    yield from _table(("DATASET", "COLUMN", "HOW", "FROM", "JOB", "OWNERS"), rows)


def _start(text: str, length: int) -> str:
    words = " ".join(text.split())
    return words if len(words) <= length else f"{words[:length]} ..."


def _consumer(it: Json) -> Sequence[str]:
    return it["kind"] if it["name"] else "", ", ".join(it["owners"])


def _job(it: Json) -> Sequence[str]:
    return it["source"] or "", _number(it["runs"]), _number(it["failed"] or None), it["serves"] or ""


_REPORTS: dict[str, tuple[str, dict[str, Callable[[Json], Iterable[str]]]]] = {
    "slo": ("Objectives", {"objectives": _objectives}),
    "cost": (
        "Cost",
        {
            "consumers": _costs("consumers", ("CONSUMER", "KIND", "OWNERS"), _consumer),
            "owners": _costs("owners", ("OWNER",), lambda _: ()),
            "jobs": _costs("jobs", ("JOB", "SOURCE", "RUNS", "FAILED", "SERVES"), _job),
        },
    ),
    "coverage": ("Coverage", {"sources": _sources, "datasets": _datasets, "reasons": _reasons}),
    "audit": ("Audit", {"principals": _principals, "accesses": _accesses, "reached": _reached}),
}
