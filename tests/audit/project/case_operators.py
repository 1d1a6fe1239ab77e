"""A test's id says what the audit must find: `clean`, or the first suspect and a word of its cause."""

import faults
import pytest
import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel


def finds(operator, cause=""):
    return pytest.mark.parametrize("suspect", [f"{operator} {cause}".strip()])


@finds("aten.mm", "TF32")
def test_tf32_in_a_product(suspect, device):
    if device == "cpu":
        pytest.skip("a CPU has no TF32")
    torch.backends.cuda.matmul.allow_tf32 = True
    torch.randn(64, 128, device=device) @ torch.randn(128, 64, device=device)


@finds("aten.convolution", "TF32")
def test_tf32_in_a_convolution(suspect, device):
    if device == "cpu":
        pytest.skip("a CPU has no TF32")
    pictures = torch.randn(8, 64, 32, 32, device=device).contiguous(memory_format=torch.channels_last)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=True):
        F.conv2d(pictures, torch.randn(64, 64, 3, 3, device=device))


@finds("aten.mm", "TF32")
def test_planted_tf32(suspect, device):
    class Shortened(faults.TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            return function(*[(matrix.view(torch.int32) & -8192).view(torch.float32) for matrix in args])

    left, right = torch.randn(2, 64, 64, device=device)
    with Shortened():
        left @ right


@finds("aten.index_add", "accumulation")
def test_bfloat16_accumulation(suspect, device):
    ones = torch.ones(4096, 8, dtype=torch.bfloat16, device=device)
    rows = torch.zeros(4096, dtype=torch.int32, device=device)
    torch.zeros_like(ones[:2]).index_add(0, rows, ones)


@pytest.mark.parametrize("draw", [torch.rand, torch.randn], ids=["positive", "signed"])
@finds("aten.index_add_", "accumulation")
def test_bfloat16_accumulation_of_random_values(suspect, draw, device):
    values = draw(4096, 32, device=device).bfloat16()
    rows = torch.randint(8, (4096,), dtype=torch.int32, device=device)
    torch.zeros_like(values[:8]).index_add_(0, rows, values)


@finds("aten.mm", "Overflow")
def test_overflow(suspect, device):
    large = torch.full((8, 8), 200.0, dtype=torch.float16, device=device)
    (large @ large).softmax(0).sum()


@finds("aten.cumsum")
def test_planted_in_integers(suspect, device):
    with faults.InMode("cumsum", device, lambda tensor: tensor + (tensor == 10)):
        torch.arange(6, device=device).cumsum(0)


@finds("aten.argmax")
def test_planted_in_an_index(suspect, device):
    with faults.in_kernel("argmax", device, lambda tensor: (tensor + 1) % 5):
        torch.randn(3, 5, device=device).argmax(1)


@finds("aten.add")
def test_planted_in_an_out_argument(suspect, device):
    values = torch.randn(9, device=device)
    with faults.InMode("add.out", device, lambda tensor: tensor * 1.001):
        torch.add(values, values, out=torch.empty(0, device=device))


@pytest.mark.parametrize("name", ["sin", "sin_"], ids=lambda name: f"aten.{name}")
def test_planted_nan_late_in_a_long_loop(name, device):
    values = torch.ones(2**8, device=device)
    for _ in range(17_000):
        getattr(values, name)()
    with faults.in_kernel(name, device, lambda tensor: tensor * torch.nan):
        getattr(values, name)()


@finds("aten.mm")
def test_planted_in_a_large_call(suspect, device):
    with faults.InMode("mm", device, lambda tensor: tensor * 1.01):
        torch.randn(9000, 16, device=device) @ torch.randn(16, 4000, device=device)


@finds("aten.mm")
def test_planted_nan_in_one_row_of_a_large_call(suspect, device):
    row = torch.tensor([4000], device=device)
    with faults.InMode("mm", device, lambda tensor: tensor.index_fill(0, row, torch.nan)):
        torch.randn(9000, 16, device=device) @ torch.randn(16, 4000, device=device)


@pytest.mark.parametrize("name", ["tanh", "tanh_"], ids=lambda name: f"aten.{name}")
def test_planted_in_one_call_past_the_budget(name, device):
    values = torch.randn(2**11, 2**11, device=device)
    for _ in range(20):
        getattr(values, name)()
    with faults.InMode(name, device, lambda tensor: tensor * 1.01):
        getattr(values, name)()


@finds("aten.linalg_vector_norm", "Overflow")
def test_overflow_inside(suspect, device):
    torch.full((3,), 1e20, device=device).norm()


@torch.library.custom_op("cases::scaled", mutates_args=())
def scaled(values: torch.Tensor, float32_factor: float) -> torch.Tensor:
    if values.dtype == torch.float32:
        return values.sin() * float32_factor
    return values.sin()


@finds("cases.scaled")
def test_planted_in_a_custom_operator(suspect, device):
    scaled(torch.randn(40, device=device), 1.01)


def test_clean_gradients_of_the_largest_difference(device):
    points = torch.randn(9, 5, device=device, requires_grad=True)
    torch.pdist(points, p=torch.inf).sum().backward()
    torch.cdist(points, points.flip(1), p=torch.inf).sum().backward()


def test_clean_custom_operator(device):
    scaled(torch.randn(40, device=device), 1.0)


class Swish(torch.autograd.Function):
    @staticmethod
    def forward(context, factor, values):
        context.save_for_backward(values)
        context.factor = factor
        return values * values.sigmoid()

    @staticmethod
    def backward(context, gradient):
        (values,) = context.saved_tensors
        return None, context.factor * gradient * values.sigmoid() * (1 + values * (1 - values.sigmoid()))


@pytest.mark.parametrize("factor", [1.01, 2.0, -1.0, torch.nan])
@finds("Swish.backward")
def test_planted_in_a_custom_function(suspect, factor, device):
    Swish.apply(factor, torch.randn(40, device=device, requires_grad=True)).square().sum().backward()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_clean_custom_function(dtype, device):
    Swish.apply(1.0, torch.randn(40, dtype=dtype, device=device, requires_grad=True)).square().sum().backward()


DELIBERATE = {
    "reversed": (torch.clone, torch.neg),
    "damped": (torch.clone, lambda gradient: 0.9 * gradient),
    "scaled": (lambda values: 3 * values, torch.clone),
    "stopped": (torch.tanh, torch.zeros_like),
    "straight-through": (torch.round, torch.clone),
    "guided": (torch.relu, lambda gradient: (gradient - 1).relu()),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("kind", DELIBERATE)
def test_clean_gradient_that_is_meant_to_differ(kind, dtype, device):
    forward, backward = DELIBERATE[kind]

    class Deliberate(torch.autograd.Function):
        @staticmethod
        def forward(context, values):
            return forward(values)

        @staticmethod
        def backward(context, gradient):
            return backward(gradient)

    Deliberate.apply(torch.randn(40, dtype=dtype, device=device, requires_grad=True)).square().sum().backward()


def test_clean_gradients_of_a_trained_model(device):
    """Its predictions are confident, its activations reach far below zero, and a few gradients dwarf the others."""
    logits = torch.randn(64, 4000, device=device)
    logits[:, 0] += 20
    F.cross_entropy(logits.requires_grad_(), torch.zeros(64, dtype=torch.long, device=device)).backward()
    values = (torch.randn(2**16, device=device) - 4).requires_grad_()
    F.gelu(values).backward((3 * torch.randn_like(values)).exp())


def test_clean_cancellation(device):
    values = torch.randn(64, 4096, device=device)
    values -= values.mean(1, keepdim=True)
    values.mean(1), values.sum(), values @ torch.ones(4096, 1, device=device), (values + 1000).var(1)
    F.layer_norm(values + 100, [4096]), F.cross_entropy(30 * values, values.argmax(1))


def test_clean_gradients_of_a_mean_over_tokens(device):
    """Each sample adds many equal terms to the bias's gradient, and the samples cancel."""
    norm = torch.nn.LayerNorm(384, device=device)
    weights = torch.randn(4, 384, device=device)
    pooled = norm(torch.randn(4, 1024, 384, device=device)).mean(1)
    pooled.backward(weights - weights.mean(0))


def test_clean_norm_of_a_large_gradient(device):
    torch.randn(2**24, device=device).norm()


def test_clean_masks_and_ties(device):
    mask = torch.full((4, 8), torch.finfo(torch.float32).min, device=device).triu(1)
    (mask + mask).softmax(1), mask.half()
    ties = torch.randint(3, (16, 300), device=device).bfloat16()
    ties.topk(5, sorted=False), ties.sort(), ties.max(1), ties.argmin(), ties / 10 == 0.1
    torch.zeros(3, device=device).index_put_((ties[0].long(),), torch.randn(300, device=device))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("masking", ["none", "causal", "bias"])
@pytest.mark.parametrize("backend", ["MATH", "FLASH_ATTENTION", "EFFICIENT_ATTENTION", "CUDNN_ATTENTION"])
def test_clean_attention(backend, masking, dtype, device):
    query, key, value = torch.randn(3, 2, 4, 136, 64, dtype=dtype, device=device, requires_grad=True)
    bias = None
    if masking == "bias":
        bias = torch.randn(2, 1, 136, 136, dtype=dtype, device=device)
    try:
        with sdpa_kernel(getattr(SDPBackend, backend)):
            output = F.scaled_dot_product_attention(query, key, value, bias, is_causal=masking == "causal")
    except RuntimeError:
        pytest.skip("this back end does not take these inputs here")
    output.backward(torch.randn_like(output))
