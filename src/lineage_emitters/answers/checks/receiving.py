"""`never_receives`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from lineage_emitters.answers.checks.erasures import Erasures
from lineage_emitters.answers.checks.findings import Finding, Targets
from lineage_emitters.answers.describing import label
from lineage_emitters.answers.scene import Scene
from lineage_emitters.answers.selecting import Tags
from lineage_emitters.config.rules import Rule
from lineage_emitters.graph import tags
from lineage_emitters.phrases import some_of

KEY = "never_receives"
MAX_STEPS = 12  # In a message. Its `path` has all.
MAX_RETRACED = 100  # Violations that get a walk of their own, as their values may be gone. Others stand.


def never_receives(scene: Scene, targets: Targets, tagged: Tags) -> Iterator[Finding]:
    @cache
    def reach_of(tag: str, allows_hashed: bool) -> tags.Reach:
        return tags.spread(scene.links, tagged.places(tag), through_hashes=not allows_hashed)

    @cache
    def erasures_of(tag: str, allows_hashed: bool) -> Erasures:
        return Erasures(scene, reach_of(tag, allows_hashed))

    left = MAX_RETRACED
    for node, rules in targets.items():
        for rule in rules:
            for tag in filter(tagged.places, rule.never_receives):
                reach = reach_of(tag, rule.allow_hashed)
                if left and node in reach and _is_in_doubt(erasures_of(tag, rule.allow_hashed), reach, node):
                    stops, left = erasures_of(tag, rule.allow_hashed).stops_for(node), left - 1
                    reach = tags.spread(
                        scene.links, tagged.places(tag), through_hashes=not rule.allow_hashed, stops=stops
                    )
                if node in reach:
                    yield _finding(scene, rule, tag, reach, node)
                elif scene.links.is_cut:
                    yield Finding(KEY, node, rule, f"cannot prove that it is free of {tag}: too many edges")


def _is_in_doubt(erasures: Erasures, reach: tags.Reach, node: int) -> bool:
    """Whether something has been erased on the way to it."""
    return bool(erasures) and any(
        (link := reach[at][column].link) and erasures.when(link, column) is not None
        for own in reach[node]
        for at, column in tags.path(reach, node, own)
    )


def _finding(scene: Scene, rule: Rule, tag: str, reach: tags.Reach, node: int) -> Finding:
    steps = reach[node]
    first, *others = tags.surest(steps)
    path, step = tags.path(reach, node, first), steps[first]
    shown = [".".join(filter(None, (label(scene, at), column))) for at, column in path]
    if len(shown) > MAX_STEPS:
        shown[MAX_STEPS // 2 : -MAX_STEPS // 2] = ["..."]
    way = " -> ".join(shown)
    if not step.is_proven:
        said = f"cannot prove that it is free of {tag}: {_doubt(scene, reach, path)}: {way}"
    elif step.link is None:
        said = f"{way} is itself tagged {tag}"
    else:
        said = f"it receives {'hashed ' * step.is_hashed}{tag}: {way}"
    if also := [each for each in others if each and steps[each].is_proven == step.is_proven]:
        said += f"; also in {some_of(also)}"
    columns = [] if None in steps else sorted(filter(None, steps))
    return Finding(KEY, node, rule, said, about=tag, columns=columns, path=path)


def _doubt(scene: Scene, reach: tags.Reach, path: list[tags.Place]) -> str:
    """About the first step that is not proven."""
    link = next(step.link for at, column in path if not (step := reach[at][column]).is_proven and step.link)
    source, target = label(scene, link.source), label(scene, link.target)
    if link.run is None:
        return f"the edge that is declared from {source} to {target} has no columns"
    if not link.is_sure:
        return f"{link.run.job} read {source}, and has not said whether it wrote {target}"
    return f"{link.run.job} read {source}, and column lineage is missing for {target}"
