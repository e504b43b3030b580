"""The commands. Each imports what it needs when it runs, so that --help stays quick."""

import gc
import io
import signal
import sys
from typing import NoReturn

import click

from gpurun.base.errors import Exit, GpurunError
from gpurun.cli.commands import gpurun


def main() -> NoReturn:
    """The one place where errors become exit codes."""
    gc.set_threshold(200_000, 50, 1000)  # nearly all that we allocate is the plan and the report, which live on
    for number in (signal.SIGINT, signal.SIGTERM):  # a shell's background jobs start with the first ignored
        signal.signal(number, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a log may be ASCII
    try:
        code = gpurun.main(prog_name="gpurun", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        code = error.exit_code
    except GpurunError as error:
        from gpurun.reports.console import inert

        click.echo(f"Error: {inert(str(error))}", err=True)
        code = error.exit_code
    except (click.Abort, KeyboardInterrupt):
        code = Exit.INTERRUPTED
    sys.exit(code)
