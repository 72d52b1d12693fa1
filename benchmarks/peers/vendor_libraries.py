"""Workloads that PyTorch hands to cuBLAS, cuBLASLt, cuDNN and other libraries, and plain copies."""

import warnings
from contextlib import suppress
from functools import partial

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from ways import DEVICE, normal

DTYPES = {"f16": torch.float16, "bf16": torch.bfloat16}


def copy(size):
    x = normal(size)
    y = torch.empty_like(x)
    return [lambda: y.copy_(x), lambda: torch.neg(x, out=y)]


def matmul(dtype, M, N, K):
    a, b = normal(M, K, dtype=DTYPES[dtype]), normal(N, K, dtype=DTYPES[dtype])
    c = a.new_empty(M, N)
    return [lambda: torch.matmul(a, b.T, out=c)]


def scaled_matmul(M, N, K):
    a, b = (normal(rows, K, dtype=torch.float8_e4m3fn) for rows in (M, N))
    a_scale, b_scale = (torch.full((), scale, device=DEVICE) for scale in (0.7, 0.3))
    return [lambda: torch._scaled_mm(a, b.T, a_scale, b_scale, out_dtype=torch.float16)]


def linear(M, N, K):
    a, b, bias = normal(M, K), normal(N, K), normal(N)
    return [lambda: F.linear(a, b, bias)]


def convolution(count, side, C, features, taps, stride, groups):
    torch.backends.cudnn.benchmark = True
    images, filters = (
        normal(*shape).permute(0, 3, 1, 2) for shape in [(count, side, side, C), (features, taps, taps, C // groups)]
    )
    return [lambda: F.conv2d(images, filters, stride=stride, padding=taps // 2, groups=groups)]


def attend(inputs, causal):
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        return F.scaled_dot_product_attention(*inputs, is_causal=causal)


def attention(batch, heads, length, size, causal):
    inputs = [normal(batch, heads, length, size) for _ in range(3)]
    return [lambda: attend(inputs, causal)]


def any_attention(batch, heads, groups, queries, keys, size, causal):
    """A way for each of PyTorch's back ends that takes these sizes."""
    inputs = [normal(batch, heads, queries, size), *(normal(batch, groups, keys, size) for _ in range(2))]

    def run(backend):
        with sdpa_kernel(backend):
            return F.scaled_dot_product_attention(*inputs, is_causal=causal, enable_gqa=groups != heads)

    ways = []
    for backend in (SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION):
        with suppress(RuntimeError), warnings.catch_warnings(action="ignore"):
            run(backend)
            ways.append(partial(run, backend))
    return ways


def attention_backward(batch, heads, length, size, causal):
    """The forward pass runs once, here. The back end that it took also makes the gradients."""
    inputs = [normal(batch, heads, length, size).requires_grad_() for _ in range(3)]
    out, gradient = attend(inputs, causal), normal(batch, heads, length, size)
    return [lambda: torch.autograd.grad(out, inputs, gradient, retain_graph=True)]


def recorded(run):
    run()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = run()
    # The graph holds on to neither its operands nor its result.
    return lambda held=(run, result): graph.replay()


def sparse_matmul(M, N, K):
    """With cuSPARSELt's default algorithm, and with the one that its own search finds.

    PyTorch plans anew for each call, and the card would wait for that. So each way is a CUDA graph."""
    fours, b = normal(N, K // 4, 4), normal(M, K)
    packed = torch._cslt_compress(fours.scatter(2, fours.topk(2).indices, 0).view(N, K))
    found = torch._C._cusparselt.mm_search(packed, b.T, None, None, None, False)
    choices = [{}, dict(zip(("alg_id", "split_k", "split_k_mode"), found, strict=False))]
    return [recorded(partial(torch._cslt_sparse_mm, packed, b.T, **choice)) for choice in choices]


def top_k(M, V, k):
    x = normal(M, V, dtype=torch.float32)
    return [lambda: torch.topk(x, k)]


def expert_products(M, D, F, E, k):
    rows = M * k // E
    shapes = [(rows, D), (2 * F, D), (rows, F), (D, F)]
    x, first, hidden, second = (normal(E, *shape, dtype=torch.bfloat16) for shape in shapes)
    return [lambda: (torch.bmm(x, first.mT), torch.bmm(hidden, second.mT))]


def gated_delta(B, L, H, D):
    from fla.ops.gated_delta_rule import chunk_gated_delta_rule

    q, k, v = (normal(B, L, H, D, dtype=torch.bfloat16) * scale for scale in (1, D**-0.5, 1))
    g, beta = -0.05 * normal(B, L, H, dtype=torch.float32).abs(), normal(B, L, H, dtype=torch.bfloat16).sigmoid()
    return [lambda: chunk_gated_delta_rule(q, k, v, g, beta, output_final_state=True)]


WORKLOADS = {
    workload.__name__: workload
    for workload in (
        *(copy, matmul, scaled_matmul, linear, convolution, attention, any_attention, attention_backward),
        *(sparse_matmul, top_k, expert_products, gated_delta),
    )
}
