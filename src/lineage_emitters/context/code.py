"""Which commit a job's code came from.

The commit is read from `.git` itself, so it is found where git is not installed or distrusts the
folder's owner. Only the question "were tracked files modified?" needs the git command.
"""

from __future__ import annotations

import os
import re
import subprocess
import time
import zlib
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import attrs

from lineage_emitters.context.commits import Authorship, authorship
from lineage_emitters.model import CodeVersion
from lineage_emitters.redaction import public_url

COMMIT_VARIABLE = "LINEAGE_EMITTERS_COMMIT"
GIT_TIMEOUT_SECONDS = 1.0
MEMO_SECONDS = 30.0
MEMO_SLOTS = 64

_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_REMOTE = re.compile(r'^\[remote "([^"]+)"\][^\[]*?^\s*url\s*=\s*(.+?)\s*$', re.MULTILINE)
_REDIRECTING = ("GIT_DIR", "GIT_WORK_TREE")
_SCP = re.compile(r"(?:[^@/]+@)?([^:/]+):(?!//)(.+)")


@attrs.frozen(kw_only=True)
class Checkout:
    """The state of one repository, read once and shared by all the files in it."""

    root: Path | None  # None: the code is deployed without its repository.
    commit: str
    remote: str | None = None
    branch: str | None = None
    modified: bool | None = None
    written: Authorship = attrs.Factory(Authorship)

    def version_of(self, path: Path) -> CodeVersion:
        real = path.resolve()
        inside = real.relative_to(self.root) if self.root and real.is_relative_to(self.root) else None
        return CodeVersion(
            commit=self.commit,
            url=self.remote or real.as_uri(),
            repository=self.remote,
            path=inside.as_posix() if inside else real.name,
            branch=self.branch,
            modified=self.modified,
            author=self.written.author,
            subject=self.written.subject,
        )


@attrs.frozen
class Memo:
    """Git's answer about modified files, shared for a moment by the processes of one run.

    Format 1: `modified/v1/<slot>` in `home`, which holds the answer and then what it is about.
    """

    home: Path
    run: str

    def modified(self, root: Path, file: Path, commit: str) -> bool | None:
        slot = self.home / "modified" / "v1" / str(zlib.crc32(os.fsencode(file)) % MEMO_SLOTS)
        about = f"{self.run} {commit} {file}"
        with suppress(OSError):
            about += f" {file.stat().st_ctime_ns}"
            if 0 <= time.time() - slot.stat().st_mtime < MEMO_SECONDS:
                answer, _, known = slot.read_bytes().partition(b" ")
                if known == os.fsencode(about):
                    return answer == b"1"
        if (modified := _is_modified(root)) is not None:
            with suppress(OSError):
                for folder in (self.home, slot.parent.parent, slot.parent):
                    folder.mkdir(0o700, exist_ok=True)
                slot.write_bytes(os.fsencode(f"{modified:d} {about}"))
        return modified


def deployed_checkout(root: Path, commit: str, git_folder: Path | None) -> Checkout | None:
    """A copy of the commit that a host names, perhaps made from a bare repository. None: it is no commit."""
    if not _COMMIT.fullmatch(commit):
        return None
    remote, written = None, authorship(git_folder, commit) if git_folder else Authorship()
    with suppress(OSError):
        remote = _remote(_read(git_folder / "config")) if git_folder else None
    return Checkout(root=root.resolve(), commit=commit, remote=remote, written=written)


def find_checkout(path: Path, *, run_git: bool = True, memo: Memo | None = None) -> Checkout | None:
    """The repository that holds `path`; else the commit that the environment names."""
    real = path.resolve()
    with suppress(OSError):
        root = next((up for up in (real, *real.parents) if (up / ".git").exists()), None)
        if root and (checkout := _read_checkout(root, run_git)):
            if not run_git:
                return checkout
            modified = memo.modified(root, real, checkout.commit) if memo else _is_modified(root)
            return attrs.evolve(checkout, modified=modified)
    named = os.environ.get(COMMIT_VARIABLE, "").strip()
    return Checkout(root=real if real.is_dir() else real.parent, commit=named) if named else None


def checkout_at(path: Path, time: datetime) -> Checkout | None:
    """For a run that is past: only if the repository has stood at its present commit since before then."""
    checkout = find_checkout(path)
    if checkout is None or checkout.root is None or not (checkout.root / ".git").exists():
        return checkout  # LINEAGE_EMITTERS_COMMIT names it.
    with suppress(OSError):
        if (checkout.root / ".git" / "logs" / "HEAD").stat().st_mtime <= time.timestamp():
            return attrs.evolve(checkout, modified=None)
    return None


def _read_checkout(root: Path, run_git: bool) -> Checkout | None:
    own = root / ".git"
    if own.is_file():  # A linked work tree or a submodule.
        own = root / _read(own).removeprefix("gitdir:").strip()
    shared = own / _read(own / "commondir")
    head = _read(own / "HEAD")
    ref = head.removeprefix("ref:").strip() if head.startswith("ref:") else None
    commit = _resolve(shared, ref) if ref else head
    if not _COMMIT.fullmatch(commit) and run_git:  # Refs in a format that we do not read, such as reftable.
        commit, ref = _git(root, "rev-parse", "HEAD") or "", None
    if not _COMMIT.fullmatch(commit):
        return None
    return Checkout(
        root=root,
        commit=commit,
        remote=_remote(_read(shared / "config")),
        branch=ref.removeprefix("refs/heads/") if ref else None,
        written=authorship(shared, commit),
    )


def _is_modified(root: Path) -> bool | None:
    changes = _git(root, "status", "--porcelain", "--untracked-files=no")
    return None if changes is None else bool(changes)


def _resolve(git_folder: Path, ref: str) -> str:
    if loose := _read(git_folder / ref):
        return loose
    packed = re.search(rf"^(\w+) {re.escape(ref)}$", _read(git_folder / "packed-refs"), re.MULTILINE)
    return packed[1] if packed else ""


def _remote(config: str) -> str | None:
    remotes = dict(_REMOTE.findall(config))
    url = remotes.get("origin") or next(iter(remotes.values()), "")
    if scp := _SCP.fullmatch(url):
        return f"ssh://{scp[1]}/{scp[2].lstrip('/')}"
    return public_url(url) if "://" in url else None


def _read(path: Path) -> str:
    try:
        return path.read_text("utf-8", errors="replace").strip()
    except (FileNotFoundError, NotADirectoryError):
        return ""


def _git(root: Path, *arguments: str) -> str | None:
    env = None
    if any(name in os.environ for name in _REDIRECTING):
        env = {name: value for name, value in os.environ.items() if name not in _REDIRECTING}
    try:
        return subprocess.run(
            ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", str(root), *arguments],
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=GIT_TIMEOUT_SECONDS,
            check=True,
        ).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return None
