"""`dse features` and `dse listen`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dse.cli import documents
from dse.cli.options import AcceptLoss, Calibration, InputShape, Json, Model, Updates
from dse.errors import InputError
from dse.tables import table
from dse_base.text import printable
from dse_base.units import format_seconds

if TYPE_CHECKING:
    from dse.data.reading import Reading

Replace = Annotated[bool, typer.Option("--force", help="Replace files that exist.")]


def features(
    front_end: Annotated[
        str,
        typer.Argument(
            metavar="FRONT_END",
            help="A preset, a manifest, an export, a YAML file or a .tflite of Signal operators.",
        ),
    ],
    sounds: Annotated[
        list[Path], typer.Argument(metavar="SOUND...", help="WAV or FLAC files, or folders.")
    ],
    out: Annotated[
        Path, typer.Option("-o", "--out", metavar="OUT", help="A .npy, an .npz or a folder.")
    ],
    force: Replace = False,
) -> None:
    """Write the features that the device computes, to train on."""
    from dse.data.reading import Reading
    from dse.sound.features import load_front_end, write_features

    count = write_features(load_front_end(front_end), sounds, out, force, reading := Reading())
    _say(reading)
    typer.echo(printable(f"Wrote the features of {count:,} recording{'s' * (count > 1)} to {out}."))


def listen(
    model: Model,
    sounds: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[SOUND...]", help="Recordings whose detections are listed."),
    ] = None,
    words: Annotated[
        list[Path] | None,
        typer.Option(metavar="SOUND", help="Recordings that each hold the word, to count misses."),
    ] = None,
    others: Annotated[
        list[Path] | None,
        typer.Option(metavar="SOUND", help="Recordings without it, to count false detections."),
    ] = None,
    picture: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Draw one SOUND's features and score.")
    ] = None,
    update: Updates = None,
    input_shape: InputShape = None,
    calibration: Calibration = None,
    accept_loss: AcceptLoss = False,
    as_json: Json = False,
) -> None:
    """Show what a wake word detects in recordings, exactly as the device would."""
    from dse.data import ImageOptions
    from dse.data.reading import Reading
    from dse.data.recordings import require_recordings
    from dse.models.heard import features_of
    from dse.models.sources import Data, load_model
    from dse.sound.listening import TAIL_SECONDS, Product
    from dse.sound.picture import draw_recording
    from dse.tflite.input_shapes import parse_shapes
    from dse.updates import input_options, parse_updates
    from dse_base.files import write_atomically

    reading, updates = Reading(), parse_updates(update or ())
    listed, spoken, unspoken = (
        require_recordings(x or (), reading) for x in (sounds, words, others)
    )
    if not (listed or spoken or unspoken):
        raise InputError(
            "Give recordings: as SOUND to list detections, or as --words and --others."
        )
    if picture and (len(listed) != 1 or picture.suffix.lower() != ".png"):
        raise InputError("--picture draws one recording: give exactly one SOUND, and a .png.")
    source = load_model(
        model,
        Data.from_options(calibration, ImageOptions()),
        input_shapes=parse_shapes(input_shape),
        options=input_options(updates),
        accept_loss=accept_loss,
    )
    product = Product(source, updates)
    heard = [product.hear(file, reading, TAIL_SECONDS) for file in listed]
    with_word = [product.hear(file, reading, TAIL_SECONDS) for file in spoken]
    without = [product.hear(file, reading) for file in unspoken]
    if picture:
        rows = features_of(product.hearing.front_end, heard[0].file, Reading())
        write_atomically(picture, draw_recording(product, heard[0], rows))
    found = {
        "detect": product.detect.model_dump(),
        "recordings": [
            {
                "file": each.file,
                "peak": float(product.means(each).max()),
                "detections": [event._asdict() for event in product.events(each)],
            }
            for each in heard
        ],
        "words": len(with_word),
        "other_seconds": product.seconds_of(without),
        "thresholds": product.sweep(with_word, without) if with_word or without else [],
    }
    _say(reading, *source.notes, *source.remarks)
    if len(product.classes) == product.output.size > 1:
        _say(Reading(), "Every class counts as a word. Name the words with input.detect.classes.")
    if as_json:
        documents.print_json(found)
    else:
        typer.echo(_describe(found, several=product.output.size > 1))


def _describe(found: dict[str, Any], several: bool) -> str:
    def when(event: dict[str, Any]) -> str:
        return f"class {event['word']} at " * several + f"{event['seconds']:.2f} s"

    detect, parts = found["detect"], []
    if recordings := found["recordings"]:
        rows = (
            (
                each["file"],
                f"{each['peak']:.3f}",
                ", ".join(map(when, each["detections"])) or "none",
            )
            for each in recordings
        )
        parts.append(table(("recording", "peak", f"detections at {detect['threshold']:g}"), rows))
    if thresholds := found["thresholds"]:
        heads = ("threshold", "misses", "of the words", "false detections", "an hour", "")
        lines = (
            (
                f"{row['threshold']:g}",
                row["misses"],
                None if row["miss_share"] is None else f"{row['miss_share']:.1%}",
                row["false_detections"],
                None if row["false_per_hour"] is None else f"{row['false_per_hour']:,.2f}",
                "set" * (row["threshold"] == detect["threshold"]),
            )
            for row in thresholds
        )
        parts.append(table(heads, lines))
        parts.append(
            f"Recordings of the word: {found['words']:,}. "
            f"Sound without it: {format_seconds(found['other_seconds'])}."
        )
    return "\n\n".join(parts)


def _say(reading: "Reading", *notes: str) -> None:
    for note in (*notes, *reading.notes):
        typer.echo(f"note: {printable(note)}", err=True)
