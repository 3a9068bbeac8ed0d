"""How large a table may be. Each limit is checked before anything of that size is allocated."""

MAX_COLUMNS = 500_000
MAX_LEVELS = 2_000
MAX_PRODUCTS = 100_000


def check_limit(count: int, limit: int, what: str, advice: str) -> None:
    """Raise ValueError if there are more than `limit` of `what`."""
    if count > limit:
        raise ValueError(f"There are {count:,} {what}, and the limit is {limit:,}. {advice}")
