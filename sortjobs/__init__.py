"""MapReduce jobs, and the Ray engine."""
