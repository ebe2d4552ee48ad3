import pytest

from finbench.hardware.selection import Selector, best
from finbench.mpi.placement import device_for, identity, share_cores
from support import gpu

EIGHT = frozenset(range(8))


def shares(allowed, usable=8, threads=None):
    return [(sorted(share.cores), share.threads, share.is_shared) for share in share_cores(allowed, usable, threads)]


def test_ranks_divide_the_cores_equally():
    assert shares([EIGHT] * 3) == [([0, 1], 2, False), ([2, 3], 2, False), ([4, 5], 2, False)]


def test_a_launchers_binding_and_a_quota_are_kept():
    sockets = [frozenset({0, 1}), frozenset({2, 3})] * 2
    assert shares(sockets) == [([0], 1, False), ([2], 1, False), ([1], 1, False), ([3], 1, False)]
    assert [threads for _, threads, _ in shares([EIGHT] * 2, usable=4)] == [2, 2]


@pytest.mark.parametrize(
    "found", [shares([frozenset({0})] * 2), shares([EIGHT] * 2, threads=5), shares([EIGHT, frozenset({7, 8})])]
)
def test_ranks_that_overlap_know_that_they_share(found):
    assert [is_shared for *_, is_shared in found] == [True, True]


@pytest.mark.parametrize(("backend", "expected"), [(None, "cuda:{}"), ("opencl", "opencl:0:{}")])
def test_local_ranks_take_each_card_once_whatever_its_runtimes(backend, expected):
    cards = [(n, {"maker": "nvidia", "pci_address": f"0{n}"}) for n in range(2)]
    found = [gpu(f"{prefix}:{n}", **card) for prefix in ("opencl:0", "opencl:1", "cuda") for n, card in cards]
    selector = Selector("nvidia", backend=backend)
    taken = [device_for(rank, best(found, selector), selector, found).id for rank in range(3)]
    assert taken == [expected.format(n) for n in (0, 1, 0)]


def test_two_cards_that_are_each_shown_as_number_0_are_told_apart(monkeypatch):
    assert identity(gpu("cuda:0", pci_address="01")) != identity(gpu("cuda:0", pci_address="02"))
    unaddressed = identity(gpu("opencl:0:0"))
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", "1")
    assert identity(gpu("opencl:0:0")) != unaddressed
