"""Run the collector: it stores any emitter's events, judges the sources, alerts, and can relay."""

from __future__ import annotations

import argparse

from lineage_emitters.cli.errors import CommandError, checked_settings, stopping_on

_EXTRA = ("prometheus_client", "starlette", "uvicorn")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=5000, help="0 picks a free one (default: %(default)s)")
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        help="the address to listen on. Any but loopback needs LINEAGE_EMITTERS_TOKEN (default: %(default)s)",
    )
    parser.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="a name that clients or a proxy call it by. Given once or more, no other name is accepted",
    )
    parser.add_argument(
        "--forward",
        action="append",
        nargs="?",
        default=[],
        metavar="URL",
        help="be a relay: also deliver each event to this backend. It can be given more than once. "
        "With no URL: to the backends that the settings name, such as Kafka",
    )
    parser.add_argument(
        "--journal",
        action="store_true",
        help="also follow this machine's journal, and take what was imported here with no collector",
    )
    parser.add_argument(
        "--rebuild", action="store_true", help="first make the derived tables anew from the raw events"
    )


def run(options: argparse.Namespace) -> int:
    if not 0 <= options.port < 2**16:
        raise CommandError("--port must be from 0 to 65535")
    try:
        from lineage_emitters.collector import server
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in _EXTRA:
            raise
        raise CommandError(
            "serve needs our `server` extra: pip install '/path/to/the/checkout[server]'"
        ) from None
    with stopping_on(*server.ERRORS):
        server.serve(
            checked_settings(),
            options.host,
            options.port,
            options.allow_host,
            lambda line: print(line, flush=True),
            rebuild=options.rebuild,
            forward=options.forward,
            journal=options.journal,
        )
    return 0
