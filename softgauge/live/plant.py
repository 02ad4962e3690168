"""All live jobs in one plain process: a thread for each, and one that talks to MLflow and Prefect for all."""

import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from threading import Event, Thread

from filelock import FileLock, Timeout
from threadpoolctl import threadpool_limits

from softgauge.live.champions import Champion
from softgauge.live.days import report_days
from softgauge.live.job import Running
from softgauge.live.setting import Setting, plants_zone
from softgauge.live.store import Store
from softgauge.live.troubles import Troubles, described, log
from softgauge.schemas.errors import InputError
from softgauge.schemas.jobs import LiveJob
from softgauge.startup import give_memory_back
from softgauge.workspace import Workspace

# Is given a model's name, its job's, and an alarm's id, time and text. It says whether Prefect has taken it.
Herald = Callable[[str, str, str, int, str], bool]

_OFFICE_SECONDS = 2
_OFFICE_SHARE = 0.03  # of the time, at most
_ALARM_SECONDS = 60
_STOP_SECONDS = 4


class Post:
    """One job, with all that outlasts a champion."""

    def __init__(self, name: str, job: LiveJob, champion: Champion) -> None:
        self.name, self.job, self.champion = name, job, champion
        self.path = Workspace().folder("live") / f"{name}.db"
        self.lock = FileLock(self.path.with_name(f"{name}.lock"), timeout=0, thread_local=False)
        self.troubles = Troubles(name, max(_ALARM_SECONDS, 2 * job.every), self._raise_alarm)
        self.running: Running | None = None
        self._store: Store | None = None

    def has_lock(self) -> bool:
        if not self.lock.is_locked:
            with suppress(Timeout):
                self.lock.acquire()
        text = None if self.lock.is_locked else "another copy of this job is running."
        self.troubles.note("waiting", text, lasting=float("inf"))
        return self.lock.is_locked

    def cycle(self) -> bool:
        """Whether more rows are waiting. No error leaves it."""
        try:
            if self.has_lock():
                self._follow_champion()
                self.troubles.note("the model", None)
        except Exception as error:
            self.troubles.note("the model", described(error))
        try:
            return bool(self.running and self.running.cycle())
        except Exception as error:
            self.troubles.note("the job", described(error))
            return False

    def run(self, stop: Event) -> None:
        due = time.monotonic()
        while not stop.is_set():
            if not self.cycle():
                due = max(due + (self.job.every if self.running else 1), time.monotonic())
                stop.wait(due - time.monotonic())
        self.close(is_stopping=True)

    def close(self, is_stopping: bool) -> None:
        if self.running:
            with suppress(Exception):
                self.running.close(is_stopping)
        if self._store:
            self._store.close()
        self.lock.release()

    def report(self, herald: Herald) -> None:
        if self.running:
            with closing(Store(self.path)) as store:
                for alarm in store.unsent_alarms():
                    if not herald(self.champion.name, self.name, *alarm):
                        break
                    store.mark_sent(alarm[0])
                report_days(self.name, store, self.running.setting)

    def _follow_champion(self) -> None:
        """One that does not suit the job, as by its line or its time, leaves the last in its place."""
        reign, job, before = self.champion.reign, self.job, self.running
        if reign and not (before and before.setting.identity == reign.identity):
            setting = Setting(*reign, plants_zone(job.timezone, reign.model.recipe), job.line, job.every)
            self._store = self._store or Store(self.path)
            self.running = Running(self.name, job, self._store, setting, self.troubles)
            log.info("%s: version %d of '%s' is running.", self.name, reign.version, self.champion.name)
            if before:
                before.close()

    def _raise_alarm(self, text: str) -> None:
        with closing(Store(self.path)) as store:
            store.raise_alarm(text)


class Plant:
    def __init__(self, jobs: Mapping[str, LiveJob], herald: Herald) -> None:
        champions = {name: Champion(name, is_lean=True) for name in {job.recipe for job in jobs.values()}}
        self.posts, self._herald = [Post(name, job, champions[job.recipe]) for name, job in jobs.items()], herald
        self._office = Troubles("MLflow and Prefect", float("inf"), print)
        threadpool_limits(1, "blas")  # the matrices are small

    def refuse_copy(self) -> None:
        if not sum(post.has_lock() for post in self.posts):
            raise InputError("These jobs are running already, in another `softgauge live` or `softgauge up`.")

    def catch_up(self) -> dict[str, str]:
        """Go through what is waiting, once. It gives each job's faults, if it has any."""
        faults = {}
        for post in self.posts:
            self._refresh(post)
            while post.cycle():
                pass
            texts = self._office.texts | post.troubles.texts
            own = {matter: text for matter, text in texts.items() if matter not in ("the estimate", "its status")}
            faults[post.name] = " ".join(f"{matter}: {text}" for matter, text in own.items())
            self._report(post)
            self._report(post)  # with the alarms that the days have raised
            self._office.texts.clear()
            post.close(is_stopping=False)
        return faults

    def run(self, stop: Event) -> None:
        threads = [Thread(target=post.run, args=[stop], name=post.name, daemon=True) for post in self.posts]
        for thread in threads:
            thread.start()
        try:
            while not stop.is_set():
                started = time.thread_time()
                for post in self.posts:
                    self._refresh(post)
                    self._report(post)
                give_memory_back()
                stop.wait(max(_OFFICE_SECONDS, (time.thread_time() - started) / _OFFICE_SHARE))
        finally:
            stop.set()
            deadline = time.monotonic() + _STOP_SECONDS
            for thread in threads:
                thread.join(max(0, deadline - time.monotonic()))

    def _refresh(self, post: Post) -> None:
        self._trying(f"the champion of '{post.champion.name}'", post.champion.refresh)

    def _report(self, post: Post) -> None:
        self._trying(f"the report of '{post.name}'", lambda: post.report(self._herald))

    def _trying(self, matter: str, work: Callable[[], object]) -> None:
        """A server that is down must not take the estimates down."""
        try:
            work()
            self._office.note(matter, None)
        except Exception as error:
            self._office.note(matter, described(error))
