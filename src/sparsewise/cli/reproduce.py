"""The command that reruns an experiment of the talks."""

from enum import StrEnum
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryFile
from typing import Annotated

import typer

from sparsewise.cli.terminal import show, tell


class Experiment(StrEnum):
    rademacher = "rademacher"
    digit = "digit"
    criteria = "criteria"
    aggregation = "aggregation"
    phase = "phase"


def reproduce(
    name: Annotated[Experiment, typer.Argument(metavar="NAME", help=f"One of {', '.join(Experiment)}.")],
    runs: Annotated[int | None, typer.Option(metavar="N", min=1, help="Repetitions. Default: the full number.")] = None,
    data: Annotated[Path | None, typer.Option(metavar="PATH", help="digit: usps.npz, zip.train or its folder.")] = None,
    output: Annotated[Path, typer.Option(metavar="DIR", help="The folder for tables and figures.")] = Path("results"),
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="The same seed gives the same results.")] = 0,
    jobs: Annotated[int, typer.Option(metavar="N", help="Cores to use on this machine; -1 for all.")] = -1,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on.")] = None,
) -> None:
    """Rerun an experiment of the talks, and write its figures and its table beside the published one."""
    from sparsewise.experiments.images import load_images
    from sparsewise.experiments.trials import Trials
    from sparsewise.io.cluster import joblib_on

    experiment = import_module(f"sparsewise.experiments.{Experiment(name).value}")
    trials, inputs = Trials(runs or experiment.RUNS, seed, -1 if scheduler else jobs), []
    if name == Experiment.digit:
        inputs.append(load_images(data and data.expanduser()))
        if data is None:
            tell("Using scikit-learn's 8 × 8 digits. Give the USPS digits with --data for the published experiment.")
    elif data is not None:
        tell(f"The {name} experiment simulates its data, so --data is not used.")
    output = output.expanduser()
    output.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=output).close()  # a folder that cannot be written fails now, and not after the work
    with joblib_on(scheduler, jobs):
        result = experiment.run(trials, *inputs)
    show(result.markdown())
    tell(*(f"Wrote {path}" for path in result.write(output, name)))
