"""Trace in other processes: for speed, and so that a crash in the parser costs only one file.

The standard pools do not fit: one hangs when a worker dies, and the other fails all its work.
"""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from loopfix.project.steps import Checked, Request, failure, trace
from loopfix.project.tracing.room import room_to_trace
from loopfix.source.workspace import Disk

# A forked worker starts with libcst loaded. Forking is not safe on macOS, and Windows has none.
FORK = sys.platform == "linux"
# Each worker parses shared modules anew, so a short job is cheaper for one than for several.
_FEW = 10
_SECONDS_ALONE = 0.4


class Workers:
    """Up to `limit` processes, started when needed and kept until `close`."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._processes: dict[Connection, BaseProcess] = {}

    def run(
        self, requests: Sequence[Request], new_disk: Callable[[], Disk]
    ) -> Iterator[tuple[Request, Checked]]:
        """Yield each request with its result, in the order in which they finish."""
        if FORK:
            # If this fails, it fails in the workers too, and is reported for each file.
            with suppress(Exception), room_to_trace:
                import_module("loopfix.project.engine")
        waiting = list(reversed(requests))
        busy: dict[Connection, Request] = {}
        begun: set[Connection] = set()
        alone_until = time.monotonic() + _SECONDS_ALONE * (len(requests) <= _FEW)
        while waiting or busy:
            patience = max(alone_until - time.monotonic(), 0)
            while waiting and len(busy) < (1 if patience else self._limit):
                idle = next((pipe for pipe in self._processes if pipe not in busy), None)
                pipe = idle or self._start()
                busy[pipe] = waiting.pop()
                with suppress(OSError):  # a dead worker is noticed below
                    pipe.send((busy[pipe], None if pipe in begun else new_disk))
                begun.add(pipe)
            ready = wait(list(busy), timeout=patience or None)
            for pipe in [pipe for pipe in busy if pipe in ready]:
                request = busy.pop(pipe)
                yield request, self._receive(pipe, request.path)

    def close(self) -> None:
        for pipe in list(self._processes):
            self._stop(pipe)

    def _start(self) -> Connection:
        context = multiprocessing.get_context("fork") if FORK else multiprocessing
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs,), daemon=True)
        gc.freeze()  # or the collector would make a worker copy every page
        process.start()
        theirs.close()
        self._processes[ours] = process
        return ours

    def _receive(self, pipe: Connection, path: str) -> Checked:
        try:
            checked: Checked = pipe.recv()
        except (EOFError, OSError):
            self._processes[pipe].join(timeout=5)
            status = self._stop(pipe)
            how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            return failure(path, f"internal error: the process that checked it died ({how})")
        return checked

    def _stop(self, pipe: Connection) -> int:
        process = self._processes.pop(pipe)
        process.kill()
        process.join()
        pipe.close()
        return process.exitcode or 0


def _serve(pipe: Connection) -> None:
    # The main process answers an interrupt, and stops its workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):  # a handler that came with the fork
            signal.signal(number, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    disk = Disk()
    with suppress(EOFError, OSError), room_to_trace:
        while True:
            request, new_disk = pipe.recv()
            disk = new_disk() if new_disk else disk
            pipe.send(trace(request, disk))


def _end_with_parent() -> None:
    """A main process that is killed cannot stop a worker that is in the middle of a trace."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
