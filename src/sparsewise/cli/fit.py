"""`sparsewise fit`."""

from types import SimpleNamespace

from sparsewise.cli.held_out import cross_validate
from sparsewise.cli.methods import make_model, name_columns
from sparsewise.cli.paths import check_outputs
from sparsewise.cli.results import model_json, save_model, top_models_text, write_report
from sparsewise.cli.shell_terms import in_shell_terms
from sparsewise.cli.study import open_data, open_study
from sparsewise.cli.terminal import show, show_json, tell
from sparsewise.estimators.base import cross_validates
from sparsewise.report.summary import Summary

REPORT_FOLDS = 5


def run(given: SimpleNamespace) -> None:
    method = given.method.value
    model = make_model(method, given)
    if given.fold_groups and not (given.report or cross_validates(model)):
        raise ValueError("--fold-groups needs folds: use it with --report, --alpha cv or --criterion cv.")
    table = open_data(given)
    check_outputs({"--save": given.save, "--report": given.report}, table.paths)
    study = open_study(table, given)
    model = study.fit(name_columns(model, given, study.recipe))
    # Files come first, so that a reader who closes the pipe early loses nothing.
    if given.save:
        save_model(model, study, given.save)
    held_out = None
    if given.report:
        held_out = cross_validate(study, {method: model}, REPORT_FOLDS, given.seed, given.jobs, given.max_time)
        write_report(model, method, study, held_out, given.report)
    if given.as_json:
        tell(*study.notes())
        scores = {"held_out": held_out.scores.to_dict("records")} if held_out else {}
        show_json({"method": method, **study.facts(), **model_json(model), **scores})
    else:
        summary = model.summary(given.top)
        facts = {name: in_shell_terms(text) for name, text in summary.facts.items()}
        summary = Summary(f"{summary.heading} for {study.recipe.target!r}", facts, summary.table, summary.notes)
        show("\n".join(study.notes()), summary, top_models_text(model), str(held_out or ""))
