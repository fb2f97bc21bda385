"""The models of a study, each with the samples that it is checked and scored on."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import codegen
from codegen.config import InputOptions
from dse.errors import InputError
from dse.models.sources import ModelSource, load_model
from dse.stepping import load_samples
from dse.study.experiment import Experiment
from dse.study.recipes import Scorer
from dse.verify import Check


@dataclass(frozen=True, eq=False)
class StudiedModel:
    source: ModelSource
    check_of: Callable[[bytes], Check]  # the same inputs, for this model or a recipe's
    scorer: Scorer | None


def load_models(experiment: Experiment) -> tuple[Experiment, list[StudiedModel]]:
    """The experiment gains what manifests and a front end say. A file listed twice counts once."""
    sources: dict[str, ModelSource] = {}
    references = experiment.references
    for reference, name in zip(references, _names(references), strict=True):
        source = load_model(
            reference,
            experiment.calibration,
            input_shapes=experiment.input_shape,
            options={key: value for key, value in experiment.input if value},
            accept_loss=experiment.accept_loss,
        )
        sources.setdefault(source.sha256, replace(source, name=name or source.name))
    experiment = experiment.model_copy(
        update={"input": _shared_input(experiment, sources.values())}
    )
    models: list[StudiedModel] = []
    for source in sources.values():
        with naming(source, len(sources)):
            models.append(with_samples(source, experiment, models[0].scorer if models else None))
    return experiment, models


def _shared_input(experiment: Experiment, sources: Collection[ModelSource]) -> InputOptions:
    config, options = codegen.Config(input=experiment.input, prune=experiment.space.prune), []
    for source in sources:
        with naming(source, len(sources)):
            options.append(source.configured(config, {}).input)
    if key := next(
        (key for key, value in options[0] if any(getattr(o, key) != value for o in options)), None
    ):
        cure = "Search them in separate runs." if key == "period" else f"Set input.{key} for all."
        raise InputError(
            f"The models of one study share their input.{key}, and these differ. {cure}"
        )
    return options[0]


@contextmanager
def naming(source: ModelSource, among: int) -> Iterator[None]:
    """Makes a refusal say which of several models it is about."""
    try:
        yield
    except InputError as error:
        if among == 1 or source.name in str(error).partition(":")[0]:
            raise
        raise type(error)(f"{source.name}: {error}") from None


def _names(references: Sequence[str]) -> list[str | None]:
    """Files of one name are told apart by their suffixes or their folders. None keeps the name."""
    paths = [Path(reference) for reference in dict.fromkeys(references)]
    spellings = {path: (path.stem, path.name, f"{path.parent.name}-{path.stem}") for path in paths}
    counts = Counter(each for options in spellings.values() for each in set(options))
    names = {
        path: next((each for each in options if counts[each] == 1), f"{path.stem}-{place + 1}")
        for place, (path, options) in enumerate(spellings.items())
    }
    return [None if names[p] == p.stem else names[p] for p in map(Path, references)]


def with_samples(source: ModelSource, experiment: Experiment, first: Scorer | None) -> StudiedModel:
    check_of = partial(Check, seed=experiment.search.seed)
    if inputs := experiment.inputs:
        interface = codegen.plan(source.graph, codegen.Config(input=experiment.input))
        dataset = load_samples(inputs.data, interface, inputs.images)
        check_of = partial(check_of, samples=dataset.samples, names=dataset.names)
        source = replace(source, remarks=(*source.remarks, *dataset.notes))
    given = experiment.evaluation
    scorer = Scorer(source, given, experiment.input, first) if given else None
    return StudiedModel(source, cache(check_of), scorer)
