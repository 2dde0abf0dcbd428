"""The `graysort` command: finds the subcommand, and turns errors and signals into exit codes."""

import errno
import gc
import os
import signal
import sys
from collections.abc import Callable
from importlib import import_module
from threading import Timer
from typing import Annotated, NoReturn

import typer

from sortbench.commands.usage import Command
from sortcore.errors import SortError
from sortcore.storage.urls import redact

# Each command is the function of its name in this module. Only the one that runs is imported.
COMMANDS = {
    "bench": "sortbench.commands.bench",
    "compare": "sortbench.commands.compare",
    "report": "sortbench.commands.compare",
    "gen": "sortbench.commands.gen",
    "sort": "sortbench.commands.sort",
    "merge": "sortbench.commands.sort",
    "validate": "sortbench.commands.validate",
    "teragen": "sortbench.commands.tera",
    "terasort": "sortbench.commands.tera",
    "teravalidate": "sortbench.commands.tera",
    "wordcount": "sortbench.commands.jobs",
    "secondarysort": "sortbench.commands.jobs",
    "pi": "sortbench.commands.jobs",
    "streaming": "sortbench.commands.jobs",
    "join": "sortbench.commands.join",
}

_NEXT_STEPS = {
    errno.EACCES: "Check its permissions.",
    errno.EDQUOT: "Free some of your quota, or use another disk.",
    errno.EEXIST: "Name a path that is free.",
    errno.EFBIG: "Raise the file size limit, or write several parts.",
    errno.EIO: "Check the disk.",
    errno.EISDIR: "Name a file.",
    errno.ELOOP: "Check the symbolic links in its path.",
    errno.EMFILE: "Raise the limit with `ulimit -n`.",
    errno.ENAMETOOLONG: "Give a shorter name.",
    errno.ENOENT: "Check the name and its folder.",
    errno.ENOSPC: "Free some space, or use another disk.",
    errno.ENOTDIR: "Check the folders in its path.",
    errno.EPERM: "Check its permissions.",
    errno.EROFS: "Use a folder that can be written.",
}


def main() -> NoReturn:
    run_program("graysort", _run_command)


def run_program(name: str, program: Callable[[], object]) -> NoReturn:
    """Run `program` and exit. A failure becomes one message, and a signal unwinds it first."""
    _unwind_on_signals()
    try:
        program()
    except BrokenPipeError:  # The reader has all that it wants, as with `| head`.
        os._exit(128 + signal.SIGPIPE)
    except (SortError, OSError, MemoryError) as error:
        sys.exit(f"{name}: {describe(error)}")
    finally:
        gc.freeze()  # Collecting garbage on the way out only takes time.
    sys.exit(0)


def describe(error: Exception) -> str:
    node = f"on node {error.node}: " if hasattr(error, "node") else ""
    return redact(node + _cause(error))


def _cause(error: Exception) -> str:
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return "out of memory. Give a smaller --memory."
    if isinstance(error, OSError) and error.errno and error.strerror:
        place = "" if error.filename is None else f"{error.filename}: "
        return f"{place}{error.strerror}. {_NEXT_STEPS.get(error.errno, '')}".rstrip()
    return str(error)


class _Stopped(SystemExit):
    """A signal asked the program to end."""


def _unwind_on_signals() -> None:
    is_stopping = False

    def stop(number: int, _: object) -> None:
        nonlocal is_stopping
        if not is_stopping:  # A second signal must not cut the clean-up short.
            is_stopping = True
            raise _Stopped(128 + number)

    def repeat_if_swallowed(event: "sys.UnraisableHookArgs") -> None:
        nonlocal is_stopping
        if isinstance(event.exc_value, _Stopped):  # Python drops what a finalizer raises.
            is_stopping = False
            Timer(0.01, os.kill, [os.getpid(), event.exc_value.args[0] - 128]).start()
        else:
            sys.__unraisablehook__(event)

    sys.unraisablehook = repeat_if_swallowed
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)


def _run_command() -> None:
    words = _arguments()
    gc.disable()  # Imports make no garbage, but many objects to scan.
    import_numpy_without_threads()
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_graysort)
    for name in [name for name in words[:1] if name in COMMANDS] or COMMANDS:
        command = getattr(import_module(COMMANDS[name]), name)
        summary = (command.__doc__ or "").partition("\n")[0]  # Typer would cut it short.
        settings = getattr(command, "settings", {})
        app.command(name, cls=Command, short_help=summary, **settings)(command)
    gc.freeze()
    gc.enable()
    try:
        app(words, prog_name="graysort")
    except SystemExit as stop:
        if isinstance(stop.__context__, BrokenPipeError):  # Typer would call this a failure.
            raise stop.__context__ from None
        raise


def _arguments() -> list[str]:
    match sys.argv[1:]:
        case ["help", *command]:
            return [*command, "--help"]
        case ["gensort" | "valsort" as name, *_]:
            raise SortError(f"{name} is a command of its own. Run it without `graysort`.")
    return sys.argv[1:]


def import_numpy_without_threads() -> None:
    """OpenBLAS starts a spinning thread per core on import, which slows the first 0.1 s."""
    if "OPENBLAS_NUM_THREADS" not in os.environ:
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        import_module("numpy")
        del os.environ["OPENBLAS_NUM_THREADS"]


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"graysort {version('graysort')}")
        raise typer.Exit


def _graysort(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version and exit.", callback=_print_version),
    ] = False,
) -> None:
    """Run the GraySort benchmark, and sort big files. Start with `graysort bench`.

    `graysort COMMAND --help` explains a command. `gensort` and `valsort` are installed too.
    """
