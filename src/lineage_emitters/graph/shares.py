"""Whom each dataset serves, and whole-number shares that add up."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

Successors = Mapping[int, Sequence[int]]


def apportion(total: int, weights: Sequence[int]) -> list[int]:
    """By the largest remainder, and of equals the first. With no weight at all, each part is 0."""
    if not (whole := sum(weights)):
        return [0] * len(weights)
    parts = [divmod(total * weight, whole) for weight in weights]
    found = [part for part, _ in parts]
    for at in sorted(range(len(parts)), key=lambda at: -parts[at][1])[: total - sum(found)]:
        found[at] += 1
    return found


def served(successors: Successors, consumers: Sequence[int]) -> dict[int, int]:
    """For each node, a bit for each of `consumers` that it is or leads to."""
    bits, masks = {node: at for at, node in enumerate(consumers)}, dict[int, int]()
    for circle in _circles(successors):
        mask = 0
        for node in circle:
            mask |= 1 << bits[node] if node in bits else 0
            for other in successors.get(node, ()):
                mask |= masks.get(other, 0)
        masks.update(dict.fromkeys(circle, mask))
    return masks


def members(mask: int) -> Iterator[int]:
    """The positions of its bits."""
    digits = f"{mask:b}"[::-1]
    at = digits.find("1")
    while at >= 0:
        yield at
        at = digits.find("1", at + 1)


def _circles(successors: Successors) -> Iterator[list[int]]:
    """Strongly connected components, each after all that it leads to. Tarjan's, without recursion."""
    lowest, waiting, done = (
        dict[int, int](),
        list[int](),
        len(successors) + sum(map(len, successors.values())),
    )
    for root in successors:
        if root in lowest:
            continue
        lowest[root], way = 0, [(root, 0, iter(successors[root]))]
        waiting.append(root)
        while way:
            node, place, others = way[-1]
            for other in others:
                if other not in lowest:
                    lowest[other] = len(waiting)
                    way.append((other, len(waiting), iter(successors.get(other, ()))))
                    waiting.append(other)
                    break
                lowest[node] = min(lowest[node], lowest[other])
            else:
                way.pop()
                if lowest[node] == place:
                    circle, waiting[place:] = waiting[place:], []
                    lowest.update(dict.fromkeys(circle, done))
                    yield circle
                else:
                    lowest[way[-1][0]] = min(lowest[way[-1][0]], lowest[node])
