"""Reading a model's first output as a class."""

import codegen
from codegen.graph import Array
from codegen.importer.boundary import real_values
from dse.data import Dataset
from dse.errors import InputError


def predicted_class(values: Array, output: codegen.Tensor) -> int:
    """The greatest score's place; an ARG_MAX's own value; or whether a lone score says yes."""
    if output.tail:  # which may scale each element differently, so the codes do not rank
        reals = real_values(output, values)
        if reals.size > 1:
            return int(reals.argmax())
        return int(reals.item() > 0.5 * (output.tail[-1].operator == "LOGISTIC"))
    if values.size > 1:
        return int(values.argmax())
    if not output.scale:
        return int(values.item())
    is_probability = output.zero_point == output.limits[0]
    return int((values.item() - output.zero_point) * output.scale > 0.5 * is_probability)


def names_a_class(output: codegen.Tensor) -> bool:
    """Whether it is one row of scores or one index, and not a map, a list of boxes or a batch."""
    return output.size == (max(output.shape, default=1) if output.scale else 1)


def labels_for(dataset: Dataset, output: codegen.Tensor) -> tuple[Array | None, str | None]:
    """The labels that an accuracy on this output can be taken against, or why there are none."""
    if dataset.labels is not None and not names_a_class(output):
        return None, "The labels are not used: the first output is not one row of scores."
    classes = max(output.size, 2) if output.scale else None
    labels, remark = dataset.labels_for(classes)
    if labels is not None and not 0 <= labels.min() <= labels.max() < (classes or 2**31):
        raise InputError(
            f"The labels run from {labels.min()} to {labels.max()}, but the output {output.name} "
            f"has classes 0 to {(classes or 2**31) - 1}. "
            "Number them from 0, or give the data without labels."
        )
    return labels, remark
