"""What the runs of a period used, and which consumers and owners it served."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache

from lineage_emitters.answers import gaps
from lineage_emitters.answers.describing import is_consumer, nodes_of
from lineage_emitters.answers.impact import add_duties
from lineage_emitters.answers.query import Query, Unanswerable
from lineage_emitters.answers.reports.scope import Scope
from lineage_emitters.answers.reports.usage import Usage
from lineage_emitters.answers.scene import Scene
from lineage_emitters.config.patterns import matches_whole
from lineage_emitters.config.prices import UNITS, Prices
from lineage_emitters.config.values import did_you_mean
from lineage_emitters.events.wire import Json
from lineage_emitters.graph import costs, work
from lineage_emitters.graph.costs import COST, FIGURES, NOBODY, PER_FIGURE, SHARE, Figures
from lineage_emitters.graph.model import Gap, Link
from lineage_emitters.graph.shares import served
from lineage_emitters.phrases import counted
from lineage_emitters.store.index.links import MAX_LINKS, LinksSince

IDLE_SECONDS = 35 * 86_400  # So long before the period, a job that only reads must have run to count.

Line = tuple[Json, Figures]


def cost(scene: Scene, query: Query) -> Json:
    scope = Scope(scene, query)
    scope.shorten()
    scene, prices = scope.scene, scene.setting.declarations.prices or Prices()
    usage = Usage(scope)
    used = work.used(usage.runs, usage.usual)
    links = _links_from(scope, {node for _, nodes, _ in used for node in nodes})
    consumers = _consumers(scene, links)
    masks = served({node: [link.target for link in out] for node, out in links.items()}, list(consumers))
    chosen = sum(1 << at for at, node in enumerate(consumers) if node in (scope.nodes or ()))
    try:
        focus = None if scope.nodes is None else costs.Focus(scope.nodes, chosen)
        bill = costs.bill(used, masks, cache(prices.of), focus)
    except costs.TooEntangled:
        said = f"there are more than {costs.MAX_PAIRS:,} pairs of a dataset and a consumer; give a dataset"
        raise Unanswerable(said) from None
    jobs, described = {job for job, _ in bill.jobs}, list(consumers.values())
    return scope.answer(
        {
            "currency": prices.currency,
            "share_of": "cost" if COST in bill.total else "seconds",
            "total": _shown(bill.total),
            "consumers": _listed(scope, _of_consumers(bill, described), "consumers"),
            "owners": _listed(scope, _of_owners(bill, described), "owners"),
            "jobs": _listed(scope, _of_jobs(bill, usage), "jobs"),
        },
        [*usage.gaps(None if scope.nodes is None else jobs), *_of_prices(prices, used, usage)],
    )


def _links_from(scope: Scope, nodes: Collection[int]) -> dict[int, list[Link]]:
    """Downstream: those that stood at the end of the period, and those that its runs made."""
    scene, found = scope.scene, dict[int, list[Link]]()
    made, frontier = LinksSince(scene.nodes, scene.records, scope.since), set(nodes)
    while frontier:
        standing, passing = scene.links.links(frontier, up=False), made.links(frontier, up=False)
        for node in frontier:
            found[node] = [*(link for link in standing[node] if not _is_idle(scope, link)), *passing[node]]
        frontier = {link.target for node in frontier for link in found[node] if link.target not in found}
    if made.is_cut or scene.links.is_cut:
        scope.gaps.append(Gap("limit", f"only {MAX_LINKS:,} edges were followed to the consumers"))
    return found


def _is_idle(scope: Scope, link: Link) -> bool:
    """A reader's edge stands for ever, and a query that somebody ran once should not bear costs for ever."""
    is_old = link.run is not None and link.run.time < scope.since - IDLE_SECONDS
    return is_old and scope.scene.nodes.entry(link.target).is_job


def _consumers(scene: Scene, links: Mapping[int, Sequence[Link]]) -> dict[int, Json]:
    """In the order of their addresses."""
    likely = [
        node for node in links if scene.nodes.entry(node).is_job or node in scene.nodes.declared.entries
    ]
    found = {node: each for node, each in nodes_of(scene, likely).items() if is_consumer(scene, node, each)}
    into = scene.links.links(found, up=True)
    verdicts = gaps.Verdicts(scene, [link.run for node in found for link in into[node] if link.run])
    for node, described in found.items():
        add_duties(scene, described, into[node], verdicts)
    return dict(sorted(found.items(), key=lambda each: each[1]["address"]))


def _of_consumers(bill: costs.Bill, described: Sequence[Json]) -> Iterator[Line]:
    for at, figures in bill.consumers.items():
        if at == NOBODY:
            yield {"name": None, "kind": "nobody", "address": None, "owners": []}, figures
        else:
            told = {key: described[at][key] for key in ("kind", "address", "owners")}
            yield {"name": described[at]["label"], **told}, figures


def _of_owners(bill: costs.Bill, described: Sequence[Json]) -> Iterator[Line]:
    def owners(at: int) -> list[tuple[str | None, str]]:
        if at == NOBODY:
            return [(None, "nobody")]
        return [(name, "owner") for name in described[at]["owners"]] or [(None, "unowned")]

    for (name, kind), figures in costs.among(bill.consumers, owners).items():
        yield {"name": name, "kind": kind}, figures


def _of_jobs(bill: costs.Bill, usage: Usage) -> Iterator[Line]:
    runs = Counter(run.job for run in usage.runs.values())
    failed = Counter(run.job for run in usage.runs.values() if run.has_failed)
    for job in dict.fromkeys(job for job, _ in bill.jobs):
        parts = {serves: bill.jobs[job, serves] for serves in (True, False) if (job, serves) in bill.jobs}
        named = {"name": job.name, "kind": "job", "namespace": job.namespace, "source": job.source}
        serves = "partly" if len(parts) == 2 else "yes" if True in parts else "no"
        yield (
            {**named, "runs": runs[job], "failed": failed[job], "serves": serves},
            costs.summed(parts.values()),
        )


def _listed(scope: Scope, lines: Iterator[Line], what: str) -> list[Json]:
    """The largest first. Those past the limit become one line, so that the list still adds up."""
    ordered = sorted(lines, key=lambda line: (-line[1].get(SHARE, 0), -line[1].get(work.SECONDS, 0)))
    named = [line for line in ordered if line[0]["name"] is not None]
    kept = list(scope.listed(named, what))
    if rest := named[len(kept) :]:
        told: Json = {key: [] if key == "owners" else None for key in rest[0][0]}
        kept.append(({**told, "kind": "others"}, costs.summed([figures for _, figures in rest])))
    kept += (line for line in ordered if line[0]["name"] is None)
    return [{**told, **_shown(figures)} for told, figures in kept]


def _shown(figures: Figures) -> Json:
    return {
        name: None if at not in figures else figures[at] if per == 1 else figures[at] / per
        for at, (name, per) in enumerate(zip(FIGURES, PER_FIGURE, strict=True))
    }


def _of_prices(prices: Prices, used: work.Used, usage: Usage) -> Iterator[Gap]:
    sources = {run.job.source or "" for run in usage.runs.values()}
    for pattern, _ in prices.by_source if sources else ():
        if not any(matches_whole(pattern, each) for each in sources):
            said = f"[prices] has {pattern}, which matches no source of these runs"
            yield Gap("declaration", f"lineage.toml: {said}{did_you_mean(pattern, sources)}")
    reported = {work.MEASURES[measure] for _, _, measure in used if measure is not None}
    priced = {measure for rates in (prices.rates, *dict(prices.by_source).values()) for measure, _ in rates}
    for key, (measure, _) in UNITS.items():
        if used and measure in priced - reported:
            yield Gap("unknown_count", f"[prices] has {key}, but no run reports {measure}")
    if prices.by_source and (free := sorted(each or "(none)" for each in sources if not prices.of(each))):
        yield Gap("unpriced", f"no price applies to {counted(len(free), 'source')}, such as {free[0]}")
