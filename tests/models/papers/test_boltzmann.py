"""The machines' conditional probabilities, against enumeration of their energy functions."""

import itertools

import numpy as np
import pytest
import torch

from cytoloop_models.papers.boltzmann import GatedMachine, PoolingMachine


@pytest.fixture(autouse=True)
def without_gradients():
    with torch.no_grad():
        yield


def randomised(machine, seed):
    generator = torch.Generator().manual_seed(seed)
    for weights in machine.parameters():
        weights.normal_(generator=generator)
    return machine


def every_binary(*shape):
    return np.reshape([*itertools.product((0.0, 1.0), repeat=np.prod(shape))], (-1, *shape))


def batch(array):
    return torch.tensor(array, dtype=torch.float32)[None]


def expectation(states, energy):
    weights = np.exp([-energy(state) for state in states])
    return np.tensordot(weights / weights.sum(), states, 1)


def coupling(filters, visible, hidden):
    """The terms of the energy that hold hidden units, unit by unit and with no convolution."""
    weight, bias = filters.weight.detach().numpy(), filters.hidden_bias.detach().numpy()
    size = weight.shape[-1]
    return -sum(
        (weight[k] * visible[:, i : i + size, j : j + size]).sum() + bias[k]
        for k, i, j in np.argwhere(hidden)
    )


def gated_energy(machine, visible, switches, hidden):
    return sum(
        coupling(part, share * visible, units)
        - (share * visible).sum((1, 2)) @ part.visible_bias.detach().numpy()
        for part, share, units in zip(machine.components, switches, hidden, strict=True)
    )


def at_most_one_in_each_block(states):
    return states[(states.reshape(-1, 2, 2, 2).sum((1, 3)) <= 1).all(1)]


@pytest.mark.parametrize("seed", range(3))
def test_pooling_conditionals(seed):
    machine = randomised(PoolingMachine(filters=1, size=2), seed)
    visible = np.random.default_rng(seed).normal(size=(1, 3, 5))
    states = at_most_one_in_each_block(every_binary(1, 2, 4))

    hidden = expectation(states, lambda h: coupling(machine.filters, visible, h))
    partition = np.exp([-coupling(machine.filters, visible, h) for h in states]).sum()
    spread = ((visible - machine.filters.visible_bias.item()) ** 2).sum() / 2

    np.testing.assert_allclose(machine.hidden(batch(visible))[0], hidden, atol=1e-5)
    pooled = hidden.reshape(2, 2, 2).sum((0, 2))
    np.testing.assert_allclose(machine(batch(visible)).flatten(), pooled, atol=1e-5)
    free_energy = machine.free_energy(batch(visible)).item()
    assert free_energy == pytest.approx(spread - np.log(partition), abs=1e-4)


def test_pooling_samples_follow_their_probabilities():
    machine = randomised(PoolingMachine(filters=1, size=2), 0)
    visible = batch(np.random.default_rng(0).normal(size=(1, 3, 5)))

    samples = machine.sample_hidden(visible.expand(5000, 1, 3, 5), torch.manual_seed(0))

    assert len(at_most_one_in_each_block(samples.numpy())) == len(samples)
    np.testing.assert_allclose(samples.mean(0), machine.hidden(visible)[0], atol=0.03)


@pytest.mark.parametrize("seed", range(3))
def test_gated_conditionals(seed):
    machine = randomised(GatedMachine(channels=2, filters=2, size=2), seed)
    rng = np.random.default_rng(seed)
    all_v, all_h = every_binary(2, 2, 3), every_binary(2, 2, 1, 2)
    all_z = np.stack([every_binary(2, 3), 1 - every_binary(2, 3)], 1)
    v, z, h = rng.choice(all_v), rng.choice(all_z), rng.choice(all_h)
    hidden = [batch(units) for units in h]

    np.testing.assert_allclose(
        torch.cat(machine.hidden(batch(v), batch(z))),
        expectation(all_h, lambda h: gated_energy(machine, v, z, h)),
        atol=1e-5,
    )
    np.testing.assert_allclose(
        machine.switches(batch(v), hidden)[0],
        expectation(all_z, lambda z: gated_energy(machine, v, z, h)),
        atol=1e-5,
    )
    np.testing.assert_allclose(
        machine.visible(hidden, batch(z))[0],
        expectation(all_v, lambda v: gated_energy(machine, v, z, h)),
        atol=1e-5,
    )
    undecided = machine.hidden(batch(v), torch.full((1, 2, 1, 1), 0.5))
    np.testing.assert_allclose(
        machine.object_share(batch(v)), machine.switches(batch(v), undecided)[:, :1], atol=1e-5
    )
    partition = np.exp([-gated_energy(machine, v, z, h) for h in all_h]).sum()
    free_energy = machine.free_energy(batch(v), batch(z)).item()
    assert free_energy == pytest.approx(-np.log(partition), abs=1e-4)


def test_contrastive_divergence_teaches_a_machine_to_reconstruct_its_data():
    generator = torch.manual_seed(0)
    machine = PoolingMachine(filters=4, size=3)
    stripes = 3 * torch.sin(1.5 * torch.arange(10) + 7 * torch.rand(20, 1, 1, 1))
    stripes = stripes.expand(20, 1, 10, 10)

    def error():
        return (machine.filters.down(machine.hidden(stripes)) - stripes).square().mean()

    before = error()
    for _ in range(100):
        with torch.enable_grad():
            machine.contrast(stripes, generator).backward()
        for weights in machine.parameters():
            weights -= 0.002 * weights.grad
        machine.zero_grad()

    assert error() < before / 3
