import errno
import io
import os
import sys

import pytest

from finbench.cli import console


class AsOnWindows(io.TextIOWrapper):
    """Every write fails as one to a closed pipe can on Windows."""

    def write(self, text):
        raise OSError(errno.EINVAL, "Invalid argument")


@pytest.mark.parametrize("is_pipe", [True, False])
def test_an_invalid_argument_means_that_the_reader_has_gone_only_on_a_pipe(monkeypatch, is_pipe):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe, open("file", "wb") as file:  # noqa: PTH123
        monkeypatch.setattr(sys, "stdout", AsOnWindows(pipe if is_pipe else file))
        monkeypatch.setattr(console, "output_error", None)
        console.out("a table")
    assert console.output_error == (None if is_pipe else "Can't write to standard output: Invalid argument.")
