"""The public names, settings, flags and routes stay, and the references list them all."""

import re
from pathlib import Path

from support import ROOT, surface

PINNED = set(Path(__file__).with_name("surface.txt").read_text().splitlines())


def rows(page, heading):
    """The cells of the first table under a heading."""
    section = (ROOT / "docs" / page).read_text().split(f"# {heading}\n")[1]
    table = re.search(r"(?:^\|.*\n)+", section, re.MULTILINE)[0]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]


def spans(cell):
    return re.findall("`([^`]+)`", cell)


def test_nothing_that_was_released_is_gone():
    assert PINNED - surface.lines() == set()


def test_all_that_is_public_is_pinned():
    assert surface.lines() - PINNED == set(), "add these lines to surface.txt"


def test_the_reference_has_each_setting_and_no_other():
    assert {key for row in rows("settings.md", "Settings") for key in spans(row[0])} == surface.keys()


def test_the_reference_has_each_command_with_its_flags():
    listed = {
        re.match("[a-z -]*[a-z]", name)[0]: {each.split()[0] for each in spans(flags)}
        for names, flags, _ in rows("commands.md", "Commands")
        for name in spans(names)
    }
    assert listed == {name: flags - {"--json"} for name, flags in surface.commands().items()}


def test_the_reference_has_each_route_with_its_parameters():
    listed, lines = rows("commands.md", "Routes"), set()
    for methods, paths, parameters, _ in listed:
        for path in spans(paths):
            lines |= {f"route {method} {path}" for method in methods.split(", ")}
            lines |= {f"route GET {path}?{each}" for each in spans(parameters) if "GET, POST" in methods}
    assert lines == {each for each in surface.lines() if each.startswith("route ")}
