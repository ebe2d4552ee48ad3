"""The child's side: run each function that the parent sends, and exit when the parent does."""

import contextlib
import ctypes
import importlib
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from multiprocessing import connection
from typing import Any

from finbench.errors import DeviceError, FinbenchError, describe

# It names a shared library for the child to load ahead of all others.
LOAD_FIRST = "FINBENCH_LOAD_FIRST"
_PROGRESS_INTERVAL_S = 0.1
_PR_SET_PDEATHSIG = 1


class _Replies:
    def __init__(self) -> None:
        self.channel: Any = None
        self.stage = ("starting", 0.0)
        self.reported_at = 0.0
        self._sending = threading.Lock()

    def send(self, kind: str, value: Any) -> None:
        if self.channel:
            with self._sending:
                self.channel.send_bytes(pickle.dumps((kind, value), pickle.HIGHEST_PROTOCOL))


_replies = _Replies()


def report_progress(stage: str, fraction: float) -> None:
    """Tell the parent that the work goes on. Outside a child this does nothing."""
    (last_stage, _), _replies.stage = _replies.stage, (stage, fraction)
    if stage != last_stage or time.monotonic() - _replies.reported_at > _PROGRESS_INTERVAL_S:
        _replies.reported_at = time.monotonic()
        _replies.send("progress", (stage, fraction))


def still_working() -> None:
    """Repeat the last report, so that long work isn't taken for a hung driver."""
    report_progress(*_replies.stage)


def ask_parent(question: Any) -> Any:
    """The answer of the function that the parent gave as `on_question`."""
    _replies.send("question", question)
    return pickle.loads(next(_requests()))


def _tie_to_parent() -> None:
    # Ctrl-C reaches the whole process group, and the parent decides what it means.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        # A driver that hangs with the interpreter's lock held would keep _watch_parent from noticing.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _watch_parent(lifeline: int) -> None:
    """The parent writes nothing to standard input, so a read ends only when the parent does."""
    with contextlib.suppress(OSError):
        os.read(lifeline, 1)
    os._exit(0)


def _requests() -> Iterator[bytes]:
    try:
        while True:
            yield _replies.channel.recv_bytes()
    except (EOFError, OSError):
        os._exit(0)


def serve(channel: int, preload: list[str]) -> None:
    """`channel` is the inherited connection. Drivers print on standard output, so that can't carry replies."""
    _tie_to_parent()
    if sys.platform == "win32":
        os.set_handle_inheritable(channel, False)
        _replies.channel = connection.PipeConnection(channel)
    else:
        os.set_inheritable(channel, False)
        _replies.channel = connection.Connection(channel)
    # On Windows, a library that loads while standard input is being read would block.
    threading.Thread(target=_watch_parent, args=(os.dup(0),), daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    # A library or a module that is broken fails again when a request needs it, and is reported then.
    if library := os.environ.pop(LOAD_FIRST, None):
        with contextlib.suppress(OSError):
            ctypes.CDLL(library)
    for module in preload:
        with contextlib.suppress(Exception):
            importlib.import_module(module)
    for request in _requests():
        try:
            function, arguments = pickle.loads(request)
            _replies.stage = ("starting", 0.0)
            _replies.send("result", function(*arguments))
        except Exception as error:
            failure = (type(error) if isinstance(error, FinbenchError) else DeviceError)(describe(error))
            failure.add_note(f"In the child process:\n{traceback.format_exc()}")
            _replies.send("error", failure)
