"""The [slurm] table."""

from typing import Any

from gpurun.base import limits
from gpurun.hardware import architectures
from gpurun.matrix import values
from gpurun.matrix.suite import Cluster, Nodes
from gpurun.matrix.table import Table

KEYS = ("partition", "account", "time", "wait", "shards", "cpus", "setup", "options", "architectures")
NODE_KEYS = ("constraint", "gres", "partition")


def read_cluster(table: Table) -> Cluster:
    table.only(KEYS, "[slurm]")
    partition = table.get("partition", values.text, None)
    wanted, options = table.table("architectures"), table.table("options")
    return Cluster(
        table.place(),
        tuple(_nodes(wanted, name, partition) for name in wanted.data),
        table.get("account", values.text, None),
        table.get("time", _duration, 3600),
        table.get("wait", _duration, 6 * 3600),
        table.get("shards", values.whole(1, limits.SHARDS), 1),
        table.get("cpus", values.whole(1, 4096), None),
        table.get("setup", values.texts, ()),
        {name.lstrip("-"): options.get(name, values.word, "") for name in options.data},
    )


def _nodes(wanted: Table, name: str, partition: str | None) -> Nodes:
    with wanted.blaming(name):
        target = architectures.parse(name)
    table = wanted.table(name)
    table.only(NODE_KEYS, f"[slurm.architectures.{name}]")
    return Nodes(
        target,
        table.get("partition", values.text, partition),
        table.get("constraint", values.text, None),
        table.get("gres", values.text, None),
    )


def _duration(value: Any) -> float:
    if str(value).strip().isdigit():
        raise ValueError(f'Slurm reads {value} as minutes and gpurun as seconds. Write "{value}m" or "{value}s".')
    return values.seconds(value)
