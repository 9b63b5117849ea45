"""The processes that train one network together under `torchrun`; a group of one otherwise."""

import os
from collections.abc import Iterable

import torch
from torch import distributed

from dsr_ros.errors import DsrError


class ProcessGroup:
    def __init__(self, device: str) -> None:
        gpu = device != "cpu" and torch.cuda.is_available()
        if device == "cuda" and not gpu:
            raise DsrError("device cuda was asked for, but PyTorch sees no GPU")
        self.size, self.rank, local = (
            int(os.environ.get(name, default))
            for name, default in (("WORLD_SIZE", 1), ("RANK", 0), ("LOCAL_RANK", 0))
        )
        self.device = torch.device("cuda", local) if gpu else torch.device("cpu")
        if gpu:
            torch.cuda.set_device(self.device)
        if self.size > 1 and not distributed.is_initialized():
            distributed.init_process_group("nccl" if gpu else "gloo")

    @property
    def leads(self) -> bool:
        """Whether this is the process that reports and writes."""
        return self.rank == 0

    def average(self, tensors: Iterable[torch.Tensor]) -> None:
        """Replace each tensor by its mean over the group."""
        if self.size > 1:
            parts = list(tensors)
            flat = torch.cat([part.flatten() for part in parts]) / self.size
            distributed.all_reduce(flat)
            for part, mean in zip(parts, flat.split([p.numel() for p in parts]), strict=True):
                part.copy_(mean.view(part.shape))

    def follow(self, done: int, network: torch.nn.Module, optimizer: torch.optim.Optimizer) -> int:
        """Take over the leader's state, which only it may have on its disk."""
        if self.size > 1:
            state: list = [done, network.state_dict(), optimizer.state_dict()]
            distributed.broadcast_object_list(state)
            done = state[0]
            network.load_state_dict(state[1])
            optimizer.load_state_dict(state[2])
        return done

    def disband(self) -> None:
        if self.size > 1:
            distributed.destroy_process_group()
