"""Which architectures have which instructions. Features do not grow with the version."""

import csv
from pathlib import Path


def _read_table() -> dict[str, dict[int, str]]:
    """Cells are `yes`, `no`, or `a` and `f` for architecture- and family-specific targets."""
    with Path(__file__).with_name("features.csv").open(newline="") as file:
        return {
            row.pop("feature"): {int(column.removeprefix("sm_")): cell for column, cell in row.items()}
            for row in csv.DictReader(file)
        }


_TABLE = _read_table()
FEATURES = tuple(_TABLE)
TABULATED = tuple(_TABLE[FEATURES[0]])


def has(sm: int, feature: str) -> bool:
    row = _TABLE[feature]
    if sm in row:
        return row[sm] != "no"
    # An unknown architecture has only what an older one had and the newest still has in plain form.
    older = [known for known in row if known < sm]
    return bool(older) and row[max(older)] == row[max(row)] == "yes"
