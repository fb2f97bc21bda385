"""Takes attempts through Ray's trainers, side by side, and stores each as it ends."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any, Self

import hil
from dse.errors import InputError
from dse.study.experiment.training import Training
from dse.study.training.attempts import Attempt
from dse.study.training.judge import Judge
from dse.study.training.lessons import rivals_of, taken_architectures
from dse.study.training.saving import Saved
from dse.study.training.steering import Lesson
from dse.study.training.trainer import Step
from dse.study.training.writer import TrainingWriter
from dse_base.errors import DseError

_GRACE_SECONDS = 60  # after a time-out, before a trainer that does not heed it is ended


class Crew:
    """Each busy trainer has a thread here, which waits on it."""

    def __init__(
        self,
        trainers: Sequence["hil.Worker"],
        training: Training,
        writer: TrainingWriter,
        judge: Judge,
        setting: str,
    ) -> None:
        self.first_tries: deque[Mapping[str, Any]] = deque()
        self._trainers, self._idle = trainers, list["hil.Worker"]()
        self._busy: dict[Future[Attempt | None], hil.Worker] = {}
        self._writer, self._judge, self._setting = writer, judge, setting
        self._patience = training.timeout and training.timeout + _GRACE_SECONDS
        self._threads = ThreadPoolExecutor(len(trainers))
        self._proposing = threading.Lock()  # so that no two trainers take one architecture
        self._open: dict[int, Attempt] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for trainer in self._trainers:
            trainer.close()
        self._threads.shutdown()

    @property
    def busy(self) -> int:
        return len(self._busy)

    @property
    def has_room(self) -> bool:
        return bool(self._idle)

    def load(self, say: Callable[[str], None]) -> None:
        """A host that cannot import the user's file, such as one for boards, is left out."""
        nothing = Attempt(number=0)
        steps = self._threads.map(lambda each: self._call(each, nothing, "load"), self._trainers)
        refusals = {}
        for trainer, step in zip(self._trainers, steps, strict=True):
            if step.attempt.error:
                refusals[trainer.host] = step
            else:
                self._idle.append(trainer)
        for host, step in refusals.items():
            if not self._idle:
                raise InputError(f"model: {step.attempt.error}\n{step.log}".rstrip())
            say(f"{host} trains nothing. {step.attempt.error}")

    def start(self, lessons: Sequence[Lesson]) -> None:
        trainer = self._idle.pop()
        self._busy[self._threads.submit(self._attempt, trainer, lessons)] = trainer

    def wait(self) -> Iterable[Attempt | None]:
        """Returns what has ended within a second. None stands for a trainer with nothing new."""
        ended = wait(self._busy, 1, FIRST_COMPLETED).done
        self._idle += map(self._busy.pop, ended)
        return [future.result() for future in ended]

    def _attempt(self, trainer: "hil.Worker", lessons: Sequence[Lesson]) -> Attempt | None:
        writer, judge = self._writer, self._judge
        with self._proposing:
            known = self._open | writer.attempts
            number = max(known, default=-1) + 1
            valid = [each for each in known.values() if each.holds_in(self._setting)]
            given = self.first_tries.popleft() if self.first_tries else {}
            arguments = number, lessons, taken_architectures(valid), given
            if (step := self._call(trainer, Attempt(number=number), "propose", *arguments)) is None:
                return None
            attempt: Attempt = step.attempt.but(setting=self._setting)
            self._open[number] = attempt
        logs, model = [step.log], None
        if attempt.outcome == "open":
            sizing = attempt, writer.shelf.name_of(attempt), not judge.knows_data_fits
            attempt, log, untrained = self._call(trainer, attempt, "size_up", *sizing)
            logs.append(log)
            if attempt.outcome == "open" and untrained and not judge.knows_data_fits:
                attempt = self._checked(attempt, untrained)
        if attempt.outcome == "open":
            rivals = rivals_of(attempt, list(writer.attempts.values()))
            attempt, log, model = self._call(trainer, attempt, "train", attempt, rivals)
            logs.append(log)
        writer.shelf.put(attempt, "".join(logs), model)
        writer.attempts[number] = attempt
        return attempt

    def _checked(self, attempt: Attempt, untrained: Saved) -> Attempt:
        try:
            self._judge.check_data(attempt, untrained)
        except DseError as error:
            return attempt.but(outcome="failed", error=str(error))
        return attempt

    def _call(self, trainer: "hil.Worker", attempt: Attempt, method: str, *given: Any) -> Any:
        try:
            return trainer.call(method, *given, seconds=self._patience)
        except hil.WorkerLost as loss:
            return Step(attempt.but(outcome="failed", error=str(loss)))
