"""`dse run` for an experiment whose `model` names functions."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import hil
from dse.errors import InputError, NoResultError
from dse.results.run import Run
from dse.results.runs.folder import RunFolder
from dse.results.runs.leaderboard import EXACT, Row, front_of, parameters_of, rows_of
from dse.results.runs.records import Record
from dse.study.candidates import Study
from dse.study.confirm import confirm, to_confirm
from dse.study.evaluator import PoolEvaluator, Workshop
from dse.study.journal import Journal
from dse.study.loop import evaluate_all, spent_budget
from dse.study.progress import Progress, Status
from dse.study.training.attempts import Attempt
from dse.study.training.crew import Crew
from dse.study.training.functions import Functions
from dse.study.training.judge import Judge
from dse.study.training.lessons import lessons_of
from dse.study.training.origin import input_shapes, origin_of
from dse.study.training.trainer import Trainer
from dse.study.training.writer import TrainingWriter
from dse_base.errors import DseError

_MOST_FAILURES = 5  # in a row
_MOST_UNFIT = 100  # in a row


def search_architectures(study: Study, path: Path, progress: Progress, earlier: Run | None) -> str:
    """Returns why the search ended."""
    assert study.experiment.training
    if earlier and not earlier.contents.training:
        raise InputError(f"--from: {earlier.path} searched no architectures. Leave it out.")
    functions, folder = Functions.read(study.experiment.training), RunFolder(path)
    with TrainingWriter(folder, study, functions, origin_of(study, functions)) as writer:
        for note in study.notes:
            progress.say(note)
        search = _Search(study, writer, progress)
        with search.journal.keeping_views():
            reason = search.run(functions, earlier)
            search.confirm()
    return reason


class _Search:
    def __init__(self, study: Study, writer: TrainingWriter, progress: Progress) -> None:
        assert study.experiment.training
        self._study, self._experiment, self._writer = study, study.experiment, writer
        self._training, self._progress = study.experiment.training, progress
        records = writer.folder.read_records()
        self.journal, self._judge = Journal(writer, records), Judge(study, writer)
        self._rows: dict[int, list[Row]] = defaultdict(list)
        for record, row in zip(records, rows_of(records, writer.contents), strict=True):
            self._note(record, row)
        self._setting = f"{self._experiment.limits!r} {[each.key for each in study.platforms]}"
        self._failures: list[Row] = []
        self._unfit: list[Attempt] = []
        self._exhausted = False

    def run(self, functions: Functions, earlier: Run | None) -> str:
        writer, study, experiment = self._writer, self._study, self._experiment
        if writer.attempts:
            self._progress.say(f"Resuming {writer.folder.path}, which has {self._spent()} trials.")
        for manifest in writer.contents.candidates[:1]:
            self._judge.reopen(Run(writer.folder.path), manifest)
        self._list_absent()
        waiting = [each for each in writer.attempts.values() if self._is_unjudged(each)]
        if not waiting and (reason := self._end_reason()):
            return reason
        targets = [hil.BuildTarget(p.board, study.toolchain, p.clock_hz) for p in study.platforms]
        workshop = Workshop({}, writer.folder.path, 1, self._progress)
        with workshop.pool(study.farm, targets) as pool:
            self._evaluator = PoolEvaluator(pool, self._judge.setups)
            for attempt in waiting:
                self._settle(attempt)
            trainers = pool.workers(
                Trainer,
                (functions, experiment, study.platforms, input_shapes(experiment)),
                cpus=self._training.cpus,
                gpus=self._training.gpus,
                most=min(filter(None, (experiment.search.workers, self._left())), default=None),
            )
            with Crew(trainers, self._training, writer, self._judge, self._setting) as crew:
                if earlier:
                    front = front_of(earlier.rows(), earlier.contents.objectives)
                    crew.first_tries += map(parameters_of, front)
                self._train(crew)
        return self._verdict()

    def confirm(self) -> None:
        run = Run(self._writer.folder.path)
        if trials := to_confirm(self._study, run):
            for track in set(trials.values()) - set(self._judge.setups):
                self._judge.reopen(run, run.contents.of(track.candidate))
            trials = {trial: key for trial, key in trials.items() if key in self._judge.setups}
            workshop = Workshop(self._judge.setups, run.path, None, self._progress)
            with workshop.open(self._study.confirming_farm, trials.values()) as evaluator:
                confirm(run, list(trials), evaluator, self.journal, self._progress)

    def _train(self, crew: Crew) -> None:
        if not self._end_reason():
            crew.load(self._progress.say)
        costs = self._training.costs(self._experiment.objectives)
        while crew.busy or not self._end_reason():
            while crew.has_room and not self._end_reason(crew.busy):
                known = [a for a in [*self._writer.attempts.values()] if a.holds_in(self._setting)]
                crew.start(lessons_of(known, self._rows, costs, self._experiment.held_limits))
            for attempt in crew.wait():
                # What has just ended may show that `train` has parameters, and so more to try.
                self._exhausted = attempt is None
                if attempt:
                    self._settle(attempt)
            self._progress.update(self._status())

    def _settle(self, attempt: Attempt) -> None:
        name = self._writer.shelf.name_of(attempt)
        self._unfit = [*self._unfit, attempt] if attempt.outcome == "unfit" else []
        self._list_absent()
        if attempt.outlook and attempt.outcome == "unfit":
            reason = attempt.outlook.absent[0].reason
            self._progress.say(f"{name} ({attempt.in_words}) is not trained. {reason}")
        elif attempt.outcome != "trained":
            self._add_unbuilt(attempt)
        else:
            try:
                works = list(self._judge.builds_of(attempt, self._unbuilt_platforms(attempt)))
            except DseError as error:
                self._add_unbuilt(attempt.but(outcome="failed", error=str(error)))
                return
            for work, _, result in evaluate_all(
                self._evaluator,
                lambda _: (works.pop(0), None) if works else None,
                lambda: self._progress.update(self._status()),
            ):
                self._show(*self.journal.add(work, result, self._writer.shelf.log_of(attempt)))

    def _add_unbuilt(self, attempt: Attempt) -> None:
        log = f"{self._writer.shelf.log_of(attempt)}\n{attempt.error}\n".lstrip()
        is_pruned = attempt.outcome == "pruned"
        self._show(*self.journal.add_unbuilt(attempt.trained, is_pruned, attempt.error, log))

    def _show(self, record: Record, row: Row) -> None:
        self._note(record, row)
        self._failures = [*self._failures, row] if row["state"] in ("failed", "mismatch") else []
        self._progress.update(self._status(), row)
        self.journal.refresh_views()

    def _note(self, record: Record, row: Row) -> None:
        if record.trained and record.confirms is None:
            self._rows[record.trained.number].append(row)

    def _list_absent(self) -> None:
        self._writer.list_absent(
            absent.model_copy(update={"reason": f"{absent.reason} It has {attempt.in_words}."})
            for attempt in [*self._writer.attempts.values()]
            if attempt.outlook and attempt.holds_in(self._setting)
            for absent in attempt.outlook.absent
        )

    def _is_unjudged(self, attempt: Attempt) -> bool:
        rows = self._rows.get(attempt.number, ())
        if attempt.outcome != "trained" or any(row["origin"] == "training" for row in rows):
            return attempt.outcome != "unfit" and not rows
        return bool(self._unbuilt_platforms(attempt))

    def _unbuilt_platforms(self, attempt: Attempt) -> list[str]:
        rows, contents = self._rows.get(attempt.number, ()), self._writer.contents
        built = {contents.of(row["candidate"]).platform for row in rows}
        wanted = attempt.outlook.platforms if attempt.outlook else ()
        return [p.key for p in self._study.platforms if p.key in wanted and p.key not in built]

    def _spent(self) -> int:
        return sum(each.outcome != "unfit" for each in [*self._writer.attempts.values()])

    def _left(self) -> int | None:
        budget = self._experiment.search.trial_budget
        return budget and max(budget - self._spent(), 1)

    def _end_reason(self, in_flight: int = 0) -> str | None:
        if len(self._failures) >= _MOST_FAILURES:
            return f"{len(self._failures)} trials in a row failed"
        if len(self._unfit) >= _MOST_UNFIT:
            return f"{_MOST_UNFIT} proposals in a row could not meet the limits"
        spent = spent_budget(
            self._experiment.search, self._spent() + in_flight, self.journal.elapsed_seconds
        )
        return spent or ("build gives no new architecture" if self._exhausted else None)

    def _verdict(self) -> str:
        reason = self._end_reason() or ""
        rows = [row for own in self._rows.values() for row in own]
        if len(self._failures) >= _MOST_FAILURES or (
            self._failures and not any(row["state"] in EXACT for row in rows)
        ):
            raise NoResultError(f"The search stopped: {reason}.\n{self._causes(self._failures)}")
        if not rows and self._unfit:
            nearest = min(self._unfit, key=lambda each: each.outlook.excess if each.outlook else 0)
            why = nearest.outlook.absent[0].reason if nearest.outlook else ""
            raise NoResultError(
                f"Nothing was trained: {reason}. The nearest miss has {nearest.in_words}. {why} "
                "Let build make smaller models, or loosen the limits."
            )
        return reason

    def _causes(self, failures: Sequence[Row]) -> str:
        log = self._writer.folder.log
        return "\n".join(
            f"  trial {r['trial']}: {r['error']} ({log(r['trial'])})" for r in failures
        )

    def _status(self) -> Status:
        search, front = self._experiment.search, tuple(self.journal.front)
        left = (
            None
            if search.trial_budget
            else max((search.time or 0) - self.journal.elapsed_seconds, 0)
        )
        return Status("training", len(self._rows), search.trial_budget, left, front, True)
