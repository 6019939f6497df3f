"""Native code for CPUs. `select` and `schedule` decide, as data, and the rest generates code."""
