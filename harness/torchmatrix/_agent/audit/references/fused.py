"""The norms, convolutions and other fused operators of cuDNN, MIOpen and the GPUs, in operators that the CPU has."""

from __future__ import annotations

from typing import Any

import torch

aten = torch.ops.aten


def batch_norm(input: Any, weight: Any, bias: Any, running_mean: Any, running_var: Any, **options: Any) -> list[Any]:
    settings = options["training"], options["exponential_average_factor"], options["epsilon"]
    output, mean, inverse_deviation = aten.native_batch_norm(input, weight, bias, running_mean, running_var, *settings)
    return [output, mean, inverse_deviation, running_mean, running_var]


def cudnn_batch_norm(**arguments: Any) -> list[Any]:
    outputs = batch_norm(**arguments)
    return [*outputs[:3], None, *outputs[3:]]


def batch_norm_backward(input: Any, grad_output: Any, weight: Any, **arguments: Any) -> list[Any]:
    statistics = [arguments[name] for name in ("running_mean", "running_var", "save_mean", "save_var")]
    gradients = aten.native_batch_norm_backward(
        grad_output, input, weight, *statistics, True, arguments["epsilon"], [True, True, True]
    )
    return list(gradients)


def convolution(self: Any, weight: Any, stride: Any, padding: Any, dilation: Any, **arguments: Any) -> list[Any]:
    is_transposed = "output_padding" in arguments
    output_padding = arguments.get("output_padding", [0] * len(stride))
    settings = stride, padding, dilation, is_transposed, output_padding, arguments["groups"]
    return [aten.convolution(self, weight, arguments.get("bias"), *settings)]


def convolution_relu(z: Any = 0, alpha: Any = None, **arguments: Any) -> list[Any]:
    if alpha is not None:
        z = alpha * z
    return [(convolution(**arguments)[0] + z).relu()]


def rms_norm(input: Any, normalized_shape: Any, weight: Any, eps: float) -> list[Any]:
    dims = list(range(-len(normalized_shape), 0))
    output = input * (input.square().mean(dims, keepdim=True) + eps).rsqrt()
    if weight is not None:
        output = output * weight
    return [output]


def rms_norm_backward(grad_out: Any, input: Any, normalized_shape: Any, rstd: Any, weight: Any, **_: Any) -> list[Any]:
    dims = list(range(-len(normalized_shape), 0))
    rstd = rstd.reshape(*input.shape[: dims[0]], *[1] * len(dims))
    normalized = input * rstd
    grad_weight = (grad_out * normalized).sum_to_size(normalized_shape)
    if weight is not None:
        grad_out = grad_out * weight
    return [rstd * (grad_out - normalized * (grad_out * normalized).mean(dims, keepdim=True)), grad_weight]


def log_sigmoid_backward(grad_output: Any, self: Any, **_: Any) -> list[Any]:
    return [grad_output * (-self).sigmoid()]


def scaled_mm(self: Any, mat2: Any, scale_a: Any, scale_b: Any, bias: Any, **_: Any) -> list[Any]:
    product = (self * scale_a) @ (mat2 * scale_b)
    if bias is not None:
        product = product + bias
    return [product]


def grouped_mm(self: Any, mat2: Any, offs: Any, **_: Any) -> list[Any]:
    """Multiply group by group. Past the last offset the result is undefined, so such a call has no reference."""
    if offs is None:
        return [self @ mat2]
    ends = offs.tolist()
    sizes = [end - start for start, end in zip([0, *ends], ends)]
    if mat2.dim() == 3:
        return [torch.cat([rows @ matrix for rows, matrix in zip(self.split(sizes), mat2)])]
    if self.dim() == 3:
        return [torch.cat([matrix @ columns for matrix, columns in zip(self, mat2.split(sizes, 1))], 1)]
    return [torch.stack([left @ right for left, right in zip(self.split(sizes, 1), mat2.split(sizes))])]


def histogram(self: Any, bins: int, min: float, max: float, **_: Any) -> list[Any]:
    """Count integers too, which only the GPUs' kernels do."""
    if self.is_floating_point():
        return [torch.histc(self, bins, min, max)]
    return [torch.histc(self.double(), bins, min, max).to(self.dtype)]


DEFINITIONS: dict[str, Any] = {
    "cudnn_batch_norm": cudnn_batch_norm,
    "miopen_batch_norm": batch_norm,
    "cudnn_batch_norm_backward": batch_norm_backward,
    "miopen_batch_norm_backward": batch_norm_backward,
    "cudnn_convolution": convolution,
    "cudnn_convolution_transpose": convolution,
    "miopen_convolution": convolution,
    "miopen_convolution_transpose": convolution,
    "miopen_depthwise_convolution": convolution,
    "mkldnn_convolution": convolution,
    "cudnn_convolution_relu": convolution_relu,
    "cudnn_convolution_add_relu": convolution_relu,
    "miopen_convolution_relu": convolution_relu,
    "miopen_convolution_add_relu": convolution_relu,
    "fused_rms_norm": rms_norm,
    "fused_rms_norm_backward": rms_norm_backward,
    "log_sigmoid_backward": log_sigmoid_backward,
    "grouped_mm": grouped_mm,
    "histc": histogram,
    "scaled_mm": scaled_mm,
}
