"""The commands. Each imports what it needs when it runs, so that --help stays quick."""

import atexit
import gc
import io
import os
import signal
import sys
from typing import NoReturn

import click

from gpurun.base import masking
from gpurun.base.errors import Exit, GpurunError
from gpurun.cli.commands import as_far_as_understood, gpurun


def main() -> NoReturn:
    """The one place where errors become exit codes."""
    gc.set_threshold(200_000, 50, 1000)  # nearly all that we allocate is the plan and the report, which live on
    atexit.register(gc.freeze)  # and need not be searched as Python ends
    for number in (signal.SIGINT, signal.SIGTERM):  # a shell's background jobs start with the first ignored
        signal.signal(number, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a log may be ASCII
    masking.learn(os.environ)
    try:
        sys.exit(gpurun.main(prog_name="gpurun", standalone_mode=False))
    except click.ClickException as error:
        problem, code = error.format_message(), error.exit_code
        error.show(said := io.StringIO())
        click.echo(masking.text(said.getvalue()), err=True, nl=False)
    except GpurunError as error:
        from gpurun.reports.console import inert

        problem, code = str(error), error.exit_code
        click.echo(f"Error: {inert(problem)}", err=True)
    except (click.Abort, KeyboardInterrupt):
        problem, code = "The command was interrupted.", Exit.INTERRUPTED
    if request := as_far_as_understood(sys.argv[1:]):
        from gpurun.cli.outputs import publish_refusal

        publish_refusal(request, problem, code)
    sys.exit(code)
