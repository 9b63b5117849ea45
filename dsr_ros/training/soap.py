"""SOAP (Vyas et al. 2024): Adam in the eigenbasis of Shampoo's preconditioner."""

from collections.abc import Iterable
from typing import Any

import torch

_REFRESH = 50  # steps between new bases
_SAMPLING = 4  # steps between updates of the preconditioner, once it has settled
_WIDEST = 1024  # a longer side keeps its own basis
_MOMENTUM, _MEMORY = 0.95, 0.99


class Soap(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[torch.Tensor], lr: float) -> None:
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    update = _direction(parameter.grad, self.state[parameter])
                    parameter.sub_(update.view(parameter.shape), alpha=group["lr"])


def _direction(gradient: torch.Tensor, state: dict[str, torch.Tensor]) -> torch.Tensor:
    g = gradient.reshape(len(gradient), -1)
    axes = [axis for axis in (0, 1) if gradient.ndim > 1 and 1 < g.shape[axis] <= _WIDEST]
    if not state:
        state.update(step=torch.zeros(()), mean=torch.zeros_like(g), square=torch.zeros_like(g))
        for axis in axes:
            state[f"basis{axis}"] = torch.eye(g.shape[axis]).to(g)
            state[f"moment{axis}"] = torch.zeros_like(state[f"basis{axis}"])

    def rotate(matrix: torch.Tensor, back: bool = False) -> torch.Tensor:
        for axis in axes:
            basis = state[f"basis{axis}"].T if back else state[f"basis{axis}"]
            matrix = matrix @ basis if axis else basis.T @ matrix
        return matrix

    step = int(state["step"].add_(1))
    mean = state["mean"].lerp_(g, 1 - _MOMENTUM)
    square = state["square"].lerp_(rotate(g).square(), 1 - _MEMORY)
    direction = rotate(rotate(mean) / (square.sqrt() + 1e-12), back=True)

    for axis in axes:
        side, basis = g.T if axis else g, state[f"basis{axis}"]
        moment = state[f"moment{axis}"]
        if step < _REFRESH or step % _SAMPLING == 0:
            moment.addmm_(side, side.T, beta=_MEMORY, alpha=1 - _MEMORY)
        if step % _REFRESH == 0 or step in (2, 5, 10, 20):
            fresh = torch.linalg.eigh(moment.nan_to_num().double())[1].to(g)  # the loop reports NaN
            overlap = (basis.T @ fresh).square()  # carries the variances to the new basis
            square.copy_(square @ overlap if axis else overlap.T @ square)
            basis.copy_(fresh)
    return direction * ((1 - _MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step))
