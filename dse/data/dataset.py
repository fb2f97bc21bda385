"""Samples, and what is known of their classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dse.data.arrays import Array
from dse.data.reading import Reading, Sample

_NAMES_SHOWN = 8


@dataclass(frozen=True)
class Dataset:
    """Samples ready for a model."""

    samples: list[list[Array]]
    """Each sample has one array for each input of the model."""
    names: list[str]
    labels: Array | None = None
    """A class number for each sample, if all have one. Take them from `labels_for`."""
    notes: tuple[str, ...] = ()
    """What was left out or assumed in reading, for the user to hear."""
    classes: tuple[str, ...] = ()
    """The sorted list of names, if the labels are only places in it."""
    empty_classes: frozenset[str] = frozenset()
    targets: Array | None = None
    """A row of real values for each sample, where the labels are those of a regression."""

    @classmethod
    def of(cls, found: Sequence[Sample], reading: Reading) -> Self:
        samples, names = [sample.arrays for sample in found], [sample.name for sample in found]
        labelled = [sample.label for sample in found]
        given = [label for label in labelled if not isinstance(label, tuple)]
        if len(given) < len(found):
            rows = [label if isinstance(label, tuple) else (label,) for label in labelled]
            alike = all(len(r) == len(rows[0]) and isinstance(r[0], int | float) for r in rows)
            return cls(
                samples, names, notes=reading.notes, targets=np.array(rows) if alike else None
            )
        named = reading.class_names | reading.column_classes
        if (
            reading.class_names.isdisjoint({*given, *reading.column_classes})
            and reading.column_classes
        ):
            named = reading.column_classes  # the folders are something else, such as people
        filled = named - reading.empty_classes
        by_number = all(map(str.isdecimal, filled)) or all(isinstance(each, int) for each in given)
        classes = () if by_number else tuple(sorted(named))
        places = {name: place for place, name in enumerate(classes)}
        labels = None
        if None not in given and not classes:
            labels = np.array([int(label or 0) for label in given])
        elif len(classes) > 1 and all(label in places for label in given):
            labels = np.array([places[str(label)] for label in given])
        return cls(samples, names, labels, reading.notes, classes, frozenset(reading.empty_classes))

    def part(self, places: Array) -> Self:
        return replace(
            self,
            samples=[self.samples[place] for place in places],
            names=[self.names[place] for place in places],
            labels=None if self.labels is None else self.labels[places],
            targets=None if self.targets is None else self.targets[places],
        )

    def labels_for(self, class_count: int | None) -> tuple[Array | None, str | None]:
        """The labels for a model with so many classes, or else why there are none.

        A class too few or too many in the data would shift the label of every later one.
        """
        if self.labels is None or not self.classes or class_count in (None, len(self.classes)):
            return self.labels, None
        filled = [n for n, name in enumerate(self.classes) if name not in self.empty_classes]
        if len(filled) == class_count:
            return np.searchsorted(filled, self.labels), None
        shown = ", ".join(self.classes[:_NAMES_SHOWN]) + ", ..." * (
            len(self.classes) > _NAMES_SHOWN
        )
        return None, (
            f"The labels are not used: the data names {len(self.classes)} classes ({shown}), and "
            f"the model has {class_count}. Number the classes from 0 as the model does, or give "
            "each of its classes a folder, even an empty one."
        )
