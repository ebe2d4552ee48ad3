"""Calling NVRTC. cuda-core's own wrapper takes no options as text."""

from collections.abc import Sequence

from cuda.bindings import nvrtc

from finbench.backends.cuda.probe import checked


def compile_with_nvrtc(text: str, options: Sequence[str], kind: str) -> tuple[bytes | None, str]:
    """The `cubin` or the `ptx`, or None if the text didn't compile; and the log."""
    program = checked(nvrtc.nvrtcCreateProgram(text.encode(), b"kernel.cu", 0, [], []))

    def fetch(part: str) -> bytes:
        data = bytearray(checked(getattr(nvrtc, f"nvrtcGet{part}Size")(program)))
        checked(getattr(nvrtc, f"nvrtcGet{part}")(program, data))
        return bytes(data)

    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
        log = fetch("ProgramLog").rstrip(b"\0").decode(errors="replace")
        return (None, log or status.name) if int(status) else (fetch(kind.upper()), log)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
