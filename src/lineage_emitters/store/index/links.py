"""The graph as it stood at a time, read a level of a walk at once. Its work does not grow with history."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from lineage_emitters.events.quick_json import loads
from lineage_emitters.graph import plans
from lineage_emitters.graph.model import Attempt, Basis, Link, Schema, Trace
from lineage_emitters.graph.plans import Plan, Planned
from lineage_emitters.store.index.merging import Merged
from lineage_emitters.store.index.nodes import Nodes
from lineage_emitters.store.index.records import Records, plan_in
from lineage_emitters.store.index.schema import READ, WRITE

MAX_LINKS = 1_000_000  # In one answer.
MAX_STANDING = 1_000  # Runs of one job whose edges count side by side.

_NEWEST = "FROM d_attempts WHERE track = n.value AND time <= :at ORDER BY time DESC, id DESC LIMIT 1"
_LAST = f"""SELECT n.value, a.id, a.attempt, a.plan, a.defines,
        a.parent IS NOT NULL AND a.parent IS (SELECT parent {_NEWEST} OFFSET 1)
    FROM json_each(:keys) n CROSS JOIN d_attempts a ON a.rowid = (SELECT rowid {_NEWEST})"""
_UNDER_WAY = """SELECT n.value, a.id, a.attempt, a.plan, a.defines, a.layers FROM json_each(:keys) n
    CROSS JOIN d_attempts a ON a.shown <= :at AND a.rowid IN (
        SELECT rowid FROM d_attempts WHERE track = n.value AND time > :at ORDER BY time, id LIMIT 4)"""
_RUNS = """SELECT id, attempt, plan, defines FROM d_attempts WHERE track = :track AND time <= :at {}
    ORDER BY time DESC, id DESC LIMIT {}"""
_TRACKS = (
    """SELECT DISTINCT track FROM json_each(:keys) CROSS JOIN d_touches ON name = value AND side = :side"""
)
_WRITTEN = """SELECT value, (SELECT max(time) FROM d_attempts WHERE track = -value AND time <= :at)
    FROM json_each(:keys)"""
_PERIOD = f"""SELECT a.id, attempt, plan, min(time), json_group_array(json_array(
        CAST(round(time * 1e6) AS INTEGER),
        CAST(round(json_extract(attempt, '$[{Attempt._fields.index("started")}]') * 1e6) AS INTEGER)))
    FROM json_each(:keys) CROSS JOIN d_attempts a
    ON track = value AND time BETWEEN :since AND :at GROUP BY track, plan"""


class Links:
    """A `graph.walks.Graph`."""

    def __init__(self, nodes: Nodes, records: Records) -> None:
        self.is_cut = False
        self._nodes, self._records, self._left = nodes, records, MAX_LINKS
        self._links: dict[bool, dict[int, list[Link]]] = {True: {}, False: {}}
        self._standing: dict[int, Sequence[Planned]] = {}
        self._rounds: dict[tuple[str, str], Attempt | None] = {}
        self._traces = dict(nodes.declared.traces)
        self._schemas: dict[int, Schema] = {}

    def links(self, nodes: Collection[int], *, up: bool) -> Mapping[int, Sequence[Link]]:
        known = self._links[up]
        if new := [node for node in nodes if node not in known]:
            known.update((node, []) for node in new)
            names = {name: node for node in new for name in self._nodes.names(node)}
            tracks = [each for (each,) in self._records.rows(_TRACKS, names, side=WRITE if up else READ)]
            for link in self._made(tracks, names, up=up):
                known[link.target if up else link.source].append(link)
            declared = self._nodes.declared.by_target if up else self._nodes.declared.by_source
            for source, target, trace in (
                each for name in declared.keys() & names for each in declared[name]
            ):
                ends, basis = map(self._nodes.of, (source, target)), Basis.TRACED if trace else Basis.TABLE
                link = Link(next(ends), next(ends), source, basis, trace, None)
                known[link.target if up else link.source].append(link)
        return known

    def traces(self, keys: Collection[int]) -> Mapping[int, Trace]:
        for key, text in self._records.texts(each for each in keys if each not in self._traces).items():
            self._traces[key] = Trace(*loads(text))
        return self._traces

    def former_names(self, node: int) -> Mapping[str, Collection[str]]:
        """Not a name that the dataset has again: that is another column."""
        groups: dict[str, set[str]] = {}
        for rename in self._nodes.column_renames(node):
            names = {rename.new, rename.old, *groups.get(rename.old, ()), *groups.get(rename.new, ())}
            if rename.time is None or all(name != rename.old for name, _ in self.schemas([node])[node]):
                groups.update(dict.fromkeys(names, names))
        return groups

    def tells_apart(self, node: int, one: str, other: str) -> bool:
        is_case = one.lower() == other.lower()
        return is_case and {one, other} <= {name for name, _ in self.schemas([node])[node]}

    def schemas(self, nodes: Collection[int]) -> Mapping[int, Schema]:
        """As the last writer gave it, else the last reader."""
        new = [node for node in nodes if node not in self._schemas]
        found = self._records.schema_keys([name for node in new for name in self._nodes.names(node)])
        keys = {
            node: max((found[name] for name in self._nodes.names(node) if name in found), default=(0, 0, 0))[
                2
            ]
            for node in new
        }
        values = self._records.values(keys.values())
        self._schemas.update((node, values.get(key, ())) for node, key in keys.items())
        return self._schemas

    def standing(self, tracks: Collection[int]) -> Mapping[int, Sequence[Planned]]:
        """The runs whose edges stand. It may hold other tracks too."""
        records, new = self._records, [track for track in tracks if track not in self._standing]
        self._standing.update(dict.fromkeys(new, ()))
        under_way = self._under_way(new) if records.is_past else {}
        self._standing.update((track, list(plans.current(runs))) for track, runs in under_way.items())
        for track, run_id, text, plan, defines, has_fellows in records.rows(_LAST, new):
            run = records.attempt(run_id, text)
            if run.map_index is not None and self._is_left_behind(run):
                continue
            if defines and not has_fellows and track not in under_way:
                self._standing[track] = (Planned(run, plan_in(plan), True),)
            else:
                self._standing[track] = list(plans.current(self._runs(track, under_way.get(track, []))))
        for track, written in records.rows(_WRITTEN, (track for track in new if track < 0)):
            if written is not None:
                self._standing[track] = plans.only_read(
                    self._standing[track], self.standing([-track])[-track], written
                )
        return self._standing

    def witnesses(self) -> set[str]:
        """The runs by which `standing` has left others out."""
        return {run.id for run in self._rounds.values() if run}

    def _made(self, tracks: Sequence[int], names: Collection[int], *, up: bool) -> Iterator[Link]:
        standing = self.standing(tracks)
        for track in tracks:
            runs = standing[track]
            if len(runs) == 1:
                yield from self._of_run(runs[0].run, runs[0].plan, names, up=up)
            else:
                links = [link for each in runs for link in self._of_run(each.run, each.plan, names, up=up)]
                yield from {link[:5]: link for link in reversed(links)}.values()

    def _of_run(self, run: Attempt, plan: Plan, names: Collection[int], *, up: bool) -> list[Link]:
        node_of, found = self._nodes.of, list[Link]()
        for output in plan.outputs:
            if up and output.name not in names:
                continue
            if len(found) > self._left:
                self.is_cut = True
                break
            target = node_of(output.name)
            found += [
                Link(node_of(name), target, name, basis, output.trace, run, output.is_sure, output.is_view)
                for name, basis in plan.sources_of(output).items()
                if up or name in names
            ]
        self._left -= len(found)
        return found

    def _runs(self, track: int, under_way: Iterable[Planned]) -> Iterator[Planned]:
        """The newest first. After a long spell of runs that define nothing, it skips to one that does."""
        yield from under_way
        records, is_defined, seen = self._records, False, set[str]()
        for where, count in (("", MAX_STANDING), ("AND defines", 1)):
            rows = records.db.execute(_RUNS.format(where, count), {"track": track, "at": records.at})
            for run_id, text, plan, defines in () if is_defined else rows:
                is_defined |= bool(defines)
                if is_defined or plan not in seen:
                    seen.add(plan)
                    yield Planned(records.attempt(run_id, text), plan_in(plan), bool(defines))

    def _under_way(self, tracks: Collection[int]) -> dict[int, list[Planned]]:
        """The runs that had begun to tell of their outputs, and had not yet ended."""
        found: dict[int, list[Planned]] = {}
        for track, run_id, text, saved, defines, layers in self._records.rows(_UNDER_WAY, tracks):
            run, plan, sure = self._records.attempt(run_id, text), plan_in(saved), Merged.loaded(layers).sure
            outputs = [
                each._replace(is_sure=sure.get(f"o{each.name}", float("inf")) <= run.time)
                for each in plan.outputs
            ]
            is_live = bool(defines and run.is_streaming and any(each.is_sure for each in outputs))
            found.setdefault(track, []).append(Planned(run, plan._replace(outputs=outputs), is_live))
        for runs in found.values():
            runs.sort(key=lambda each: (each.run.started, each.run.id), reverse=True)
        return found

    def _is_left_behind(self, run: Attempt) -> bool:
        """Whether a later DAG run has ended with no task of this map index."""
        records, job = self._records, (run.namespace, run.job)
        if job not in self._rounds:
            query = "SELECT lane FROM d_lanes WHERE source = ? AND namespace = ? AND job = ?"
            lanes = [lane for (lane,) in records.db.execute(query, (run.source, *job))]
            done = [each for each in records.latest(lanes, 3) if each.state == "COMPLETE" and each.parent]
            parents = records.attempts({each.parent or "" for each in done})
            ended = [
                each for each in done if (up := parents.get(each.parent or "")) and up.state != "RUNNING"
            ]
            self._rounds[job] = max(ended, key=lambda each: (each.time, each.id), default=None)
        last = self._rounds[job]
        if last is None or last.parent == run.parent or last.time < run.time:
            return False
        return all(
            each.parent != last.parent and each.time < last.time for each in records.latest([run.lane], 1)
        )


class LinksSince(Links):
    """Each link that a run has made in a period, with the times, beside those that need no run."""

    def __init__(self, nodes: Nodes, records: Records, since: float) -> None:
        super().__init__(nodes, records)
        self._since = since

    def _made(self, tracks: Sequence[int], names: Collection[int], *, up: bool) -> Iterator[Link]:
        for link in super()._made(tracks, names, up=up):
            assert link.run is not None
            if link.is_view or not _has_read(link.run):
                yield link
            elif link.run.state == "RUNNING":
                yield link._replace(times=(link.run.time,) * link.is_sure, starts=(link.run.started,))
        for run_id, text, plan, _, listed in self._records.rows(_PERIOD, tracks, since=self._since):
            run = self._records.attempt(run_id, text)
            times, starts = zip(
                *((end / 1e6, start / 1e6) for end, start in sorted(loads(listed))), strict=True
            )
            for link in self._of_run(run, plan_in(plan), names, up=up) if _has_read(run) else ():
                yield link._replace(times=times if link.is_sure else (), starts=starts)


def _has_read(run: Attempt) -> bool:
    """An exposure's runs only declare its inputs."""
    return not run.is_static and run.kind != "EXPOSURE"
