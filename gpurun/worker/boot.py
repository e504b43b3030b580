"""`python boot.py JOB`: loads the worker without putting anything of gpurun's on sys.path."""

import os
import sys

if __name__ == "__main__":
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit(sys.executable + " is older than Python 3.10. Choose another with --python.")
    # First of all, since our modules would shadow others. The result is that of `python -m pytest`.
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = os.getcwd()

    import importlib.util

    here = os.path.dirname(os.path.abspath(__file__))
    spec = importlib.util.spec_from_file_location("_gpurun", os.path.join(here, "__init__.py"))
    assert spec is not None
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    importlib.import_module("_gpurun.main").main(sys.argv[1])
