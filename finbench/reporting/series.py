"""Telling runs apart: which belong to one series, what each series is called, and the order in which they come."""

import dataclasses
import itertools
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from finbench.backends import BACKENDS, PORT, backend_named
from finbench.counts import format_count
from finbench.records.comparison import grouped
from finbench.records.reading import Record
from finbench.records.result import CaseResult, settings_beyond, with_added_params
from finbench.records.traits import has_users_options, trait
from finbench.reporting.text import counted

_CLUTTER = re.compile(r"\((R|TM)\)|^(pthread|cpu-[a-z0-9]+(-avx\w+)?)-| Processor$")
# What a name can lose, in a figure, and still be known by.
_DETAIL = re.compile(r"^(NVIDIA|AMD|Intel) |GeForce |[ -]\d+GB\b| HBM\d\w?| \d+-Core|( CPU| Processor)? @ [\d.]+ ?GHz")


def ranks_of(case: CaseResult) -> str:
    """The case's MPI ranks as text, such as `4 ranks, strong`. Empty for a run without MPI."""
    return f"{counted(case.ranks, 'rank')}, {case.scaling}" if case.scaling else ""


def is_port(case: CaseResult) -> bool:
    return case.backend == PORT.name


def is_variant(case: CaseResult) -> bool:
    """Whether it may have traded accuracy for speed, as a kernel file, a port or build options can."""
    return case.kernel_source in ("file", "port") or case.status == "inexact" or has_users_options(case)


def code_title(case: CaseResult) -> str:
    """The backend's name, as prose writes it; or a port's own name and programming model."""
    return f"{case.implementation} ({case.platform})" if is_port(case) else backend_named(case.backend).title


def plugin_name(case: CaseResult) -> str:
    """The implementation's name, if it isn't the benchmark's own and `code_title` doesn't give it."""
    return "" if is_port(case) else case.implementation


def device_label(case: CaseResult) -> str:
    """The device's id, with any implementation, kernel file and swept number of threads, for a terminal's table."""
    threads = f"×{case.info.swept_threads}" if case.info.swept_threads else ""
    code = code_title(case) if is_port(case) else case.implementation
    return " ".join(filter(None, (case.device_id, code, case.kernel_file, threads)))


def case_title(case: CaseResult) -> str:
    """The benchmark, precision and size, and any parameter that isn't at its default."""
    # If the record doesn't state the defaults, no parameter is known to be unusual.
    changed = settings_beyond(case, case.info.default_params or case.settings)
    return " ".join([case.benchmark, case.precision, format_count(case.size), *changed])


def threads_of(case: CaseResult) -> str:
    return counted(case.threads, "thread") if case.threads else ""


def plain(name: str) -> str:
    return " ".join(_CLUTTER.sub("", name).split())


def _devices_of(case: CaseResult) -> str:
    names = [rank.device_name for rank in case.info.per_rank or ()] or [case.device_name]
    return " + ".join(map(plain, sorted(set(names))))


def device_name(case: CaseResult) -> str:
    return f"{_devices_of(case)}, {code_title(case)}"


def short_names(names: Iterable[str]) -> dict[str, str]:
    """Each name without its maker, clock and memory size, unless two names or their devices would then be the same."""

    def device_of(name: str) -> str:
        return name.partition(", ")[0]

    short = {name: _DETAIL.sub("", name) for name in names}
    uses = Counter(short.values())
    devices = Counter(_DETAIL.sub("", device) for device in set(map(device_of, short)))
    return {name: name if uses[own] > 1 or devices[device_of(own)] > 1 else own for name, own in short.items()}


def without_common_parts(names: Sequence[str]) -> tuple[str, list[str]]:
    """The parts that all the names have, and each name without those. Only the built-in code has nothing else."""
    parts = [name.split(", ") for name in names]
    common = [part for part in parts[0] if all(part in each for each in parts)]
    return ", ".join(common), [", ".join(part for part in each if part not in common) or "built-in" for each in parts]


@dataclass(frozen=True)
class Row:
    case: CaseResult
    record: Record
    # A setup is a device and how it was used. It is one series, or several if it ran several builds of one case.
    setup: str = ""
    series: str = ""
    # The case's label, if its setup goes by that.
    setup_label: str = ""
    # Whether it repeats one of its setup's cases under another label. Only its benchmark's section shows it.
    is_aside: bool = False

    @cached_property
    def machine(self) -> str:
        """The host's CPU and system, which identify it, since records hold no host name."""
        machine = self.record.machine
        return f"{machine.cpu.brand_raw} {machine.cpu.count} {machine.system} {machine.machine}"

    @cached_property
    def hardware(self) -> str:
        """The device's name, whatever the backend. Runtimes name a CPU differently, so a CPU takes the host's."""
        cpu = self.record.machine.cpu
        if self.case.device_type != "cpu" or not cpu.brand_raw:
            return _devices_of(self.case)
        return plain(cpu.brand_raw) + (f" ({counted(cpu.count, 'CPU')})" if cpu.count else "")

    @property
    def all_but_threads(self) -> Hashable:
        return (
            _base_name(self),
            self.case.kernel_hash,
            *(word_of(self) for word_of in _TRAITS if word_of is not _threads),
        )


def with_threads(row: Row) -> str:
    """The setup's name, with a CPU's threads even if they tell no two setups apart."""
    threads = threads_of(row.case)
    return row.setup if threads in row.setup else f"{row.setup}, {threads}"


def _threads(row: Row) -> str:
    return threads_of(row.case)


def _kernel_file(case: CaseResult) -> str:
    if case.kernel_source != "file" or case.backend not in BACKENDS:
        return ""
    return case.info.kernel_file or f"kernel {(case.kernel_hash or '')[:6]}"


def _release(row: Row) -> str:
    return f"finbench {row.case.finbench_version}"


# Rows that agree in all of these are one setup. Each is added to its name only if it tells two apart.
_TRAITS: tuple[Callable[[Row], str], ...] = (
    lambda row: row.setup_label,
    _threads,
    lambda row: row.case.platform,
    lambda row: f"driver {row.case.driver}",
    lambda row: re.sub("--(build-options|compiler)=", "", " ".join(row.case.info.compiler_settings or ())),
    lambda row: row.case.info.compiler or "",
    _release,
    lambda row: f"on {row.machine}",
    lambda row: row.case.device_id,
)


def _base_name(row: Row) -> str:
    case = row.case
    sharing = "sharing" if case.info.shared else ""
    portable = "portable" if case.info.portable else ""
    compiler = case.info.compiler if backend_named(case.backend).takes_compiler else ""
    words = (device_name(case), compiler, plugin_name(case), _kernel_file(case), portable, ranks_of(case), sharing)
    return ", ".join(filter(None, words))


def _case_of(row: Row) -> Hashable:
    return *workload_of(row.case), row.case.precision


def _with_setup_labels(rows: Sequence[Row]) -> list[Row]:
    """A label names a setup if most of its cases were measured in the same way under another, as before and after."""
    timed = grouped((row for row in rows if row.case.is_timed), lambda row: row.case.label or "")
    measured = {
        label: {
            (_case_of(row), bool(row.case.sustained_s or row.case.energy_j_per_item), bool(row.case.latency_p50_s))
            for row in own
        }
        for label, own in timed.items()
    }
    rivals = {
        label
        for pair in itertools.permutations(measured, 2)
        if 2 * len(measured[pair[0]] & measured[pair[1]]) > len(measured[pair[0]])
        for label in pair
    }
    return [
        dataclasses.replace(row, setup_label=row.case.label or "") if row.case.label in rivals else row for row in rows
    ]


def _set_aside(name: str, rows: Sequence[Row]) -> Iterator[tuple[str, Row]]:
    """Each row of a setup with its series. Of labels that share a case, none or the commonest keeps the name."""
    counts = Counter(row.case.label for row in rows)
    for own in grouped(rows, _case_of).values():
        kept = max((row.case.label for row in own), key=lambda label: (label is None, counts[label]))
        for row in own:
            is_aside = row.case.label != kept
            series = f"{name}, {row.case.label}" if is_aside else name
            yield series, dataclasses.replace(row, setup=name, is_aside=is_aside)


def _setups(rows: Sequence[Row]) -> dict[str, list[Row]]:
    named = {name: _with_setup_labels(own) for name, own in grouped(rows, _base_name).items()}
    for word_of in _TRAITS:
        split: dict[str, list[Row]] = {}
        for name, members in named.items():
            # A case that wasn't timed may have no thread count or hash, and is no reason to rename the others.
            timed = [row for row in members if row.case.is_timed]
            # A later release may only have added cases.
            scopes = grouped(timed, _case_of).values() if word_of is _release else [timed]
            distinct = any(len(set(map(word_of, scope))) > 1 for scope in scopes)
            for word, part in grouped(members, word_of).items():
                split.setdefault(f"{name}, {word}" if distinct and word else name, []).extend(part)
        named = split
    return named


def _split(
    named: dict[str, list[Row]],
    title: str,
    word_of: Callable[[CaseResult], str | None],
    scope_of: Callable[[CaseResult], Hashable],
) -> dict[str, list[Row]]:
    """Split each series by `word_of`, but only within the scopes where that gives more than one word."""
    split: dict[str, list[Row]] = {}
    for name, rows in named.items():
        scopes = grouped((row.case for row in rows), scope_of)
        mixed = {scope for scope, cases in scopes.items() if len(set(filter(None, map(word_of, cases)))) > 1}
        for row in rows:
            word = word_of(row.case) if scope_of(row.case) in mixed else None
            split.setdefault(f"{name}, {title} {word}" if word else name, []).append(row)
    return split


def workload_of(case: CaseResult) -> tuple[str, str, int]:
    return case.benchmark, case.params, case.size


def natural_key(text: str) -> str:
    """A sort key that puts `steps=2` before `steps=10`."""
    return re.sub(r"(?<![\d.])\d+", lambda number: number[0].zfill(20), text)


def _place(row: Row) -> tuple[Any, ...]:
    """A sort key that puts GPUs first, and a device's backends together."""
    backend = [*BACKENDS, row.case.backend].index(row.case.backend)
    return row.case.device_type == "cpu", row.hardware, backend, natural_key(row.series)


def named_rows(records: Sequence[Record]) -> list[Row]:
    """Every case with the names of its setup and series, in the order that every table and figure keeps."""
    everything = [case for record in records for case in record.cases]
    owners = (record for record in records for _ in record.cases)
    setups = _setups(list(map(Row, with_added_params(everything, everything), owners)))
    named: dict[str, list[Row]] = {}
    for name, row in itertools.chain.from_iterable(itertools.starmap(_set_aside, setups.items())):
        named.setdefault(name, []).append(row)
    # Each benchmark has a kernel of its own, and each size may have a tuned shape of its own, with its features.
    named = _split(named, "kernel", lambda case: (case.kernel_hash or "")[:6], lambda c: (c.benchmark, c.precision))
    named = _split(named, "BLAS", lambda case: case.info.blas, lambda c: (c.benchmark, c.precision))
    named = _split(named, "features", lambda case: trait(case, "features"), lambda c: (*workload_of(c), c.precision))
    named = _split(named, "shape", lambda case: trait(case, "launch_shape"), lambda c: (*workload_of(c), c.precision))
    series = [[dataclasses.replace(row, series=name) for row in rows] for name, rows in named.items()]
    return [row for rows in sorted(series, key=lambda rows: _place(rows[0])) for row in rows]


def latest_build(rows: Sequence[Row]) -> list[Row]:
    """Of one setup's runs of a case, those that stand for it."""
    latest = max(rows, key=lambda row: (not row.is_aside, row.case.timestamp))
    return [row for row in rows if row.series == latest.series]


def place_of(row: Row) -> Hashable:
    """Where a case ran, from the columns that even a crashed case has."""
    columns = (
        "backend",
        "device_name",
        "device_id",
        "driver",
        "kernel_source",
        "kernel_file",
        "implementation",
        "ranks",
    )
    return row.machine, row.setup_label, *(trait(row.case, column) for column in (*columns, "portable"))
