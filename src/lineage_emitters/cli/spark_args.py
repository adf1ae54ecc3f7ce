"""Print the flags that attach the listener: spark-submit $(lineage-emitters spark-args) job.py"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from lineage_emitters.cli.errors import CommandError
from lineage_emitters_spark.arguments import as_flags, properties


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--jars",
        action="append",
        default=[],
        help="the job's own jars, comma-separated. Give them here: spark-submit keeps only its last --jars",
    )
    for name, key in (("listeners", "spark.extraListeners"), ("plugins", "spark.plugins")):
        parser.add_argument(f"--{name}", action="append", default=[], help=f"the job's own {key}, likewise")
    parser.add_argument(
        "--properties-file", type=Path, help="the job's own file in place of spark-defaults.conf"
    )
    parser.add_argument(
        "--defaults", action="store_true", help="print lines for spark-defaults.conf, not flags"
    )
    parser.add_argument(
        "--bundle", type=Path, metavar="DIR", help="write a jar that needs only a bare python3 on the driver"
    )
    parser.add_argument("--bundle-uri", metavar="URI", help="the folder to which you will upload that jar")
    parser.add_argument("--json", action="store_true", help="print both as JSON")


def run(options: argparse.Namespace) -> int:
    if options.bundle_uri and not options.bundle:
        raise CommandError("--bundle-uri needs --bundle")
    try:
        found = properties(
            options.jars,
            listeners=options.listeners,
            plugins=options.plugins,
            file=options.properties_file,
            bundle=options.bundle and _bundled(options.bundle, options.bundle_uri),
        )
    except OSError as error:
        raise CommandError(f"cannot use {error.filename}: {error.strerror}") from None
    flags = as_flags(found)
    if options.properties_file:
        flags += ["--properties-file", str(options.properties_file)]
    if options.json:
        print(json.dumps({"arguments": flags, "properties": found}))
    elif options.defaults:
        print("\n".join(f"{key:<30}{value}" for key, value in found.items()))
    else:
        print(" ".join(flags))
    return 0


def _bundled(folder: Path, uri: str | None) -> str:
    from lineage_emitters_spark import bundle

    jar = bundle.write(folder.absolute())
    return f"{uri.rstrip('/')}/{jar.name}" if uri else jar.as_uri()
