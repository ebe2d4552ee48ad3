"""What `finbench history` does, from its arguments to its tracks."""

from collections.abc import Iterator, Sequence

from finbench.errors import InputError
from finbench.jobs.run.input_hash import with_current_inputs
from finbench.jobs.sides import Side, read_threshold, records_of
from finbench.records.comparison import grouped
from finbench.records.history import Build, History, Track, in_order, side_by_side, tracks_of
from finbench.records.pooling import Measured
from finbench.records.privacy import public_text
from finbench.records.reading import Record
from finbench.records.suite import REFERENCE_SCORE
from finbench.records.traits import trait
from finbench.reporting.caveats import record_caveats
from finbench.reporting.only import only
from finbench.reporting.scores import Score, scores_of
from finbench.reporting.series import named_rows


def _build(score: Score) -> Build:
    errors = [ratio.log_error for ratio in score.ratios().values()]
    time = Measured(REFERENCE_SCORE / (score.value or 1), sum(errors) / len(errors))
    return Build([run for runs in score.runs.values() for run in runs], time)


def _score_tracks(records: Sequence[Record], threshold: float) -> Iterator[Track]:
    """From the records that each hold a whole suite. One that lacks a case has no score, and that case says why."""
    scores = (score for record in in_order(records) for setup in scores_of(named_rows([record])) for score in setup)

    def identity(score: Score) -> tuple[object, ...]:
        device = (trait(score.case, name) for name in ("precision", "backend", "chip", "portable"))
        return f"suite {score.suite.number} {score.suite.size_class} score", *device

    for (name, *_), alike in grouped((score for score in scores if score.value), identity).items():
        builds = {id(build.runs[0]): build for build in map(_build, alike)}
        for setup, firsts in side_by_side([build.runs[0] for build in builds.values()]):
            yield Track([builds[id(run)] for run in firsts], threshold, setup, str(name).replace(" default", ""))


def history_of(side: Side, words: Sequence[str], threshold: float | str) -> History:
    limit, notes = read_threshold(threshold), list[str]()
    if not (records := records_of(side, notes.append)):
        raise InputError("A history needs records. Name them, or their folder.")
    records = with_current_inputs(only(records, words))
    tracks = [*_score_tracks(records, limit), *tracks_of(records, limit)]
    return History(tracks, [*dict.fromkeys(map(public_text, notes)), *record_caveats(records)])
