"""What trials change, one module each.

The supervisor imports these too, so each imports the rest of the worker only as it is applied.
"""

from . import drop_kernel, dry_run, lift, run_after, unchanged, use_configs

__all__ = ["drop_kernel", "dry_run", "lift", "run_after", "unchanged", "use_configs"]  # a job can name only these
