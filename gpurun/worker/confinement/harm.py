"""What a case must not do while its guard is lifted: lose a file of the user's, or reach another host."""

import ipaddress
import os
import socket

from ..files.user_files import UserFiles


class Harm:
    """Each method judges something that is about to happen, and says what is wrong with it, if anything is."""

    def __init__(self, root: str, files: UserFiles) -> None:
        self._root, self._files = os.path.realpath(root), files

    def of_opening(self, path: str, flags: int) -> str | None:
        path = os.path.realpath(path)
        return f"overwrite {self._shown(path)}" if self._files.would_overwrite(path, flags) else None

    def of_deleting(self, path: str) -> str | None:
        path = _without_links_above(path)
        return f"delete {self._shown(path)}" if self._files.holds_any(path) else None

    def of_moving(self, source: str, target: str) -> str | None:
        source, target = map(_without_links_above, (source, target))
        if self._files.holds_any(source):
            return f"move {self._shown(source)}"
        if self._files.holds_any(target):
            return f"overwrite {self._shown(target)}"
        self._files.made.add(target)
        return None

    def of_connecting(self, host: str) -> str | None:
        return None if _is_this_host(host) else f"connect to {host}"

    def _shown(self, path: str) -> str:
        return path.removeprefix(os.path.join(self._root, ""))


def _without_links_above(path: str) -> str:
    folder, name = os.path.split(path.rstrip("/"))
    return os.path.normpath(os.path.join(os.path.realpath(folder), name))


def _is_this_host(host: str) -> bool:
    """Nothing is sent, and no name is looked up."""
    try:
        address = ipaddress.ip_address(host.partition("%")[0])
    except ValueError:
        return host.partition(".")[0].lower() in ("", "localhost", socket.gethostname().partition(".")[0].lower())
    address = getattr(address, "ipv4_mapped", None) or address
    try:
        with socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6) as probe:
            probe.bind((str(address), 0))  # which only this host's own addresses allow
    except OSError:
        return address.is_loopback or address.is_unspecified
    return not address.is_multicast
