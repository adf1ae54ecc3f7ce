"""Where a snapshot is, and the checkout and dbt project round it."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from lineage_emitters.cli.errors import CommandError
from lineage_emitters.cli.writing import whole_file
from lineage_emitters.config import Settings
from lineage_emitters.config.values import read_text
from lineage_emitters.graph.snapshots import text
from lineage_emitters.graph.snapshots.model import Snapshot
from lineage_emitters.health.dbt_files import PROJECT_FILE, nearest_project

NAME = "lineage.snapshot"


def path_of(given: str | None, settings: Settings) -> Path | None:
    """None is a pipe. The default is the nearest in the checkout, else a new one beside lineage.toml."""
    if given is None:
        here = Path.cwd()
        top = _checkout(here) or here
        near = (up / NAME for up in (here, *here.parents) if up.is_relative_to(top))
        beside = settings.file.parent if settings.file and settings.file.is_relative_to(top) else here
        return next((each for each in near if each.exists()), beside / NAME)
    if not given.strip():  # As from a shell variable that is not set.
        raise CommandError("the snapshot's name is empty")
    if Path(given).is_dir():
        is_dbts = (Path(given) / "manifest.json").exists()
        raise CommandError(
            f"{given} is a folder" + f". For dbt's output, write --diff --dbt {given}" * is_dbts
        )
    return None if given == "-" else Path(given).absolute()


def shown(path: Path | None) -> str:
    if path is None:
        return "stdin"
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def roots(path: Path | None, given: Iterable[str]) -> list[str]:
    """A folder that is given may be another machine's."""
    found = [_checkout(Path.cwd()) or Path.cwd(), _checkout(_real(path.parent)) if path else None]
    found += (form for each in map(Path, given) for form in (each.absolute(), _real(each)))
    return [str(each) for each in found if each]


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Before Python 3.13, `resolve` raises on a loop of links.


def _checkout(folder: Path) -> Path | None:
    markers, above = (".git", "lineage.toml", PROJECT_FILE), (folder, *folder.parents)
    return next((up for marker in markers for up in above if os.path.lexists(up / marker)), None)


def compiled(given: str | None, project: Path | None) -> tuple[Path, Path] | None:
    """dbt's target folder and its project. Unless one is given, only if `dbt compile` ran there last."""
    from dbt_lineage_emitters.compiled import is_from_compile

    if project and not project.is_dir():
        raise CommandError(f"--project-dir: {project} is not a folder")
    found = project or nearest_project(Path(given or "")) or nearest_project(Path()) or Path()
    folder = Path(given) if given else found / os.environ.get("DBT_TARGET_PATH", "target")
    if folder.name == "manifest.json":
        folder = folder.parent
    elif (folder / PROJECT_FILE).exists():
        folder /= "target"
    return (
        (folder.absolute(), found.resolve())
        if given is not None or project or is_from_compile(folder)
        else None
    )


def read(path: Path | None) -> Snapshot:
    try:
        snapshot = text.read(_text(path))
    except FileNotFoundError:
        raise CommandError(f"{shown(path)} does not exist. `lineage-emitters snapshot` writes it") from None
    except text.Unreadable as error:
        raise CommandError(f"{shown(path)} {error}") from None
    if not snapshot.jobs():
        raise CommandError(f"{shown(path)} holds no job, so there is nothing to compare")
    return snapshot


def replaceable(path: Path) -> Snapshot | None:
    """What the file holds, if it can be read. A damaged snapshot may be written anew, and no other file."""
    try:
        return text.read(_text(path)) if path.is_file() else None
    except text.Foreign as error:
        raise CommandError(f"{shown(path)} {error}. It is left as it is") from None
    except text.Unreadable:
        return Snapshot(scope=text.scope_in(_text(path)))


def _text(path: Path | None) -> str:
    try:
        return read_text(path or Path("/dev/stdin"), text.MAX_BYTES)
    except ValueError as error:
        raise CommandError(f"cannot read {shown(path)}: {error}") from None


def write(path: Path, content: str) -> bool:
    """Whether it has changed."""
    if path.is_file() and _text(path) == content:
        return False
    sys.stdout.flush()  # The file may be /dev/stdout.
    try:
        with whole_file(path, is_private=False) as file:
            file.write(content.encode())
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CommandError(f"cannot write {shown(path)}: {error.strerror}") from None
    return True
