"""How a shuffle is laid out on a cluster. Nothing here needs Ray, or touches data."""

import math
from dataclasses import dataclass, replace

from sortcore.errors import SortError
from sortcore.rows import Size
from sortcore.shuffle.plan import Plan, make_plan, plan_ranges
from sortcore.sizes import format_size

MIN_NODE_MEMORY = 256_000_000
MAPS_AHEAD = 2  # For each node: one running, and one queued.
_MIN_OBJECT_STORE = 80 << 20  # Ray refuses less than 75 MiB.
_OBJECT_BYTES = 4 << 20  # A shuffle slows down when its objects are much smaller.
_MIN_MAP_BYTES = 64 << 20


def object_store_bytes(memory: int) -> int:
    """The part of a node's memory limit that goes to the object store."""
    if memory < MIN_NODE_MEMORY:
        raise SortError(
            f"A memory limit of {format_size(memory)} is too small for Ray. "
            f"Give --memory {MIN_NODE_MEMORY // 10**6}MB or more."
        )
    return max(_MIN_OBJECT_STORE, memory // 8)


@dataclass(frozen=True)
class ClusterPlan:
    """Each map cuts its input into one object for each share. A node holds and sorts one share."""

    n_shares: int
    n_maps: int
    map_bytes: int
    split_bytes: int  # A map reads and cuts this much at a time.
    worker_memory: int  # A node's limit, less what is on its way through the object store.
    share: Plan  # How a node sorts its share.

    @property
    def object_bytes(self) -> int:
        return self.map_bytes // self.n_shares


def plan_cluster(
    size: Size,
    n_shares: int,
    memory: int,
    threads: int,
    *,
    store_bytes: int | None = None,
    widest_bytes: int = 0,
    source_share: float = 0,
) -> ClusterPlan:
    """`memory`, `threads` and `store_bytes` are those of the smallest node."""
    store_budget = min(store_bytes or memory, object_store_bytes(memory))
    # Objects wait for the slowest map, and have a copy on two nodes while they travel.
    map_bytes = min(max(_MIN_MAP_BYTES, n_shares * _OBJECT_BYTES), store_budget // 6)
    worker_memory = memory - store_budget - 3 * map_bytes
    share_size = Size(-(-size.n_rows // n_shares), -(-size.n_bytes // n_shares))
    share_memory = int(worker_memory * (1 - source_share))
    plan = make_plan(None, share_memory, threads, widest_bytes=widest_bytes)
    reason = f"rows are exchanged through Ray, and {n_shares:,} of its nodes each sort a share"
    plan = plan_ranges(replace(plan, kind="two-pass", reason=reason), share_size)
    # With many shares, larger splits keep the pieces from being tiny.
    split_bytes = max(plan.block_bytes, n_shares << 18)
    split_bytes = max(widest_bytes, min(split_bytes, map_bytes // (threads + 2)))
    n_maps = math.ceil(size.cost / map_bytes)
    return ClusterPlan(n_shares, n_maps, map_bytes, split_bytes, worker_memory, plan)
