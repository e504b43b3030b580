"""Which files are the user's to lose: those that were there before, and are neither temporary nor a cache."""

import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

_TEMPORARY = ("/tmp", "/var/tmp", "/dev", "/proc", "/sys", "/run")
_CACHE_FOLDER = re.compile(r"\..*cache.*|__pycache__|\.(triton|nv|cupy|hypothesis|deep_gemm|tilelang)|torch_extensions")
_VARIABLES = re.compile(r"^TMPDIR$|CACHE(_(DIR|HOME|PATH|ROOT))?$|_EXTENSIONS_DIR$")


@dataclass
class UserFiles:
    """Every path is absolute, with no link among its folders."""

    own_folders: list[str]  # the project and the home folder, even if they lie in a temporary one
    disposable_folders: list[str]
    since: float
    made: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, root: str, *temporary: str) -> "UserFiles":
        own = [os.path.realpath(path) for path in (root, os.path.expanduser("~"))]
        named = [path for name, path in os.environ.copy().items() if _VARIABLES.search(name) and "/" in path]
        disposable = map(os.path.realpath, (*_TEMPORARY, *temporary, *named))
        return cls(own, [path for path in disposable if path not in (*own, "/")], time.time())

    def is_disposable(self, path: str) -> bool:
        """The nearest folder that is known either way decides, unless there is a cache on the way to it."""
        for folder in _upwards(path):
            if folder in self.made or folder in self.disposable_folders:
                return True
            if folder in self.own_folders:
                return False
            if _CACHE_FOLDER.fullmatch(os.path.basename(folder)) and os.path.isdir(folder):
                return True
        return False

    def holds_any(self, path: str) -> bool:
        """Whether it is such a file, or a folder with one."""
        if os.path.islink(path):
            return os.lstat(path).st_ctime < self.since and not self.is_disposable(path)
        if os.path.isdir(path):
            has_own = any(own.startswith(os.path.join(path, "")) for own in self.own_folders)
            inside = (os.path.join(path, name) for name in os.listdir(path))
            return has_own or (not self.is_disposable(path) and any(map(self.holds_any, inside)))
        return os.path.isfile(path) and not self.is_disposable(path)

    def would_overwrite(self, path: str, flags: int) -> bool:
        """For an `open` that is about to happen. A file that it makes is remembered as new."""
        if not os.path.exists(path):
            self.made.update([path] if flags & os.O_CREAT else [])
            return False
        writes = flags & os.O_TRUNC or (flags & os.O_ACCMODE != os.O_RDONLY and not flags & os.O_APPEND)
        is_refused = flags & os.O_EXCL or not os.path.isfile(path)
        return bool(writes and not is_refused and os.path.getsize(path) and self.holds_any(path))


def _upwards(path: str) -> Iterator[str]:
    while path != (parent := os.path.dirname(path)):
        yield path
        path = parent
