"""The recurrent layers of cuDNN, MIOpen and oneDNN, through torch's plain ones."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

LAYER_BY_MODE = (torch.rnn_relu, torch.rnn_tanh, torch.lstm, torch.gru)
GATES_BY_MODE = (1, 1, 4, 3)


def gradients(forward: Callable[[], list[Any]], inputs: list[Any], arguments: dict[str, Any]) -> list[Any]:
    present_inputs = [tensor.requires_grad_() for tensor in inputs if tensor is not None]
    with torch.enable_grad():
        total = torch.zeros(())
        for output, name in zip(forward(), ("grad_output", "grad_hy", "grad_cy")):
            if arguments[name] is not None:
                total = total + (output * arguments[name]).sum()
        torch.autograd.backward(total, inputs=present_inputs)
    return [getattr(tensor, "grad", None) for tensor in inputs]


def in_its_shape(weight: Any, place: int, mode: int, arguments: dict[str, Any]) -> Any:
    """Give a weight its shape back. Autocast hands each over as one column."""
    place_in_layer = place % arguments["weight_stride0"]
    if place_in_layer < 2:
        return weight.reshape(GATES_BY_MODE[mode] * arguments["hidden_size"], -1)
    if arguments.get("proj_size") and place_in_layer == arguments["weight_stride0"] - 1:
        return weight.reshape(arguments["proj_size"], -1)
    return weight.flatten()


def stack_of_layers(input: Any, weight: list[Any], hx: Any, cx: Any, mode: int, **arguments: Any) -> list[Any]:
    state = hx
    if cx is not None:
        state = [hx, cx]
    has_biases = arguments["weight_stride0"] >= 4
    weight = [in_its_shape(tensor, place, mode, arguments) for place, tensor in enumerate(weight)]
    settings = has_biases, arguments["num_layers"], 0.0, False, arguments["bidirectional"]
    if arguments["batch_sizes"]:
        return list(LAYER_BY_MODE[mode](input, torch.tensor(arguments["batch_sizes"]), state, weight, *settings))
    return list(LAYER_BY_MODE[mode](input, state, weight, *settings, arguments["batch_first"]))


def stack_of_layers_backward(**arguments: Any) -> list[Any]:
    inputs = [arguments["input"], arguments["hx"], arguments["cx"], *arguments["weight"]]
    return gradients(lambda: stack_of_layers(**arguments), inputs, arguments)


def lstm_layer(input: Any, weights: list[Any], hx: Any, cx: Any, arguments: dict[str, Any]) -> list[Any]:
    if not arguments["has_biases"]:
        weights = weights[:2]
    if arguments["reverse"]:
        input = input.flip(0)
    settings = arguments["has_biases"], 1, 0.0, False, False, False
    output, hy, cy = torch.lstm(input, [hx[None], cx[None]], weights, *settings)
    if arguments["reverse"]:
        output = output.flip(0)
    return [output, hy[0], cy[0]]


def onednn_layer(input: Any, hx_: Any, cx_: Any, **arguments: Any) -> list[Any]:
    return lstm_layer(input, [arguments[f"weight{number}"] for number in range(4)], hx_, cx_, arguments)


def onednn_layer_backward(input: Any, hx_: Any, cx_tmp: Any, **arguments: Any) -> list[Any]:
    weights = [arguments[f"weight{number}"] for number in range(1, 5)]
    inputs = [input, *weights, hx_, cx_tmp]
    return gradients(lambda: lstm_layer(input, weights, hx_, cx_tmp, arguments), inputs, arguments)


DEFINITIONS: dict[str, Any] = {
    "cudnn_rnn": stack_of_layers,
    "miopen_rnn": stack_of_layers,
    "cudnn_rnn_backward": stack_of_layers_backward,
    "miopen_rnn_backward": stack_of_layers_backward,
    "mkldnn_rnn_layer": onednn_layer,
    "mkldnn_rnn_layer_backward": onednn_layer_backward,
}
