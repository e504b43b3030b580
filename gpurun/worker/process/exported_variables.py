"""The values that the suite itself puts into the environment, as from a .env file. They may be secrets too."""

_END = 8  # characters of a value, by which it is known even if it was cut short
_NOT_THE_SUITES = ("PYTEST_", "GPURUN_")

_untold: dict[str, str] = {}
_told: set[str] = set()  # by name


def note(name: str, value: str | None) -> None:
    if value and not name.startswith(_NOT_THE_SUITES):
        _untold[name] = value


def take_before(message: str) -> dict[str, str]:
    """Those that the supervisor must know before it reads this. A test may set a new value in each of its cases."""
    if not _untold:
        return {}
    due = {
        name: value
        for name, value in list(_untold.items())
        if name not in _told or (len(value) > 3 and (value[:_END] in message or value[-_END:] in message))
    }
    for name in due:
        _told.add(name)
        del _untold[name]
    return due
