"""The parent's side: start a child, call functions in it, and notice when it crashes or hangs."""

import contextlib
import json
import math
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import IO, Any, TypeVar, cast

import psutil

from finbench.errors import DeviceError
from finbench.isolation.serve import LOAD_FIRST
from finbench.isolation.shared import SharedFile

STALL_S = 120.0
# Short, because on Windows Ctrl-C doesn't interrupt a wait.
_WAIT_S = 0.1
# With two cores, spinning takes more from the child than it saves.
_SPIN_S = 0.002 if (os.cpu_count() or 1) > 2 else 0
_OUTPUT_LINES = 20
# Each of OpenBLAS's idle threads would spin for 0.1 s, which another child's timing would count as a busy machine.
_QUIET_BLAS = {"OPENBLAS_THREAD_TIMEOUT": "20"}
# Not a multiprocessing.Process, whose spawn needs a __main__ guard in the user's script. Its fork is unsafe with CUDA.
_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from finbench.isolation.serve import serve; serve(int(sys.argv[2]), sys.argv[3:])"
)

Item = TypeVar("Item")
Result = TypeVar("Result")
OnStage = Callable[[str, float], None]


def _spawn(
    channel: int, shared: SharedFile, environment: Mapping[str, str], preload: Sequence[str]
) -> "subprocess.Popen[bytes]":
    inherit: dict[str, Any] = {"pass_fds": (channel, *shared.descriptors)}
    if sys.platform == "win32":
        os.set_handle_inheritable(channel, True)
        inherit = {"startupinfo": subprocess.STARTUPINFO(lpAttributeList={"handle_list": [channel]})}
    path = json.dumps([os.path.abspath(entry) for entry in sys.path])  # noqa: PTH100
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _START, path, str(channel), *preload],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={**_QUIET_BLAS, **os.environ, **environment},
        **inherit,
    )


def open_standard_descriptors() -> None:
    """If 0, 1 or 2 is closed, the next file or pipe takes its number, and gets whatever is printed there."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _how_it_ended(code: int) -> str:
    if code >= 0:
        return f"exited with code {code:#x}" if code > 255 else f"exited with code {code}"
    name = signal.Signals(-code).name if -code in set(signal.Signals) else f"signal {-code}"
    return "was killed (SIGKILL), as happens when memory runs out" if name == "SIGKILL" else f"crashed with {name}"


class Child:
    """A Python process that runs this one's functions. After any error it is closed, since a driver may be damaged."""

    def __init__(self, environment: Mapping[str, str] | None = None, preload: Sequence[str] = ()) -> None:
        open_standard_descriptors()
        self._output: deque[str] = deque(maxlen=_OUTPUT_LINES)
        started: Future[subprocess.Popen[bytes]] = Future()
        threading.Thread(target=self._host, args=(environment or {}, preload, started), daemon=True).start()
        try:
            self._process = started.result()
        except OSError as error:
            raise DeviceError(f"A child process could not start: {error}") from error
        self._listener = threading.Thread(target=self._keep_output, daemon=True)
        self._listener.start()

    def _host(
        self, environment: Mapping[str, str], preload: Sequence[str], started: "Future[subprocess.Popen[bytes]]"
    ) -> None:
        """Linux ends the child when the thread that started it ends, so this thread does, and outlives it."""
        try:
            self.shared = SharedFile()
            self._channel, theirs = multiprocessing.Pipe()
            with theirs:
                process = _spawn(theirs.fileno(), self.shared, environment, preload)
        except Exception as error:
            started.set_exception(error)
            return
        started.set_result(process)
        process.wait()

    def _keep_output(self) -> None:
        with cast(IO[bytes], self._process.stdout) as output:
            for line in iter(lambda: output.readline(1000), b""):
                self._output.append(line.decode(errors="replace").rstrip())

    @property
    def alive(self) -> bool:
        return self._process.returncode is None and not self._channel.closed

    def call(
        self,
        function: Callable[..., Result],
        *arguments: Any,
        timeout_s: float | None = None,
        on_progress: OnStage | None = None,
        on_question: Callable[[Any], Any] | None = None,
    ) -> Result:
        """`function(*arguments)`, run in the child. Any failure there is a FinbenchError here."""
        try:
            self._output.clear()
            self._send((function, arguments))
            self._wait_briefly()
            return cast(Result, self._await_result(timeout_s, on_progress, on_question))
        except BaseException:
            self.close()
            raise

    def _send(self, message: object) -> None:
        # If the child has died, waiting for its reply will say how.
        with contextlib.suppress(OSError):
            self._channel.send_bytes(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))

    def _wait_briefly(self) -> None:
        """Without sleeping: in a virtual machine, waking a core takes longer than pricing a small batch does."""
        until = time.perf_counter() + _SPIN_S
        with contextlib.suppress(OSError):
            while time.perf_counter() < until and not self._channel.poll():
                getattr(os, "sched_yield", time.perf_counter)()

    def _reply(self) -> tuple[str, Any]:
        try:
            if not self._channel.poll(_WAIT_S):
                return "silence", None
            return cast(tuple[str, Any], pickle.loads(self._channel.recv_bytes()))
        except (EOFError, OSError):
            return "ended", None

    def _await_result(self, timeout_s: float | None, on_progress: OnStage | None, on_question: Any) -> Any:
        stage = "starting"
        deadline = time.monotonic() + (timeout_s or math.inf)
        # Counted in waits, not by the clock, so that time spent suspended is no stall.
        silent_s = 0.0
        while True:
            if time.monotonic() > deadline:
                raise self._failure(f"Timed out after {timeout_s:g} s, while {stage}. A longer --timeout allows more.")
            kind, value = self._reply()
            if kind == "silence":
                silent_s += _WAIT_S
                if silent_s > STALL_S:
                    raise self._failure(f"No progress for {STALL_S:g} s while {stage}: the driver seems hung.")
                continue
            if kind == "result":
                return value
            if kind == "question":
                self._send(on_question(value))
                silent_s = 0.0
                continue
            if kind == "error":
                raise value
            if kind == "ended":
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._process.wait(5)
                raise self._failure(f"The worker process {_how_it_ended(self._process.returncode or 0)} while {stage}.")
            stage, silent_s = value[0], 0.0
            if on_progress:
                on_progress(*value)

    def _failure(self, message: str) -> DeviceError:
        self.close()
        self._listener.join(1)
        output = "\n".join(f"  {line}" for line in list(self._output) if line)
        return DeviceError(f"{message} Its last output:\n{output}" if output else message)

    def close(self) -> None:
        """End the child and whatever it started, such as a linker."""
        if self._process.returncode is None:
            descendants = []
            with contextlib.suppress(psutil.Error):
                descendants = psutil.Process(self._process.pid).children(recursive=True)
            for kill in (self._process.kill, *(process.kill for process in descendants)):
                with contextlib.suppress(psutil.Error, OSError):
                    kill()
            # A process that is stuck inside a kernel driver can outlast even SIGKILL.
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(10)
        with contextlib.suppress(OSError):
            cast(IO[bytes], self._process.stdin).close()
        self._channel.close()
        self.shared.close()


def loading_first(library: str | None) -> dict[str, str]:
    """The environment of a child that loads this library first, and so gets the versions of others that it needs."""
    return {LOAD_FIRST: library} if library else {}


def call_once(
    function: Callable[..., Result],
    *arguments: Any,
    timeout_s: float | None = None,
    environment: Mapping[str, str] | None = None,
) -> Result:
    """`function(*arguments)`, in a child of its own."""
    with contextlib.closing(Child(environment)) as child:
        return child.call(function, *arguments, timeout_s=timeout_s)
