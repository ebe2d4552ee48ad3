"""Write a suite's reference figures from a record of its score: `python tools/suite_reference.py SUITE RECORD BACKEND`.

SUITE is a file in finbench/records/suites. Once a release has shipped with figures, new ones take a new suite.
"""

import json
import sys
from pathlib import Path

import msgspec
from msgspec import structs

from finbench.records.reading import read_record
from finbench.records.suite import Reference, Suite
from finbench.reporting.scores import Score
from finbench.reporting.series import device_name, named_rows


def with_reference(suite: Suite, record: Path, backend: str) -> Suite:
    rows = [row for row in named_rows([read_record(record)]) if row.case.backend == backend]
    scores = [Score(suite, each, [row for row in rows if row.case.precision == each]) for each in ("fp32", "fp64")]
    if why := next((score.why_incomplete for score in scores if score.why_incomplete), None):
        sys.exit(f"{record} doesn't hold the suite in both precisions through {backend}. {why}")
    cases = {
        name: structs.replace(
            case,
            reference={
                each.precision: {key: found.value for key, found in each.figures[name].items()} for each in scores
            },
        )
        for name, case in suite.cases.items()
    }
    return structs.replace(suite, reference=Reference(device_name(rows[0].case), scores[0].release), cases=cases)


def main(path: Path, record: Path, backend: str) -> None:
    suite = with_reference(msgspec.json.decode(path.read_bytes(), type=Suite), record, backend)
    path.write_text(json.dumps(msgspec.to_builtins(suite), indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
