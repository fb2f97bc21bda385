"""What a conversion tells its user, beside the figures."""

from collections.abc import Sequence

from dse.convert import states
from dse.convert.float_ports import FloatPorts
from dse.convert.network import Tensor
from dse.convert.source import Source

FEW_SAMPLES = 16


def ask_for_calibration(model: str, missing: list[str], is_qdq: bool) -> str:
    cause = f"{model} is a float model, so its int8 scales must come from typical inputs."
    if is_qdq:
        more = f" and {len(missing) - 10} more" if len(missing) > 10 else ""
        cause = f"{model} has no scale for {', '.join(missing[:10])}{more}."
    return (
        f"{cause} Give --calibration DATA (in an experiment file, calibration: DATA): "
        "a .npy, an .npz or a folder of images, about 100 samples."
    )


def describe(
    source: Source, calibrated: int, missing: int, stated: Sequence[Tensor]
) -> tuple[str, ...]:
    """`stated` are the weights of a file that had scales, and `missing` the scales it lacked."""
    layers, notes = source.network.layers, []
    if 0 < calibrated < FEW_SAMPLES:
        notes.append(
            f"Only {calibrated} calibration sample{'s' * (calibrated > 1)}: other inputs may "
            "saturate. About 100 typical ones are better."
        )
    if missing:
        notes.append(f"Only the tensors that had no scale in the file were calibrated: {missing}.")
    if count := sum(layer.kind == "TRANSPOSE" for layer in layers):
        notes.append(f"{count} TRANSPOSE left, where the model itself reorders its axes.")
    if count := sum(each.weight_scales is None for each in stated):
        notes.append(
            f"The weights of {count} of {len(stated)} layers were quantised afresh: TFLite needs "
            "them symmetric, with a scale for the tensor or for each output channel."
        )
    return (*notes, *states.describe(source))


def describe_ports(source: Source, ports: FloatPorts) -> tuple[str, ...]:
    inputs = [
        f"Input {source.inputs[slot].name} stays float32, as one int8 scale cannot hold its "
        "offsets or units. Give it real values: the model centres and scales each feature."
        for slot in ports.inputs
    ]
    outputs = [
        f"Output {source.outputs[slot].name} stays float32, as one int8 scale cannot hold its "
        "offsets or units. In C, NAME_finish_output_i gives its real values."
        for slot in ports.outputs
    ]
    return (*inputs, *outputs)
