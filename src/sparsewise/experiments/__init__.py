"""The experiments of the two talks. Each module has `RUNS`, its default, and `run`, which gives a `Result`."""
