"""What trials change, one module each.

The supervisor imports these too, so each imports the rest of the worker only as it is applied.
"""

from . import drop_kernel, dry_run, fill_memory, lift, run_after, spoil_output, unchanged, use_configs

# A job can name only these.
__all__ = ["drop_kernel", "dry_run", "fill_memory", "lift", "run_after", "spoil_output", "unchanged", "use_configs"]
