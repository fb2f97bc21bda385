"""The model that `dse verify` was given, converted if need be, and the user's samples for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import codegen
from codegen.graph import Array
from dse import data
from dse.convert import convert
from dse.models.sources import Data, ModelSource, file_of, hearing, load_model
from dse.stepping import load_samples
from dse.tflite.input_shapes import InputShapes

if TYPE_CHECKING:
    from dse.convert.accuracy import OutputError
    from dse.convert.conversion import Conversion


@dataclass(frozen=True)
class Subject:
    model: ModelSource
    dataset: data.Dataset
    """The data as the int8 model takes it."""
    conversion: "Conversion | None" = None
    source_samples: Sequence[list[Array]] = ()
    """The same samples in the source framework's layout. Empty means the calibration samples."""

    def with_samples(
        self,
        paths: Sequence[Path],
        plan: codegen.Plan,
        images: data.ImageOptions,
        limit: int | None,
    ) -> "Subject":
        """Sequences are read as the library takes them, and are not run on the source framework."""
        if not paths:
            return self
        if self.conversion is None or plan.state_bytes:
            return replace(self, dataset=load_samples(paths, plan, images, limit))
        reals = data.load(paths, self.conversion.specs, images, limit=limit)
        codes = [self.conversion.quantize(sample) for sample in reals.samples]
        conversion, notes = self.conversion.shown(reals, images)
        dataset = replace(reals, samples=codes, notes=(*reals.notes, *notes))
        return replace(self, dataset=dataset, conversion=conversion, source_samples=reals.samples)

    def compare_with_source(
        self, rtol: float | None, atol: float | None
    ) -> "Sequence[OutputError] | None":
        """How close a converted model is to the framework that it came from."""
        if self.conversion is None:
            return None
        samples = list(self.source_samples) or self.conversion.samples
        return self.conversion.compare(samples, rtol, atol)

    def refusal(self, errors: "Sequence[OutputError] | None") -> str | None:
        """Say why a converted model is too far from its source, if it is."""
        return self.conversion.refusal(errors) if self.conversion and errors else None


def load_subject(
    reference: str,
    calibration: Sequence[Path],
    images: data.ImageOptions,
    input_shapes: InputShapes,
    options: Mapping[str, Any],
) -> Subject:
    nothing, file = data.Dataset([], []), file_of(reference)
    if not (file and file.needs_conversion(bool(calibration))):
        model = load_model(
            reference,
            Data(data=tuple(calibration)) if calibration else None,
            input_shapes=input_shapes,
        )
        return Subject(model, nothing)
    options = {**file.options, **options}
    conversion = convert(
        file,
        list(calibration) or None,
        input_shapes=input_shapes,
        images=hearing(images, options.get("front_end")),
        state=options.get("state"),
        accept_loss=True,  # It is judged later, so that a ruined model still gets its report.
    )
    model = ModelSource(
        file.path.stem,
        conversion.tflite,
        remarks=conversion.notes,
        converted=True,
        label=reference,
        options=file.options,
    )
    return Subject(model, nothing, conversion)
