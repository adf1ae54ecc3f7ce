"""The flags that attach the listener. Needs neither pyspark nor Java."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

JAR = Path(__file__).resolve().with_name("shim.jar")
LISTENER = "lineageemitters.spark.LineageListener"
BUNDLE = "lineage-emitters.jar"
PLUGIN = "lineageemitters.spark.LineagePlugin"


def properties(
    jars: Sequence[str] = (),
    environ: Mapping[str, str] = os.environ,
    *,
    listeners: Sequence[str] = (),
    plugins: Sequence[str] = (),
    file: Path | None = None,
    bundle: str | None = None,
) -> dict[str, str]:
    """No value holds a space or a glob, so that they survive `$(...)`.

    Each replaces what spark-defaults.conf, or the `file` in its place, says. So what that names is kept in.
    We attach in both ways, since a job that sets one of the two keys for itself replaces ours.
    `bundle` is where the driver will find a jar that carries our Python code, for its own Python to run.
    """
    defaults = _read(file) if file else _defaults(environ)

    def merged(key: str, given: Sequence[str]) -> list[str]:
        return _listed(",".join([defaults.get(key, ""), *given]))

    # A jar of an earlier installation may be gone, which would stop the job.
    theirs = [
        jar
        for jar in merged("spark.jars", jars)
        if not jar.endswith(("/".join(JAR.parts[-2:]), f"/{BUNDLE}"))
    ]
    lists = {
        "spark.jars": [*map(_without_spaces, theirs), _without_spaces(bundle) if bundle else JAR.as_uri()],
        "spark.extraListeners": [*merged("spark.extraListeners", listeners), LISTENER],
        "spark.plugins": [*merged("spark.plugins", plugins), PLUGIN],
    }
    if not bundle:
        lists["spark.lineageEmitters.python"] = [quote(sys.executable)]
    return {key: ",".join(dict.fromkeys(values)) for key, values in lists.items()}


def as_flags(given: Mapping[str, str]) -> list[str]:
    pairs = (
        ("--jars", value) if key == "spark.jars" else ("--conf", f"{key}={value}")
        for key, value in given.items()
    )
    return [word for pair in pairs for word in pair]


def submit_arguments(jars: Sequence[str] = (), environ: Mapping[str, str] = os.environ) -> list[str]:
    return as_flags(properties(jars, environ))


def is_attached_by_default(environ: Mapping[str, str] = os.environ) -> bool:
    defaults = _defaults(environ)
    named = _listed(f"{defaults.get('spark.extraListeners', '')},{defaults.get('spark.plugins', '')}")
    return LISTENER in named or PLUGIN in named


def _listed(value: str) -> list[str]:
    return [each.strip() for each in value.split(",") if each.strip()]


def _without_spaces(jar: str) -> str:
    if not re.search(r"\s", jar):
        return jar
    return quote(jar, safe=":/%") if re.match(r"\w+:/", jar) else Path(jar).absolute().as_uri()


def _defaults(environ: Mapping[str, str]) -> dict[str, str]:
    submit = shutil.which("spark-submit", path=environ.get("PATH"))
    home = environ.get("SPARK_HOME") or (submit and Path(submit).resolve().parent.parent)
    folder = environ.get("SPARK_CONF_DIR") or (home and Path(home, "conf"))
    try:
        return _read(Path(folder, "spark-defaults.conf")) if folder else {}
    except OSError:
        return {}


def _read(file: Path) -> dict[str, str]:
    text = file.read_text("utf-8-sig", errors="replace")
    lines = re.sub(r"\\\n\s*", "", text)  # Java's properties format.
    lines = re.sub(r"\\([:=\\ ])", r"\1", lines)
    return dict(re.findall(r"^[ \t]*([\w.]+)[ \t]*[=: \t][ \t]*(.*?)[ \t]*$", lines, re.MULTILINE))
