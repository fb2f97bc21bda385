"""The `dse` command. Its modules only parse, call and print, and import heavy things late."""

import gc
import sys
from collections.abc import Sequence
from importlib import import_module

import typer

from dse.cli.interrupts import losing_no_interrupt
from dse.cli.options import spread_updates
from dse.errors import InputError, NoResultError, describe_os_error

# (module, command), in the order of `dse --help`. A module with an `app` is a group.
_COMMANDS = (
    ("run", "run"),
    ("results", "leaderboard"),
    ("results", "pick"),
    ("results", "export"),
    ("results", "report"),
    ("compile", "compile"),
    ("inspect", "inspect"),
    ("verify", "verify"),
    ("evaluate", "evaluate"),
    ("sound", "listen"),
    ("sound", "features"),
    ("convert", "convert"),
    ("compress", "compress"),
    ("fit", "fit"),
    ("run", "schema"),
    ("setup", "setup"),
    ("setup", "doctor"),
    ("models", "models"),
    ("boards", "boards"),
    ("farm", "farm"),
)

INTERRUPTED = 130
# Planning makes millions of small objects. At the default of 700, collecting them takes a quarter.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"dse {version('mcu-dse')}")
        raise typer.Exit


def _root(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Print the version."
    ),
) -> None:
    """Find the fastest C for an int8 neural network that fits your STM32.

    Start with: dse run vww.yaml
    """


def build_app() -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_root)
    for module_name, command in _COMMANDS:
        module = import_module(f"dse.cli.{module_name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=command, no_args_is_help=True)
        else:
            app.command(command)(getattr(module, command))
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")  # a Windows pipe cannot encode every layer name
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    words = sys.argv[1:] if arguments is None else arguments
    try:
        with losing_no_interrupt():
            build_app()(args=spread_updates(words), prog_name="dse")
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except KeyboardInterrupt:
        return INTERRUPTED
    except MemoryError:
        print("error: out of memory. Give less data at once, or free some.", file=sys.stderr)
        return 2
    except OSError as error:
        print(f"error: {describe_os_error(error)}", file=sys.stderr)
        return 2
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except NoResultError as error:
        print(error, file=sys.stderr)
        return 1
    return 0
