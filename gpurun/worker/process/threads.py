"""Python's threads, besides the main one."""

import threading

# They run none of the tests' code, and a fork does not miss them.
_IDLE_MODULES = ("pytest_rerunfailures", "pytest_timeout", "tqdm")


def working() -> threading.Thread | None:
    """One that may do the tests' work."""

    def origin(thread: threading.Thread) -> str:
        return getattr(vars(thread).get("_target") or vars(thread).get("function") or thread, "__module__", None) or ""

    others = (thread for thread in threading.enumerate() if thread is not threading.main_thread())
    return next((thread for thread in others if not origin(thread).startswith(_IDLE_MODULES)), None)
