from functools import partial

import numpy as np
import onnxruntime
import pytest
import torch

from dsr_ros import DsrError
from dsr_ros.models.baselines import MSG, MSPF, SCALES

SmallMSPF = partial(MSPF, blocks=(1, 1, 1, 1), growth=4)
both = pytest.mark.parametrize("network", [MSG, SmallMSPF], ids=["MSG", "MSPF"])


def inputs(count, height, width):
    return torch.rand(count, 1, height, width), torch.rand(count, 3, height, width)


def trained(network, scale, steps):
    """A network, and its losses while it learns to add a tenth of the green channel."""
    torch.manual_seed(0)
    model, (depth, color) = network(scale), inputs(2, 32, 32)
    optimiser, losses = torch.optim.Adam(model.parameters(), 1e-3), []
    for _ in range(steps):
        optimiser.zero_grad()
        loss = (model(depth, color) - depth - 0.1 * color[:, 1:2]).abs().mean()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return model, losses


@both
@pytest.mark.parametrize("scale", SCALES)
def test_an_untrained_network_returns_the_enlarged_depth(network, scale):
    depth, color = inputs(1, 32, 64)
    assert torch.equal(network(scale).eval()(depth, color), depth)


@both
def test_training_lowers_the_loss_and_reaches_every_layer(network):
    model, losses = trained(network, 4, 6)
    assert losses[-1] < losses[0]
    assert all(parameter.grad is not None for parameter in model.parameters())


def test_mspf_encodes_colour_with_the_widths_of_densenet_121():
    with torch.device("meta"):
        model, features, widths = MSPF(4).eval(), torch.rand(1, 3, 64, 64), []
        for stage in model.color_stages:
            features = stage(features)
            widths.append(features.shape[1])
    assert widths == [3, 64, 256, 512, 1024, 1024]


@both
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_exported_graph_takes_any_size(network, tmp_path):
    model = trained(network, 4, 2)[0].eval()
    names, path = ["depth", "color"], tmp_path / "model.onnx"
    axes = {name: {2: "height", 3: "width"} for name in names}
    torch.onnx.export(
        model, inputs(1, 32, 32), path, input_names=names, dynamic_axes=axes, dynamo=False
    )
    depth, color = inputs(1, 64, 96)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    (result,) = session.run(None, {"depth": depth.numpy(), "color": color.numpy()})
    np.testing.assert_allclose(result, model(depth, color).detach(), atol=1e-5)
    assert not np.allclose(result, depth)


@both
def test_other_scales_are_refused(network):
    with pytest.raises(DsrError, match="not 3"):
        network(3)
