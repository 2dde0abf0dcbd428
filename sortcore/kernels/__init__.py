"""The loops that sort, classify, gather and check rows. `kernels.arrow` gathers Arrow's."""

from sortcore.kernels._ranges import group
from sortcore.kernels.order import BYTES_PER_ROW, sorted_blocks, sorted_order
from sortcore.kernels.rows import OrderScan, classify, gather, scan_order

__all__ = [
    "BYTES_PER_ROW",
    "OrderScan",
    "classify",
    "gather",
    "group",
    "scan_order",
    "sorted_blocks",
    "sorted_order",
]
