"""The threads of the running process, which live and die together."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from typing import NoReturn

log = logging.getLogger(__name__)

Job = Callable[[], object]
SIGNALS = (signal.SIGTERM, signal.SIGINT)


class Process:
    """Stops on a signal, or when an exception escapes any thread: a restart is safer than going on without it."""

    def __init__(self) -> None:
        self.stopping = threading.Event()
        self._crashed = False
        threading.excepthook = self._thread_died

    @contextmanager
    def until_stopped(self) -> Iterator[None]:
        """Run the block, then wait. A signal ends either at once, and a second one kills the process."""
        try:
            for number in SIGNALS:
                signal.signal(number, signal.default_int_handler)
            yield
            self.stopping.wait()
        except KeyboardInterrupt:
            log.info("Stopping")
        finally:
            for number in SIGNALS:
                signal.signal(number, signal.SIG_DFL)
            self.stopping.set()

    def exit(self) -> NoReturn:
        """Without Python's own tidying, which would free the whole cluster's state object by object."""
        logging.shutdown()
        os._exit(int(self._crashed))

    def _thread_died(self, death: threading.ExceptHookArgs) -> None:
        log.critical("Stopping, because thread %s died", threading.current_thread().name, exc_info=death.exc_value)
        self._crashed = True
        self.stopping.set()


class Workers:
    """A thread pool. Unlike an executor's, it hides no exception in a future and can be left behind at exit."""

    def __init__(self, name: str, count: int, stopping: threading.Event) -> None:
        self._stopping = stopping
        self._jobs: SimpleQueue[Job] = SimpleQueue()
        self._threads = [threading.Thread(target=self._work, name=f"{name}-{n}", daemon=True) for n in range(count)]
        for thread in self._threads:
            thread.start()

    def submit(self, job: Job) -> None:
        self._jobs.put(job)

    def finish(self, seconds: float) -> None:
        """Once stopping, wait this long at most for the jobs under way. Those not yet begun are dropped."""
        deadline = time.monotonic() + seconds
        for _ in self._threads:
            self.submit(lambda: None)
        for thread in self._threads:
            thread.join(deadline - time.monotonic())

    def _work(self) -> None:
        while True:
            job = self._jobs.get()
            if self._stopping.is_set():
                return
            job()
