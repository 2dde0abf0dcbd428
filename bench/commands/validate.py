"""`graysort validate`."""

import sys
from typing import Annotated, Unpack

from typer import Argument, Option

import valsort
from sortbench.commands import options
from sortbench.commands.format_options import with_format_options
from sortbench.progress import show_progress
from sortcore.formats import FormatOptions
from sortcore.storage.inputs import find_inputs, total_size
from sortjobs.engines import open_engine


@with_format_options
def validate(
    paths: Annotated[
        list[str],
        Argument(metavar="PATH...", help="Files, directories, globs or URLs; - is standard input."),
    ],
    original: Annotated[
        list[str] | None,
        Option(
            "--input",
            metavar="IN",
            help="What was sorted; repeat it for more. The count and checksum must be the same.",
        ),
    ] = None,
    checksum: Annotated[
        str | None, Option(metavar="HEX", help="The expected checksum, as gen prints it.")
    ] = None,
    memory: options.Memory = None,
    threads: options.Threads = None,
    engine: options.EngineName = None,
    address: options.Address = None,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Print only what is wrong.")] = False,
    **layout: Unpack[FormatOptions],
) -> None:
    """Check the order of records, within files and across them. Exit with 1 if it is wrong.

    Order alone cannot show that records were lost or changed: give --input or --checksum for that.
    """
    n_bytes = None if quiet else total_size(find_inputs(paths + (original or [])))
    with (
        open_engine(engine, address, memory=memory, threads=threads) as running,
        show_progress(n_bytes, {"read": "Validating"}, quiet=quiet) as progress,
    ):
        result = valsort.validate(
            paths,
            input=original,
            checksum=checksum,
            memory=memory,
            threads=threads,
            engine=running,
            progress=progress,
            **layout,
        )
    if not quiet:
        print(f"Records: {result.records}\nChecksum: {result.checksum:x}")
        if result.is_valid:
            print(f"Duplicate keys: {result.duplicate_keys}\nSUCCESS - {_verdict(result)}")
    for problem in result.problems:
        print(f"ERROR - {problem}")
    sys.exit(0 if result.is_valid else 1)


def _verdict(result: valsort.Validation) -> str:
    if result.input:
        return "all records are in order, and their count and checksum are the input's"
    if result.expected_checksum is not None:
        return "all records are in order, and their checksum is the expected one"
    return "all records are in order" if result.records else "there are no records"
