"""`sparsewise compare`."""

from types import SimpleNamespace

from sparsewise.cli.held_out import cross_validate
from sparsewise.cli.methods import make_model, name_columns
from sparsewise.cli.options import Method
from sparsewise.cli.study import name_list, open_data, open_study
from sparsewise.cli.terminal import show, show_json, tell
from sparsewise.runtime.checks import check_choice


def run(given: SimpleNamespace) -> None:
    known = [method.value for method in Method]
    names = name_list(given.methods, known) or known
    for name in names:
        check_choice("Each of --methods", name, known)
    # Here --steps is for those methods that sample, and the others run without it.
    stepless = SimpleNamespace(**vars(given) | {"steps": None})
    models = {name: make_model(name, stepless) for name in names}
    if given.steps is not None:
        samplers = [name for name in names if hasattr(models[name], "n_steps")]
        models |= {name: make_model(name, given) for name in samplers or names}
    study = open_study(open_data(given), given)
    models = {name: name_columns(model, given, study.recipe) for name, model in models.items()}
    held_out = cross_validate(study, models, given.folds, given.seed, given.jobs, given.max_time)
    if given.as_json:
        tell(*study.notes())
        show_json({**study.facts(), "folds": held_out.folds, "methods": held_out.scores.to_dict("records")})
    else:
        show("\n".join(study.notes()), str(held_out))
