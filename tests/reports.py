"""Result records with fixed timings."""

from dataclasses import replace

from sortbench.report.record import Contents, Disk, Node, Profile, Report, Run, Series, Task

CHECKSUM = "4c4e32cca7d315"
DISK = Disk(["input", "output"], "/data", "ext4", False, False, 500e6, 250e6)


def make_node(name="a", host=None, cores=4):
    return Node(name, host or name, "Test processor", cores, 16 * 10**9, "Linux")


def make_run(seconds=10.0, records=10**7, **changes):
    run = Run(seconds, Contents(records, CHECKSUM), cached_share=0.0, cpu_seconds=seconds)
    return replace(run, **changes)


def make_series(*times, records=10**7, tasks=None, **changes):
    """By default 1 GB in 10 s, on storage that needs 2 s to read it and 4 s to write it."""
    runs = [make_run(seconds, records) for seconds in times or [10.0]]
    seconds, n_bytes = runs[0].seconds, 100 * records
    tasks = tasks or [
        Task("read", "a", 0.1 * seconds, 0.4 * seconds, n_bytes),
        Task("write", "a", 0.4 * seconds, 0.8 * seconds, n_bytes),
        Task("sync", "a", 0.8 * seconds, 0.9 * seconds, 0),
    ]
    profile = Profile(seconds, "one-pass", "it fits", 8 * 10**9, 4, tasks, [])
    series = Series("binary", Contents(records, CHECKSUM), runs, profile, [DISK])
    return replace(series, **changes)


def make_report(*series, **changes):
    series = list(series) or [make_series()]
    report = Report("2027-01-01", "graysort bench", {"graysort": "0.1.0"}, [make_node()], series)
    return replace(report, **changes)
