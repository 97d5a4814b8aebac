"""JAX with one compiled training step, channels last. It knows only the layers of the first six workloads.

It keeps no running statistics and skips Adam's bias correction, both in JAX's favour.
Needs the packages jax and safetensors.
"""

import json
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from safetensors import safe_open

from . import CLASSES, MOMENTUM, RATE, Job, Runner

Arrays = dict[str, jax.Array]


def forward(layer: dict[str, Any], path: str, weights: Arrays, x: jax.Array) -> jax.Array:
    weight, bias = weights.get(path + "weight", 1), weights.get(path + "bias", 0)
    match layer["type"]:
        case "Sequential":
            for index, child in enumerate(layer["layers"]):
                x = forward(child, f"{path}{index}.", weights, x)
            return x
        case "Residual":
            shortcut = forward(layer.get("shortcut", {"type": "Identity"}), path + "shortcut.", weights, x)
            return forward(layer["body"], path + "body.", weights, x) + shortcut
        case "Identity":
            return x
        case "Linear":
            return x @ weight + bias
        case "Conv2d":
            strides, padding = [layer.get("stride", 1)] * 2, [(layer.get("padding", 0),) * 2] * 2
            axes = ("NHWC", "HWIO", "NHWC")
            return jax.lax.conv_general_dilated(x, weight, strides, padding, dimension_numbers=axes) + bias
        case "BatchNorm1d" | "BatchNorm2d":
            return jax.nn.standardize(x, tuple(range(x.ndim - 1))) * weight + bias
        case "GroupNorm":
            groups = x.reshape(len(x), -1, layer["num_groups"], x.shape[-1] // layer["num_groups"])
            return jax.nn.standardize(groups, (1, 3)).reshape(x.shape) * weight + bias
        case "MaxPool2d" if layer["kernel_size"] == 2:
            batch, height, width, channels = x.shape
            return x.reshape(batch, height // 2, 2, width // 2, 2, channels).max((2, 4))
        case "AdaptiveAvgPool2d":
            return x.mean((1, 2), keepdims=True)
        case "Flatten":
            return jnp.moveaxis(x, -1, 1).reshape(len(x), -1)
        case "ReLU":
            return jax.nn.relu(x)
        case "Sigmoid":
            return jax.nn.sigmoid(x)
    raise NotImplementedError(layer)


def runners(job: Job) -> list[Runner]:
    with safe_open(job.model, "numpy") as file:
        model, names = json.loads(file.metadata()["baton.model"]), file.keys()
        stored = {name: file.get_tensor(name) for name in names if name.endswith(("weight", "bias"))}
    start = {name: jnp.array(w.transpose(2, 3, 1, 0) if w.ndim == 4 else w.T) for name, w in stored.items()}
    batch = jnp.moveaxis(jax.random.normal(jax.random.key(0), job.shape), 1, -1)
    each = jax.tree.map

    def loss(weights: Arrays, x: jax.Array) -> jax.Array:
        examples = jnp.arange(len(x))
        return -jax.nn.log_softmax(forward(model, "", weights, x))[examples, examples % CLASSES].mean()

    @partial(jax.jit, donate_argnums=(0, 1, 2))
    def update(weights: Arrays, first: Arrays, second: Arrays, x: jax.Array) -> tuple[Arrays, Arrays, Arrays]:
        grads = jax.grad(loss)(weights, x)
        if job.optimizer == "sgd":
            first = each(lambda m, g: MOMENTUM * m + g, first, grads)
            return each(lambda w, m: w - RATE * m, weights, first), first, second
        first = each(lambda m, g: 0.9 * m + 0.1 * g, first, grads)
        second = each(lambda v, g: 0.999 * v + 0.001 * g * g, second, grads)
        return each(lambda w, m, v: w - RATE * m / (jnp.sqrt(v) + 1e-8), weights, first, second), first, second

    state = start, each(jnp.zeros_like, start), each(jnp.zeros_like, start)

    def run(count: int) -> None:
        nonlocal state
        for _ in range(count):
            state = update(*state, batch)
        jax.block_until_ready(state)

    return [run]
