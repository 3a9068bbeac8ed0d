"""What every layer needs in order to run: compilation, threads, clocks and parameter checks."""
