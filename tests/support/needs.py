"""Real parts that a machine may lack. Such a test is left out by name, and in CI it fails."""

import os
import shutil

import pytest


def need(available, what):
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def need_programs(*names):
    found = [shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin:/sbin") for name in names]
    need(all(found), " and ".join(names))
    return found
