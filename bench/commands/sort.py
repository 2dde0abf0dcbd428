"""`graysort sort` and `graysort merge`."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Unpack

from typer import Option

from sortbench.commands import options
from sortbench.commands.format_options import with_format_options
from sortbench.commands.stats import save_stats, summary_line
from sortbench.progress import show_progress
from sortcore.files import merge_files, plan_sort, sort_file
from sortcore.formats import FormatOptions
from sortcore.formats.options import DROPPED
from sortcore.shuffle.result import SortResult
from sortcore.storage.inputs import find_inputs, total_size
from sortcore.timeline import Progress
from sortjobs.engines import open_engine

_PHASE_LABELS = {"read": "Reading", "write": "Writing"}


@with_format_options
def sort(
    inputs: options.Inputs,
    output: options.Output,
    parts: options.Parts = None,
    memory: options.Memory = None,
    threads: options.Threads = None,
    scratch: options.Scratch = None,
    engine: options.EngineName = None,
    address: options.Address = None,
    explain: Annotated[
        bool, Option("--explain", help="Print the plan and its reason, and sort nothing.")
    ] = False,
    stats: options.Stats = None,
    quiet: options.Quiet = False,
    **layout: Unpack[FormatOptions],
) -> None:
    """Sort files of any size. Equal keys keep their order.

    The output appears whole and synced, or not at all. A single input may be its own output.
    """
    if explain:
        print(plan_sort(inputs, memory=memory, threads=threads, **layout).describe())
        return
    with open_engine(engine, address, memory=memory, threads=threads, scratch=scratch) as running:
        run_and_summarise(
            "Sorted",
            lambda progress: sort_file(
                inputs,
                output,
                parts=parts,
                memory=memory,
                threads=threads,
                scratch=scratch,
                engine=running,
                progress=progress,
                **layout,
            ),
            inputs,
            stats,
            quiet,
        )


@with_format_options
def merge(
    inputs: options.Inputs,
    output: options.Output,
    parts: options.Parts = None,
    memory: options.Memory = None,
    threads: options.Threads = None,
    scratch: options.Scratch = None,
    stats: options.Stats = None,
    quiet: options.Quiet = False,
    **layout: Unpack[FormatOptions],
) -> None:
    """Merge files that are each sorted. Equal keys keep the order of the inputs."""
    run_and_summarise(
        "Merged",
        lambda progress: merge_files(
            inputs,
            output,
            parts=parts,
            memory=memory,
            threads=threads,
            scratch=scratch,
            progress=progress,
            **layout,
        ),
        inputs,
        stats,
        quiet,
    )


def run_and_summarise(
    verb: str,
    run: Callable[[Progress | None], SortResult],
    inputs: list[str],
    stats: Path | None,
    quiet: bool,
) -> None:
    start = time.perf_counter()
    n_bytes = None if quiet else total_size(find_inputs(inputs))
    with show_progress(n_bytes, _PHASE_LABELS, quiet=quiet) as bars:
        result = run(bars)
    seconds = time.perf_counter() - start
    if stats:
        save_stats(result, stats)
    if not quiet:
        if DROPPED in result.counters:
            print(f"Dropped {result.counters[DROPPED]:,} rows with repeated keys.", file=sys.stderr)
        print(summary_line(verb, result, seconds, result.plan.kind), file=sys.stderr)
