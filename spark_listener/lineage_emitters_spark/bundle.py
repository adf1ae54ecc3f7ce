"""One jar with the shim and all the Python that it runs, for a driver on which nothing can be installed."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import lineage_emitters
from lineage_emitters_spark.arguments import BUNDLE, JAR

_INSIDE = "lineageemitters/spark/python.zip"
_NOT_NEEDED = {"rich"}  # Only the command line draws.
# What is compiled would not fit the driver, and each library that we use can do without it.
_LEFT_OUT = re.compile(r"\.(so|pyd|dylib|pyc|pyi|jar|pth)$|^\.\.|\.dist-info/(RECORD|direct_url\.json)$")


def write(folder: Path) -> Path:
    code = io.BytesIO()
    with zipfile.ZipFile(code, "w", zipfile.ZIP_DEFLATED) as archive:
        files = {name: path for name, path in _files() if path.is_file() and not _LEFT_OUT.search(name)}
        # Without an entry of its own, a folder is no namespace package.
        for inner in sorted({f"{up}/" for name in files for up in Path(name).parents[:-1]}):
            archive.writestr(zipfile.ZipInfo(inner), b"")
        for name, path in sorted(files.items()):
            archive.writestr(zipfile.ZipInfo(name), path.read_bytes(), zipfile.ZIP_DEFLATED)
    folder.mkdir(parents=True, exist_ok=True)
    (partial := folder / f"{BUNDLE}.partial").write_bytes(JAR.read_bytes())
    with zipfile.ZipFile(partial, "a") as jar:
        jar.writestr(zipfile.ZipInfo(_INSIDE), code.getvalue())
    return partial.replace(folder / BUNDLE)  # A running job keeps the one that it has opened.


def _files() -> Iterator[tuple[str, Path]]:
    """Each with its name in the archive. The libraries' licences come with their metadata."""
    for package in (Path(lineage_emitters.__file__).parent, JAR.parent):
        yield from ((path.relative_to(package.parent).as_posix(), path) for path in package.rglob("*"))
    for library in _libraries():
        yield from ((file.as_posix(), Path(file.locate())) for file in library.files or ())


def _libraries() -> Iterator[metadata.Distribution]:
    """Those that we need, and that they need, as far as they are installed."""
    seen, work = set(_NOT_NEEDED), list(metadata.requires("lineage-emitters") or ())
    while work:
        requirement = work.pop()
        name = re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()
        if name not in seen and not re.search(r"\bextra\s*==", requirement):
            seen.add(name)
            with suppress(metadata.PackageNotFoundError):
                yield (library := metadata.distribution(name))
                work += library.requires or ()
