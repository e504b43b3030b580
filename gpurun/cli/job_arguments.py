"""The command line of one Slurm job, from the request for the whole cluster."""

from dataclasses import replace

import click

from gpurun.cli import commands
from gpurun.cli.options import Request
from gpurun.slurm.jobs import SlurmJob

_FOR_THE_MERGE = ("slurm", "allow_empty", "baseline", "junit_xml", "markdown", "html", "kernel_lcov", "verbose")


def job_arguments(request: Request, job: SlurmJob) -> list[str]:
    target = job.nodes.target
    own = replace(
        request,
        require=f"{job.gpus}x{target.product.label if target.product else target.label}",
        shard=str(job.shard) if job.shard else None,
        state_dir=str(job.folder),
        json=str(job.folder / "report.json"),
        debug_log=request.debug_log and str(job.folder / "debug.log"),
        save_map=request.save_map and str(job.folder / "saved.map"),
        resume=True,
        salvageable=True,
    )
    words = []
    for option in (one for one in commands.run.params if isinstance(one, click.Option) and one.expose_value):
        if option.name in _FOR_THE_MERGE or (value := vars(own)[option.name]) == getattr(Request, str(option.name)):
            continue
        if option.is_flag:
            words.append((option.opts if value else option.secondary_opts)[0])
        else:
            words += [word for one in (value if option.multiple else [value]) for word in (option.opts[-1], str(one))]
    return ["run", *request.paths, *words, "--", *request.pytest_args]
