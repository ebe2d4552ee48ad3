import os
from types import SimpleNamespace
from unittest import mock

import psutil
import pytest

from finbench.jobs.mpi.placement import Mpirun, device_for, free_to_pin, identity, own_cores, share_cores
from finbench.selection.selector import Selector, best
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


def test_an_address_with_a_domain_identifies_a_card_by_itself(monkeypatch):
    first = identity(gpu("cuda:0", pci_address="0000:01:00.0"))
    assert identity(gpu("cuda:0", pci_address="0001:01:00.0")) != first
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1,0")
    assert identity(gpu("cuda:1", pci_address="0000:01:00.0")) == first


@pytest.mark.parametrize("address", [None, "01:00.0"])
@pytest.mark.parametrize(
    ("fields", "read"),
    [
        ({"maker": "nvidia"}, {"CUDA_VISIBLE_DEVICES"}),
        ({"maker": "intel"}, {"ZE_AFFINITY_MASK"}),
        ({"maker": "amd", "runtime": "rocm"}, {"ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "HIP_VISIBLE_DEVICES"}),
        ({"maker": "amd", "runtime": "rusticl"}, set()),
        ({"maker": "amd"}, {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"}),
    ],
)
def test_with_no_domain_the_id_and_its_runtimes_variables_tell_cards_apart(address, fields, read):
    def card(device_id="opencl:0:0", address=address, **variables):
        with mock.patch.dict(os.environ, variables, clear=True):
            return identity(gpu(device_id, pci_address=address, **fields))

    assert len({card(), card("opencl:0:1"), card(address="02:00.0")}) == 3
    names = ("CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")
    assert {name for name in (*names, "ZE_AFFINITY_MASK") if card(**{name: "7"}) != card()} == read


def test_ranks_whose_overruled_variables_differ_share_a_card(monkeypatch):
    card = gpu("opencl:0:0", maker="amd", runtime="rocm", pci_address="01:00.0")
    monkeypatch.setenv("GPU_DEVICE_ORDINAL", "0")
    first = identity(card)
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "1")
    assert identity(card) == first


@pytest.fixture
def cores_under(monkeypatch):
    """How many cores a rank ends up with, that a launcher with eight has bound to one."""

    def count(command, rank_variables=(), launcher_variables=(), other_launchers=()):
        words, affinity = command.split(), {0: frozenset({0}), 99: EIGHT}
        parent = SimpleNamespace(
            pid=99, name=lambda: words[0], cmdline=lambda: words, environ=lambda: dict.fromkeys(launcher_variables, "1")
        )
        monkeypatch.setattr(psutil.Process, "parents", lambda _: [parent])
        monkeypatch.setattr(os, "sched_getaffinity", affinity.get, raising=False)
        monkeypatch.setattr(os, "sched_setaffinity", affinity.__setitem__, raising=False)
        for name in rank_variables:
            monkeypatch.setenv(name, "1")
        with free_to_pin(lambda own: [own, *other_launchers]):
            cores = own_cores()
        assert own_cores() == {0}
        return len(cores)

    return count


@pytest.mark.parametrize(
    ("options", "cores"),
    [
        ("", 8),
        ("--mca btl self --npernode 1", 8),
        ("--bind-to core", 1),
        ("-bind-to core", 1),
        ("--map-by=package:PE=1", 1),
        ("--cpu-set 0", 1),
        ("--rankfile ranks", 1),
        ("--prtemca hwloc_default_binding_policy core", 1),
        ("--mca rmaps_base_mapping_policy core", 1),
    ],
)
def test_open_mpi_5s_binding_is_undone_unless_an_option_chose_it(cores_under, options, cores):
    assert cores_under(f"prterun -n 1 {options} finbench run --mpi") == cores


def test_open_mpi_5s_binding_is_kept_if_a_variable_or_a_file_chose_it(cores_under):
    assert cores_under("prterun", launcher_variables=["PRTE_MCA_hwloc_default_binding_policy"]) == 1
    # This is how a line of mca-params.conf reaches a rank.
    assert cores_under("prterun", rank_variables=["PMIX_MCA_hwloc_default_cpu_list"]) == 1


@pytest.mark.parametrize(
    ("others", "cores"), [([Mpirun(EIGHT, True, False)], 8), ([Mpirun(EIGHT, True, True)], 1), ([], 1)]
)
def test_ranks_on_other_nodes_follow_those_that_see_mpiruns_options(cores_under, others, cores):
    assert cores_under("prted", other_launchers=others) == cores


def test_open_mpi_4s_binding_is_undone_unless_it_was_chosen(cores_under):
    assert cores_under("orted", ["OMPI_MCA_orte_bound_at_launch"]) == 8
    assert cores_under("orted", ["OMPI_MCA_orte_bound_at_launch", "OMPI_MCA_hwloc_base_binding_policy"]) == 1


@pytest.mark.parametrize("launcher", ["mpiexec", "slurmstepd"])
def test_another_launchers_binding_is_kept(cores_under, launcher):
    assert cores_under(launcher) == 1
