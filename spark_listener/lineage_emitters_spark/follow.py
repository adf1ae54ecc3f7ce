"""The process that the shim starts. It follows the spool until its input ends, as it does with the driver."""

from __future__ import annotations

import gc
import json
import os
import select
import sys
from contextlib import suppress
from datetime import datetime, timezone
from itertools import islice
from pathlib import Path

from lineage_emitters.emitter import Emitter
from lineage_emitters.guard import shielded
from lineage_emitters_spark.application import Application
from lineage_emitters_spark.conf import settings_of, with_a_home
from lineage_emitters_spark.replay import ALL, reader_of, replay
from lineage_emitters_spark.reporter import Reporter
from lineage_emitters_spark.spool import PATTERN, Spool, parse

POLL_SECONDS = 0.1
GATHER_SECONDS = 0.5
MAX_ORPHANS = 100  # That one process looks at.

# Translator.java knows these lines by their text.
_RELEASE = "lineage-emitters is done"  # At its exit, the driver waits for this one.
_IN_A_POD = "lineage-emitters ends with the driver"  # This one makes it wait longer.


def main(folder: str) -> None:
    gc.freeze()  # With the next line, this saves a third of the time that a wide plan takes.
    gc.set_threshold(50_000)
    conf, spool = json.loads(sys.stdin.buffer.readline() or "{}"), Spool(Path(folder))
    in_cluster = spool.hello()["conf"].get("spark.submit.deployMode") == "cluster"
    emitter = Emitter(with_a_home(settings_of(conf, in_cluster=in_cluster), spool.path.parent))
    if emitter.settings.disk_vanishes:
        _tell_the_driver(_IN_A_POD)
    emitter.gather(GATHER_SECONDS)
    application = Application(Reporter(emitter), is_live=True)
    if not spool.claim():
        return
    others = (
        Spool(each) for each in islice(spool.path.parent.glob(PATTERN), MAX_ORPHANS) if each != spool.path
    )

    def wait() -> bool:
        emitter.is_muted = False
        for other in others:
            _adopt(other, emitter)
        if select.select([sys.stdin], [], [], POLL_SECONDS)[0]:
            return False
        if not application.is_over:
            application.tick(datetime.now(timezone.utc))
            if application.is_over:
                spool.mark(ALL, reader_of(emitter.settings))
        return True

    done, _ = spool.progress()
    if done != ALL:
        replay(spool, application, emitter, done=done, wait=wait, compacts=True)
    if unwritten := parse(sys.stdin.buffer.read()):  # The driver's last fact, if the disk refused it.
        application.take(unwritten)
    application.close()
    spool.mark(ALL, reader_of(emitter.settings))
    emitter.close()
    spool.remove()  # Only now, as our own code may be in it.
    _tell_the_driver(_RELEASE)
    emitter.close()  # A slow backend gets more time, now that no job waits.


def _tell_the_driver(line: str) -> None:
    with suppress(OSError):  # It may be gone.
        os.write(sys.stderr.fileno(), f"{line}\n".encode())


def _adopt(spool: Spool, emitter: Emitter) -> None:
    """End the runs of an application that was killed together with the process that followed it."""
    with shielded("end the runs of an earlier application"), suppress(OSError):
        done, reader = spool.progress()
        is_ours = spool.path.stat().st_uid == os.getuid() and reader == reader_of(emitter.settings)
        if is_ours and done != ALL and not spool.is_written() and spool.claim() and spool.parts():
            orphan = Application(Reporter(emitter), is_live=False)
            replay(spool, orphan, emitter, done=spool.progress()[0])
            orphan.close()
            spool.remove()
    spool.release()
