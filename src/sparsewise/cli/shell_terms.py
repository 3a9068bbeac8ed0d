"""The library speaks of parameters, and the shell of options."""

import re

# Every other option has its parameter's name.
PARAMETER_OF = {
    "jobs": "n_jobs",
    "seed": "random_state",
    "steps": "n_steps",
    "weights": "sample_weight",
    "k": "K",
    "group": "groups",
}
_OPTION_FOR = {parameter: option for option, parameter in PARAMETER_OF.items()}
_COMPOUND = (
    "max_time|max_size|burn_in|n_steps|n_jobs|random_state|coef_prior|model_prior|n_alphas|alpha_ratio|"
    "penalty_factor|sample_weight|fold_groups|date_order"
)
# These are also plain words, so they count as parameters only where a message treats them as such.
_PLAIN = "alpha|sigma|size|prior|criterion|temperature|sampler|rule|tau|delta|tol|cv|g|K|level|decimal|separator|refit"
_PARAMETER = re.compile(
    r"""(?<!\w)'[^']*'|"[^"]*"|"""  # the user's own text, which is left as it is
    rf"(?<![\w/.-])(?:(?P<compound>{_COMPOUND})(?![\w/-]|\.\w)"
    rf"|(?P<plain>(?:{_PLAIN})(?==| must | applies | gives )|(?<=Give )sigma))(?P<equals>=)?"
    r"|the (?P<reader>encoding|decimal|date order|categories) option"
)


def in_shell_terms(message: str) -> str:
    """A message of the library on one line, naming options where it named parameters."""

    def option(match: re.Match[str]) -> str:
        name = match["compound"] or match["plain"] or match["reader"]
        if name is None:
            return match[0]
        return "--" + re.sub("[_ ]", "-", _OPTION_FOR.get(name, name)) + " " * bool(match["equals"])

    message = re.sub(r"n_samples=([\d,]*\d)", r"\1 rows", " ".join(message.splitlines()))
    return _PARAMETER.sub(option, message.replace(", or None;", ";").replace("n_features=", ""))
