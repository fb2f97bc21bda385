"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

RunPath = Annotated[Path, typer.Argument(metavar="RUN", help="A folder that `dse run` wrote.")]
Model = Annotated[
    str, typer.Argument(metavar="MODEL", help="An int8 .tflite, zoo:NAME, or a model to convert.")
]
Out = Annotated[
    Path, typer.Option("-o", "--out", metavar="DIR", help="The folder to write the library into.")
]
Updates = Annotated[
    list[str] | None,
    typer.Option("-u", "--update", metavar="KEY=VALUE", help="Set a dotted key to a YAML value."),
]
MaxSram = Annotated[str | None, typer.Option(metavar="SIZE", help="Such as 48k or 28000.")]
MaxFlash = Annotated[str | None, typer.Option(metavar="SIZE", help="Such as 512k or 1M.")]
MaxLatency = Annotated[str | None, typer.Option(metavar="TIME", help="Such as 90ms.")]
RequireMeasured = Annotated[
    bool, typer.Option("--require-measured", help="Refuse latency that no real board measured.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Force = Annotated[
    bool, typer.Option("--force", help="Replace files that dse did not write, or that you changed.")
]
Calibration = Annotated[
    list[Path] | None,
    typer.Option(metavar="DATA", help="Samples to quantise an ONNX, PyTorch or float model with."),
]
Resize = Annotated[
    str | None, typer.Option(metavar="crop|stretch", help="Fit images of another size.")
]
Mean = Annotated[
    str | None, typer.Option(metavar="R,G,B", help="Images become (pixel - mean) / std.")
]
Std = Annotated[
    str | None, typer.Option(metavar="R,G,B", help="One number, or one for each channel.")
]
Pixels = Annotated[
    str | None, typer.Option(metavar="0-1|0-255", help="The range of a pixel before that.")
]
