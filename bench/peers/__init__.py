"""Other sorters, each at its best, as programs that can be timed like `graysort sort`."""
