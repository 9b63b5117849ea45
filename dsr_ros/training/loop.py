"""Train one network. A run that is killed and resumed ends with the same weights."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from dsr_ros.errors import DsrError
from dsr_ros.models import cleaner
from dsr_ros.models.model import Name, stem
from dsr_ros.models.modules import Network
from dsr_ros.training.checkpoint import Checkpoint
from dsr_ros.training.chunks import Chunks
from dsr_ros.training.cleaning import cleaning_loss
from dsr_ros.training.losses import loss
from dsr_ros.training.process_group import ProcessGroup
from dsr_ros.training.recipe import Recipe
from dsr_ros.training.soap import Soap

Batch = list[torch.Tensor]
Samples = Callable[[int, int], Chunks]  # from the size of a chunk, and the number of a stream

CHUNK_STEPS = 200  # between checkpoints
_VALIDATE_EVERY = 5  # chunks
_VALIDATION_BATCHES = 30
_WARM_UP = 50  # steps
_HAS_BFLOAT16 = torch.cpu._is_avx512_bf16_supported()  # which makes convolutions faster


class Run:
    def __init__(
        self,
        network: Network,
        recipe: Recipe,
        name: Name,
        group: ProcessGroup,
        checkpoint: Checkpoint,
    ) -> None:
        self.recipe, self.name, self.schedule = recipe, name, recipe.schedules[name]
        self.group, self.checkpoint = group, checkpoint
        self.network = network.to(group.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        kind = Soap if recipe.optimizer == "soap" else torch.optim.Adam
        self.optimizer = kind(network.parameters(), self.schedule.rate)

    @torch.backends.cudnn.flags(enabled=True, allow_tf32=False)  # as in inference
    def train(self, training: Samples, held_out: Samples, curves: Path, workers: int) -> Batch:
        """Do the steps that are left; returns an example of the network's inputs."""
        network, group, steps = self.network, self.group, self.schedule.steps
        done = self.checkpoint.restore(network, self.optimizer) if group.leads else 0
        done = group.follow(done, network, self.optimizer)
        batches = min(_VALIDATION_BATCHES, steps)
        validation = held_out(batches * self.schedule.batch, 0)[0]
        count = math.ceil(min(CHUNK_STEPS, steps) / self.recipe.reuse) * self.schedule.batch
        chunks = training(count, 1 + group.rank)
        left = range(math.ceil(done / CHUNK_STEPS), math.ceil(steps / CHUNK_STEPS))
        loader = torch.utils.data.DataLoader(chunks, None, sampler=left, num_workers=workers)
        writer = SummaryWriter(str(curves), purge_step=done + 1) if group.leads else None
        bar = tqdm(desc=stem(self.name), total=steps, initial=done, disable=not group.leads)
        for index, chunk in zip(left, loader, strict=True):
            losses = []
            for batch in self._batches(chunk, index, min(CHUNK_STEPS, steps - done)):
                losses.append(self._step(batch, done))
                done += 1
                bar.update()
            figures = {"training": float(torch.stack(losses).mean())}
            if not math.isfinite(figures["training"]):
                raise DsrError(f"the loss is not finite by step {done}; try a lower rate")
            if writer:
                if index % _VALIDATE_EVERY == 0 or done == steps:
                    figures["validation"] = self._validate(validation)
                    bar.set_postfix(figures)
                for name, value in figures.items():
                    writer.add_scalar(f"loss/{name}", value, done)
                writer.flush()
                self.checkpoint.save(done, network, self.optimizer)
        bar.close()
        if writer:
            writer.close()
        network.focus(None)
        return validation[:-2]

    def _batches(self, chunk: Batch, index: int, count: int) -> Iterator[Batch]:
        chunk = [tensor.to(self.group.device) for tensor in chunk]
        shuffle = torch.Generator().manual_seed(index)
        passes = [
            torch.randperm(len(chunk[0]), generator=shuffle) for _ in range(self.recipe.reuse)
        ]
        for choice in torch.cat(passes).split(self.schedule.batch)[:count]:
            yield [tensor[choice] for tensor in chunk]

    def _loss(self, batch: Batch) -> torch.Tensor:
        *inputs, surface, truth = (tensor.to(self.group.device) for tensor in batch)
        inputs = [tensor.contiguous(memory_format=torch.channels_last) for tensor in inputs]
        with torch.autocast("cpu", enabled=self.network.half_precision and _HAS_BFLOAT16):
            output = self.network(*inputs).float()
        if self.name == cleaner.NAME:
            return cleaning_loss(self.network, output.contiguous(), surface, truth)
        depth = self.network.depth(output, surface)
        return loss(depth, truth, self.recipe.loss, self.recipe.domain == "log")

    def _step(self, batch: Batch, done: int) -> torch.Tensor:
        stages = self.network.stages if self.recipe.in_turn else 1
        length = math.ceil(self.schedule.steps / stages)
        stage, step = divmod(done, length)
        self.network.focus(stage if self.recipe.in_turn else None)
        schedule = min((step + 1) / min(_WARM_UP, length / 4 + 1), 1 - step / length)
        self.optimizer.param_groups[0]["lr"] = self.schedule.rate * schedule
        self.optimizer.zero_grad()
        value = self._loss(batch)
        value.backward()
        self.group.average(p.grad for p in self.network.parameters() if p.grad is not None)
        self.optimizer.step()
        return value.detach()

    @torch.no_grad()
    def _validate(self, samples: Batch) -> float:
        batches = zip(*(tensor.split(self.schedule.batch) for tensor in samples), strict=True)
        self.network.eval()
        losses = [self._loss(list(batch)) for batch in batches]
        self.network.train()
        return float(torch.stack(losses).mean())
