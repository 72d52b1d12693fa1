"""The algorithms of examples/block, in Triton. Each workload gives its ways to run, and the fastest is timed."""

from functools import partial

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from ways import normal


def checked(runs, actual, expected):
    """Keeps the ways that fit the card, and requires each of them to be right."""
    kept = []
    for run in runs:
        actual.zero_()
        try:
            run()
        except triton.OutOfResources:
            continue
        assert (actual.float() - expected).norm() < 3e-3 * expected.norm()
        kept.append(run)
    return kept


BLOCKS = [(1024, 4), (2048, 8), (4096, 8), (512, 4)]
WARPS = [2, 4, 8, 16]


@triton.jit
def add_kernel(x, y, out, N, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < N) + tl.load(y + at, at < N), at < N)


def vector_add(N):
    x, y, out = (normal(N, dtype=torch.float32) for _ in range(3))
    return checked(
        [partial(add_kernel[(N // block,)], x, y, out, N, block, num_warps=w) for block, w in BLOCKS], out, x + y
    )


@triton.jit
def dropout_kernel(x, out, N, p, seed, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    kept = tl.load(x + at, at < N) * (1 / (1 - p))
    tl.store(out + at, tl.where(tl.rand(seed, at) >= p, kept, 0.0), at < N)


def dropout(N):
    x, out = (normal(N, dtype=torch.float32) for _ in range(2))
    runs = [partial(dropout_kernel[(N // block,)], x, out, N, 0.25, 7, block, num_warps=w) for block, w in BLOCKS]
    runs[0]()
    assert abs((out == 0).float().mean() - 0.25) < 0.01
    return checked(runs, out, torch.where(out == 0, 0, x / 0.75))


@triton.jit
def softmax_kernel(x, out, N: tl.constexpr):
    at = tl.program_id(0) * N + tl.arange(0, N)
    values = tl.load(x + at).to(tl.float32)
    weights = tl.exp(values - tl.max(values))
    tl.store(out + at, weights * (1 / tl.sum(weights)))


def softmax(M, N):
    x, out = normal(M, N), normal(M, N)
    return checked([partial(softmax_kernel[(M,)], x, out, N, num_warps=w) for w in WARPS], out, x.float().softmax(-1))


@triton.jit
def centre(values, N: tl.constexpr):
    centred = values - tl.sum(values) / N
    return centred, tl.rsqrt(tl.sum(centred * centred) / N + 1e-5)


@triton.jit
def norm_kernel(x, weight, bias, y, N: tl.constexpr):
    n = tl.arange(0, N)
    centred, scale = centre(tl.load(x + tl.program_id(0) * N + n).to(tl.float32), N)
    tl.store(y + tl.program_id(0) * N + n, centred * scale * tl.load(weight + n) + tl.load(bias + n))


def layer_norm(M, N):
    x, weight, bias, y = normal(M, N), normal(N), normal(N), normal(M, N)
    expected = torch.nn.functional.layer_norm(x.float(), (N,), weight.float(), bias.float())
    return checked([partial(norm_kernel[(M,)], x, weight, bias, y, N, num_warps=w) for w in WARPS], y, expected)


@triton.jit
def norm_backward_kernel(x, dy, weight, dx, sums, N: tl.constexpr, ROWS: tl.constexpr, STAGES: tl.constexpr):
    n = tl.arange(0, N)
    weights = tl.load(weight + n).to(tl.float32)
    weight_sum, bias_sum = tl.zeros((N,), tl.float32), tl.zeros((N,), tl.float32)
    for step in tl.range(ROWS, num_stages=STAGES):
        at = (tl.program_id(0) * ROWS + step) * N + n
        gradient = tl.load(dy + at).to(tl.float32)
        centred, scale = centre(tl.load(x + at).to(tl.float32), N)
        unit, weighted = centred * scale, gradient * weights
        tl.store(dx + at, (weighted - (unit * tl.sum(unit * weighted) + tl.sum(weighted)) / N) * scale)
        weight_sum += gradient * unit
        bias_sum += gradient
    tl.atomic_add(sums + n, weight_sum, sem="relaxed")
    tl.atomic_add(sums + N + n, bias_sum, sem="relaxed")


def layer_norm_backward(M, N):
    x, dy, weight, dx, sums = normal(M, N), normal(M, N), normal(N), normal(M, N), torch.empty(2, N, device="cuda")
    leaf = x.float().requires_grad_()
    torch.nn.functional.layer_norm(leaf, (N,), weight.float()).backward(dy.float())

    def run(rows, warps, stages):
        sums.zero_()
        norm_backward_kernel[(M // rows,)](x, dy, weight, dx, sums, N, rows, stages, num_warps=warps)

    ways = [(rows, warps, stages) for rows in (32, 128) for warps in (4, 8) for stages in (1, 3)]
    return checked([partial(run, *way) for way in ways], dx, leaf.grad)


@triton.jit
def matmul_kernel(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BLOCKS: tl.constexpr):
    tiles_m, tiles_n = tl.cdiv(M, BM), tl.cdiv(N, BN)
    for tile in tl.range(tl.program_id(0), tiles_m * tiles_n, BLOCKS, flatten=True):
        first, place = tile // (8 * tiles_n) * 8, tile % (8 * tiles_n)
        rows = tl.minimum(tiles_m - first, 8)
        m, n = (first + place % rows) * BM, place // rows * BN
        total = tl.zeros((BM, BN), tl.float32)
        for k in range(0, K, 64):
            total = tl.dot(a.load([m, k]), b.load([n, k]).T, total)
        c.store([m, n], total.to(tl.float16))


TILES = [(128, 256, 8, 3), (128, 256, 8, 4), (128, 128, 4, 4)]


def matmul(size, persistent):
    a, b, c = (normal(size, size) for _ in range(3))

    def way(bm, bn, warps, stages):
        blocks = torch.cuda.get_device_properties(0).multi_processor_count if persistent else size * size // (bm * bn)
        operands = map(TensorDescriptor.from_tensor, (a, b, c), ([bm, 64], [bn, 64], [bm, bn]))
        return partial(
            matmul_kernel[(blocks,)], *operands, size, size, size, bm, bn, blocks, num_warps=warps, num_stages=stages
        )

    return checked([way(*tile) for tile in TILES], c, (a @ b.T).float())


@triton.jit
def grouped_kernel(a, b, ends, c, M, N, K, G, BM: tl.constexpr, BN: tl.constexpr):
    tile, n = tl.program_id(0), tl.program_id(1) * BN
    group, first, end, start, before = 0, 0, 0, 0, 0
    for g in range(G):
        limit = tl.load(ends + g)
        if tile >= before:
            group, first, end = g, start + (tile - before) * BM, limit
        before += tl.cdiv(limit - start, BM)
        start = limit
    if first < end:
        total = tl.zeros((BM, BN), tl.float32)
        for k in range(0, K, 64):
            total = tl.dot(a.load([first, k]), b.load([group * N + n, k]).T, total)
        rows, columns = first + tl.arange(0, BM)[:, None], n + tl.arange(0, BN)[None, :]
        tl.store(c + rows * N + columns, total, (rows < end) & (columns < N))


def grouped_matmul(groups, rows, size):
    M = groups * rows
    a, b, c = normal(M, size), normal(groups * size, size), normal(M, size)
    ends = torch.arange(1, groups + 1, device="cuda", dtype=torch.int32) * rows

    def way(bm, bn, warps, stages):
        operands = map(TensorDescriptor.from_tensor, (a, b), ([bm, 64], [bn, 64]))
        launch = grouped_kernel[(M // bm + groups, size // bn)]
        return partial(launch, *operands, ends, c, M, size, size, groups, bm, bn, num_warps=warps, num_stages=stages)

    expected = a.view(groups, rows, size) @ b.view(groups, size, size).mT
    return checked([way(*tile) for tile in TILES], c, expected.view(M, size).float())


@triton.jit
def attention_kernel(q, k, v, out, L, scale, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    head = tl.program_id(1) * L
    query = q.load([head + tl.program_id(0) * BM, 0])
    peak, total = tl.full((BM,), -float("inf"), tl.float32), tl.zeros((BM,), tl.float32)
    weighted = tl.zeros((BM, D), tl.float32)
    for start in range(0, L, BN):
        scores = tl.dot(query, k.load([head + start, 0]).T)
        higher = tl.maximum(peak, tl.max(scores, 1) * scale)
        weights, decay = tl.exp2(scores * scale - higher[:, None]), tl.exp2(peak - higher)
        total = total * decay + tl.sum(weights, 1)
        weighted = tl.dot(weights.to(tl.float16), v.load([head + start, 0]), weighted * decay[:, None])
        peak = higher
    out.store([head + tl.program_id(0) * BM, 0], (weighted / total[:, None]).to(tl.float16))


def attention(heads, length, size):
    q, k, v, out = (normal(heads * length, size) for _ in range(4))

    def way(bm, bn, warps, stages):
        operands = map(TensorDescriptor.from_tensor, (q, k, v, out), ([bm, size], [bn, size], [bn, size], [bm, size]))
        launch = attention_kernel[(length // bm, heads)]
        return partial(
            launch, *operands, length, 1.44269504 / size**0.5, size, bm, bn, num_warps=warps, num_stages=stages
        )

    expected = torch.nn.functional.scaled_dot_product_attention(*(t.view(1, heads, length, size) for t in (q, k, v)))
    ways = [(128, 128, 8, 2), (128, 128, 8, 3), (128, 64, 8, 3), (128, 64, 4, 2), (64, 64, 4, 3)]
    return checked([way(*each) for each in ways], out, expected.view(-1, size).float())


WORKLOADS = {
    f"block {workload.__name__}": workload
    for workload in (vector_add, dropout, softmax, layer_norm, layer_norm_backward, matmul, grouped_matmul, attention)
}
