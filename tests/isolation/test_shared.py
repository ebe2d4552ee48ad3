import os
import pickle
import sys

import numpy as np
import pytest

from finbench.isolation.child import Child

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows uses the pipe")


@pytest.fixture
def child():
    child = Child()
    yield child
    child.close()


def layout(count):
    return {"flag": ((count,), np.dtype("int8")), "value": ((count, 2), np.dtype("float64"))}


def double_in(child, arrays):
    arrays["flag"][:], arrays["value"][:] = 3, 1.5
    child.call(exec, "arrays['value'] *= 2", {"arrays": arrays})
    return set(arrays["flag"]), set(arrays["value"].ravel())


def test_a_child_writes_to_large_arrays_in_place_as_they_grow_and_shrink(child):
    for count in (20_001, 300_007, 50_003):
        arrays = child.shared.arrays(layout(count))
        assert len(pickle.dumps(arrays)) < 1000
        assert double_in(child, arrays) == ({3}, {3.0})


def test_arrays_that_cannot_be_shared_go_through_the_pipe(child, monkeypatch):
    def refuse(*_):
        raise OSError("File too large")

    monkeypatch.setattr(os, "ftruncate", refuse)
    arrays = child.shared.arrays(layout(20_001))
    arrays["value"][:] = 1.5
    assert child.call(eval, "arrays['value'].sum()", {"arrays": arrays}) == 3 * 20_001
