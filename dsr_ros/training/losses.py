"""Losses over the pixels whose truth is known, in the working domain's units."""

import torch
from torch import Tensor

_GRADIENT_SCALES = (1, 2, 4, 8)
_LEAST_SQUARE = 0.05  # under the root, so that a perfect crop has a finite gradient


def loss(depth: Tensor, truth: Tensor, weights: dict[str, float], logarithmic: bool) -> Tensor:
    """The weighted sum of `l1`, `farther`, `l2`, `rms` and `gradient`. Unknown truth is NaN."""
    known = truth.isfinite()
    truth = torch.where(known, truth, depth.detach())
    error = depth - truth
    terms = {
        "l1": lambda: error.abs().sum(),
        "farther": lambda: error.relu().sum(),
        "l2": lambda: error.square().sum(),
        "rms": lambda: _roots(error, known),
        "gradient": lambda: _gradients(error if logarithmic else _log_ratio(depth, truth), known),
    }
    total = torch.stack([weight * terms[name]() for name, weight in weights.items()]).sum()
    return total / known.sum().clamp(min=1)


def _roots(error: Tensor, known: Tensor) -> Tensor:
    """Each crop's RMS error, once for each of its pixels: no single crop rules a batch."""
    counts = known.sum((1, 2, 3))
    return (
        counts * (error.square().sum((1, 2, 3)) / counts.clamp(min=1) + _LEAST_SQUARE).sqrt()
    ).sum()


def _log_ratio(depth: Tensor, truth: Tensor) -> Tensor:
    return 100 * (depth.clamp(min=1) / truth.clamp(min=1)).log()


def _gradients(error: Tensor, known: Tensor) -> Tensor:
    """The log error's absolute differences between known neighbours, at several scales."""
    total = error.new_zeros(())
    for step in _GRADIENT_SCALES:
        part, mask = error[..., ::step, ::step], known[..., ::step, ::step]
        total = total + (part.diff(dim=-1).abs() * (mask[..., 1:] & mask[..., :-1])).sum()
        total = total + (part.diff(dim=-2).abs() * (mask[..., 1:, :] & mask[..., :-1, :])).sum()
    return total
