"""A team is an ordered list of ranks. Shard i belongs to the team's i-th member, whatever its rank."""

import os

import pytest
import torch
import torch.distributed as dist

FAULT = os.environ.get("EXAMPLE_FAULT") == "1"


@pytest.fixture(scope="session")
def device():
    on_gpu = torch.cuda.is_available()
    if on_gpu:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl" if on_gpu else "gloo")
    yield "cuda" if on_gpu else "cpu"
    dist.destroy_process_group()


def gather_shards(whole, team, group):
    """Each member keeps its own shard, and a sum over the team puts them together in the team's order."""
    rank = dist.get_rank()
    index = rank % len(team) if FAULT else team.index(rank)
    mine = torch.zeros_like(whole)
    mine[index] = whole[index] + rank
    dist.all_reduce(mine, group=group)
    return mine


def test_gather(team, device):
    group = dist.new_group(team)  # every rank takes part in this, member or not
    whole = torch.arange(len(team) * 4.0, device=device).reshape(len(team), 4)
    if dist.get_rank() in team:
        owners = (gather_shards(whole, team, group) - whole)[:, 0]
        assert owners.tolist() == team
