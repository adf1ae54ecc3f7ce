"""The collector's work between requests: it follows its lineage.toml, hears witnesses, judges and alerts."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timezone
from functools import partial

from lineage_emitters import config
from lineage_emitters.answers import Desk, Setting
from lineage_emitters.answers.scene import Scene
from lineage_emitters.collector.notices import Channel, Pinger
from lineage_emitters.collector.warden import Warden
from lineage_emitters.config import declarations, sources
from lineage_emitters.config.entries import DeclarationError
from lineage_emitters.events.aliases import aliases_of
from lineage_emitters.guard import describe
from lineage_emitters.health.verdicts import Judged
from lineage_emitters.health.witnesses import Testimony, Witnesses
from lineage_emitters.store import alerts as alert_queue
from lineage_emitters.store import registry, signs
from lineage_emitters.store.database import Connection, Database
from lineage_emitters.store.following import Follower, bridge_break
from lineage_emitters.store.judging import judge_all, judge_named

TICK_SECONDS = 1.0
SEND_SECONDS = 0.25
FOLLOW_SECONDS = 0.25
TIDY_SECONDS = 300.0
REST_FACTOR = 20  # Judging for alerts takes at most about a twentieth of the time.

log = logging.getLogger("lineage_emitters")

Chore = Callable[[], str | None]  # It returns what is wrong.


def now() -> datetime:
    return datetime.now(timezone.utc)


class Watch:
    def __init__(
        self, settings: config.Settings, database: Database, follower: Follower | None = None
    ) -> None:
        """With a `follower`, it returns once the store holds all that the journal does."""
        self._settings, self._database, self._follower = settings, database, follower
        hooks = {"alert_webhook": settings.alert_webhook, "alert_slack": settings.alert_slack}
        self._channels = [
            Channel(database, name, url, is_slack=name == "alert_slack") for name, url in hooks.items() if url
        ]
        self.desk, self.warden = Desk(), Warden(self._looking, self._channels)
        self._pinger = Pinger(settings.ping_url, settings.beat_every)
        self._expired = 0
        self._problems: dict[str, str] = {}
        self._files, self._airflow = Testimony(), Testimony()
        self._file_lock = threading.Lock()
        self._stopped = threading.Event()
        self._file_mark = self._mark_of_file()
        self._declarations, self._aliases = declarations.Declarations(), aliases_of(settings)
        self._witnesses = self._declare(settings)
        for name, chore, *_ in self._following():
            self._do(name, chore)

    @property
    def alerts_dropped(self) -> int:
        return self._expired + sum(channel.dropped for channel in self._channels)

    def problems(self) -> list[str]:
        return [*self._problems.copy().values(), *self._files.problems, *self._airflow.problems]

    def start(self) -> None:
        with self._database.writing() as db:
            if self._follower:
                bridge_break(db, now())
            signs.come_up(db, now())
        for following in self._following():
            self._repeat(*following)
        self._repeat("note that it is up", self._stay_up, TICK_SECONDS)
        self._repeat("judge", self._judge_for_alerts, TICK_SECONDS, REST_FACTOR)
        self._repeat("check the rules", lambda: self.warden.patrol(now()), TICK_SECONDS, REST_FACTOR)
        self._repeat("ask Airflow", self._hear_airflow, self._settings.beat_every.total_seconds())
        self._repeat("tidy", self._tidy, TIDY_SECONDS)
        self._repeat("ping", self._pinger.send, SEND_SECONDS)
        for channel in self._channels:
            self._repeat(f"send to {channel.name}", channel.send, SEND_SECONDS)

    def stop(self) -> None:
        self._stopped.set()

    def judge(self, time: datetime) -> Judged:
        """With all that this machine's files say now."""
        covered = self._read_files()
        with self._database.reading() as db:
            return judge_all(db, time, self._settings.grace, covered)

    @contextmanager
    def answering(self, time: datetime) -> Iterator[tuple[Connection, Setting]]:
        """What a question needs, with all that this machine's files say now."""
        covered, grace = self._read_files(), self._settings.grace
        with self._database.reading() as db:
            yield (
                db,
                Setting(self._aliases, self._declarations, partial(judge_named, db, time, grace, covered)),
            )

    @contextmanager
    def _looking(self, time: datetime) -> Iterator[Scene]:
        with self.answering(time) as (db, setting):
            yield self.desk.scene(db, setting)

    def _read_files(self) -> Collection[str]:
        """Return the sources whose witness answers."""
        with self._file_lock:
            self._do("read its settings", self._follow_file)
            self._do("read run_results.json", self._hear_files)
        return self._files.covered | self._airflow.covered

    def _repeat(self, name: str, chore: Chore, seconds: float, rest_factor: int = 0) -> None:
        def loop() -> None:
            rest = 0.0
            while not self._stopped.wait(rest):
                began = time.thread_time()
                self._do(name, chore)
                rest = max(seconds, rest_factor * (time.thread_time() - began))

        threading.Thread(target=loop, name=name, daemon=True).start()

    def _do(self, name: str, chore: Chore) -> None:
        try:
            problem = chore()
        except Exception as error:  # noqa: BLE001  It is tried again, and `status` shows it meanwhile.
            problem = f"the collector could not {name}: {describe(error)}"
        if problem is None:
            self._problems.pop(name, None)
        elif problem != self._problems.get(name) and not self._stopped.is_set():
            self._problems[name] = problem
            log.warning("lineage-emitters: %s", problem)

    def _following(self) -> list[tuple[str, Chore, float, int]]:
        if (follower := self._follower) is None:
            return []
        return [
            ("follow the journal", lambda: follower.take_journal(now()), FOLLOW_SECONDS, 0),
            ("take what was imported", lambda: follower.take_imported(now()), FOLLOW_SECONDS, 0),
            ("read this machine's beats", follower.take_beats, TICK_SECONDS, REST_FACTOR),
        ]

    def _stay_up(self) -> None:
        with self._database.writing() as db:
            if self._follower:
                bridge_break(db, now())
            signs.stay_up(db, now())

    def _judge_for_alerts(self) -> None:
        verdicts = self.judge(time := now()).verdicts
        self.warden.note(verdicts, time)
        self._pinger.note(verdicts)

    def _tidy(self) -> None:
        with self._database.writing() as db:
            signs.tidy(db, now())
            self._expired += alert_queue.expire(db, now())

    def _mark_of_file(self) -> tuple[int, int] | None:
        with suppress(OSError):
            if self._settings.file:
                return (stat := self._settings.file.stat()).st_mtime_ns, stat.st_size
        return None

    def _follow_file(self) -> str | None:
        if (mark := self._mark_of_file()) == self._file_mark:
            return self._problems.get("read its settings")
        settings = config.load(
            {config.PREFIX + "CONFIG": str(self._settings.file)}, with_openlineage_config=False
        )
        try:
            if settings.errors:
                raise sources.SourceError("; ".join(settings.errors))
            self._witnesses, problem = self._declare(settings), None
        except (sources.SourceError, DeclarationError) as error:
            problem = (
                f"the collector keeps the sources, edges and rules that it had, because of a mistake: {error}"
            )
        self._file_mark = mark
        return problem

    def _declare(self, settings: config.Settings) -> Witnesses:
        """Only sources of its own file have witnesses: a path or a URL that is pushed is never opened."""
        declared, since = sources.declared(settings), now()
        self._declarations, self._aliases = declarations.declared(settings), aliases_of(settings)
        if self._follower and (mark := self._mark_of_file()):  # The journal has listened since it was saved.
            since = min(since, datetime.fromtimestamp(mark[0] / 1e9, timezone.utc))
        with self._database.writing() as db:
            registry.declare(db, registry.OWN, declared, since)
        return Witnesses(self._settings, [source for source, _ in declared])

    def _hear_files(self) -> None:
        self._files = self._recorded(self._witnesses.hear_files(), self._files)

    def _hear_airflow(self) -> None:
        self._airflow = self._recorded(self._witnesses.hear_airflow(), self._airflow)

    def _recorded(self, heard: Testimony, before: Testimony) -> Testimony:
        if (heard.runs, heard.dags) != (before.runs, before.dags):
            with self._database.writing() as db:
                signs.take_testimony(db, heard, now())
        return heard
