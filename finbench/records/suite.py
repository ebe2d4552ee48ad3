"""The suites that scores are made of, a file each in `suites`, and the records that ship as reference results.

A score means the same for as long as its suite has the same number and class. A change to a case, or to the
reference's figures, takes the next number.
"""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from finbench.records.info import Positive, WholeFrom1
from finbench.records.pooling import Measured, end_to_end_time, energy_of, kernel_time, sustained_time
from finbench.records.reading import Record, read_record
from finbench.records.result import CaseResult, assignments, settings_beyond
from finbench.records.traits import has_users_options

REFERENCE_SCORE = 1000
CLASSES = ("default", "large")
FOLDER, SUITES_FOLDER = (Path(__file__).with_name(name) for name in ("reference", "suites"))


class Reference(Struct, frozen=True):
    """The device whose figures score 1,000, and the release whose kernels it ran."""

    name: str
    release: str
    # Whether its simulations' end-to-end times have every path's outputs in them.
    downloaded_paths: bool = False


class SuiteCase(Struct, frozen=True, omit_defaults=True):
    size: WholeFrom1
    # As `name=value`, with spaces between. The seed is 0.
    params: str
    # The reference's figures, by precision and then by the names that `Suite.figures` gives.
    reference: dict[str, dict[str, Positive]] = {}


class Suite(Struct, frozen=True, kw_only=True, omit_defaults=True, rename={"size_class": "class"}):
    number: int
    size_class: str
    # If it is scored on sustained times: for how long each case is launched.
    sustain_s: float | None = None
    reference: Reference | None = None
    cases: dict[str, SuiteCase]

    def holds(self, case: CaseResult) -> bool:
        """Whether the case has the suite's size and parameters. One that the suite doesn't name must be at default."""
        if not (own := self.cases.get(case.benchmark)):
            return False
        wanted, changed = set(own.params.split()), set(settings_beyond(case, case.info.default_params))
        return case.size == own.size and changed <= wanted <= set(assignments(case.settings))

    def why_not_scored(self, case: CaseResult) -> str | None:
        """Why a run of one of the suite's benchmarks can't count toward a score."""
        sustained_s = case.info.sustained.seconds if case.info.sustained and case.sustained_s else 0
        for is_outside, why in (
            (not self.holds(case), "at another size or with other parameters"),
            (case.seed != 0, "with another seed"),
            (case.kernel_source != "builtin", "with a kernel that isn't built in"),
            (has_users_options(case), "with build options"),
            (case.ranks > 1, "on several ranks"),
            (
                case.status == "passed" and sustained_s < (self.sustain_s or 0),
                f"without --sustain {self.sustain_s or 0:g}",
            ),
        ):
            if is_outside:
                return why
        return None

    def figures(self, runs: Sequence[CaseResult]) -> Mapping[str, Measured]:
        """What one case's runs are scored on: `time_s`, `end_to_end_s`, and perhaps `energy_j`."""
        time = sustained_time(runs) if self.sustain_s else kernel_time(runs)
        has_energy = self.sustain_s and all(run.energy_j_per_item for run in runs)
        found = {"time_s": time, "end_to_end_s": end_to_end_time(runs)}
        return found | {"energy_j": energy_of(runs)} if has_energy else found


@functools.cache
def _suites() -> list[Suite]:
    found = (msgspec.json.decode(path.read_bytes(), type=Suite) for path in SUITES_FOLDER.glob("*.json"))
    return sorted(found, key=lambda suite: -suite.number)


def suites(size_class: str = "default") -> list[Suite]:
    """Newest first."""
    return [suite for suite in _suites() if suite.size_class == size_class]


def newest_suite(size_class: str = "default") -> Suite:
    return suites(size_class)[0]


def is_suite_case(case: CaseResult) -> bool:
    """Whether it is a case of the newest suite, in the default class."""
    return newest_suite().holds(case)


@functools.cache
def reference_records() -> list[Record]:
    return [read_record(path) for path in sorted(FOLDER.glob("*.json.gz"))]
