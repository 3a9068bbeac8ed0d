"""A fit from the shell to files larger than it may hold: python benchmarks/large.py

ROWS and WIDTH set the shape. Ten million by 100 need 10 GB in the temporary folder for Parquet, and then 8 GB for CSV.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from harness import ONE_THREAD, against, header, main, row

ROWS = int(float(os.environ.get("ROWS", "1e7")))
COLUMNS = int(os.environ.get("WIDTH", "100"))
TRUTH = np.r_[np.ones(5), np.zeros(COLUMNS - 5)]
READ = """
import sys
from sparsewise.io import open_table
table = open_table(sys.argv[1])
for chunk in table.chunks(table.names):
    pass
"""
# A child's peak starts from its parent's size, so a small process in between does the measuring.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def write(path, rows, seed):
    rng = np.random.default_rng(seed)
    schema = pa.schema([(name, pa.float64()) for name in [*(f"x{j}" for j in range(COLUMNS)), "y"]])
    writer = pa.csv.CSVWriter if path.suffix == ".csv" else pa.parquet.ParquetWriter
    with writer(path, schema) as file:
        for start in range(0, rows, 250_000):
            X = rng.normal(size=(COLUMNS, min(250_000, rows - start)))
            values = np.vstack([X, TRUTH @ X + rng.normal(size=X.shape[1])])
            file.write_table(pa.table(list(values.round(4) if path.suffix == ".csv" else values), schema=schema))


def measured(*arguments):
    """The seconds, the peak resident megabytes and the output of a Python process."""
    command = [sys.executable, "-c", MEASURE, sys.executable, *map(str, arguments)]
    start = time.perf_counter()
    output = subprocess.run(command, check=True, env=ONE_THREAD, stdout=subprocess.PIPE, text=True).stdout
    printed, _, peak = output.rstrip().rpartition("\n")
    return time.perf_counter() - start, int(peak) / 1e6, printed


def fit(path):
    return measured("-m", "sparsewise", "fit", path, "--target", "y", "--json")


def files(seed):
    header(
        f"sparsewise fit on {ROWS:,} rows by {COLUMNS} columns. A fit reads the file twice. Times include start-up.",
        *("Format", "File, GB", "One read, s", "Fit, s", "Fit over two reads", "Peak MB", "Largest error of a slope"),
    )
    for form in ("parquet", "csv"):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"table.{form}")
            write(path, 2000, seed)
            fit(path)  # compiles the kernels
            write(path, ROWS, seed)
            reading = measured("-c", READ, path)[0]
            seconds, peak, printed = fit(path)
            slopes = json.loads(printed)["coefficients"]
            error = float(np.abs([slopes.get(f"x{j}", 0) - TRUTH[j] for j in range(COLUMNS)]).max())
            size = path.stat().st_size / 1e9
            row(form, size, reading, seconds, seconds / (2 * reading), against(peak, at_most=1000), error)


if __name__ == "__main__":
    main(files)
