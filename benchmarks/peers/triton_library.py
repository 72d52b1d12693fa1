"""Triton peers for the library's kernels that no vendor's library has. Each takes the arguments that ours does."""

from functools import cache

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from triton.tools.ragged_tma import create_ragged_descriptor, store_ragged
from triton.tools.tensor_descriptor import TensorDescriptor

from ways import DEVICE, Launch, is_close, multiprocessors, normal

described = TensorDescriptor.from_tensor


@triton.jit
def scan_kernel(
    cb,
    x,
    dt,
    dA,
    C,
    prev,
    D,
    out,
    NC: tl.constexpr,
    H: tl.constexpr,
    Q: tl.constexpr,
    P: tl.constexpr,
    N: tl.constexpr,
    BM: tl.constexpr,
    BK: tl.constexpr,
):
    m, h, chunk = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    i, p, n = m * BM + tl.arange(0, BM), tl.arange(0, P), tl.arange(0, N)
    steps = ((chunk // NC * H + h) * NC + chunk % NC) * Q
    ai = tl.load(dA + steps + i).to(tl.float32) * 1.44269504
    state = tl.load(prev + (chunk * H + h) * P * N + p[None, :] * N + n[:, None])
    acc = tl.dot(tl.load(C + (chunk * Q + i)[:, None] * N + n[None, :]), state) * tl.exp2(ai)[:, None]
    for k in range(0, (m + 1) * BM, BK):
        j = k + tl.arange(0, BK)
        w = tl.load(cb + (chunk * Q + i)[:, None] * Q + j[None, :]).to(tl.float32)
        aj = tl.load(dA + steps + j).to(tl.float32) * 1.44269504
        w *= tl.exp2(ai[:, None] - aj[None, :]) * tl.load(dt + steps + j).to(tl.float32)[None, :]
        w = tl.where(i[:, None] >= j[None, :], w, 0.0)
        acc = tl.dot(w.to(tl.float16), tl.load(x + ((chunk * Q + j)[:, None] * H + h) * P + p[None, :]), acc)
    at = ((chunk * Q + i)[:, None] * H + h) * P + p[None, :]
    tl.store(out + at, (acc + tl.load(x + at).to(tl.float32) * tl.load(D + h).to(tl.float32)).to(tl.float16))


def chunk_scan(batch, length, heads, Q, P, N):
    chunks = length // Q
    cb, x, C = normal(batch, chunks, Q, Q), normal(batch, length, heads, P), normal(batch, length, N)
    prev, D = normal(batch, chunks, heads, P, N), normal(heads)
    dt = F.softplus(normal(batch, heads, chunks, Q) - 3)
    dA, out = (-dt.float()).cumsum(-1).half(), torch.empty_like(x)
    # The kernel counts elements in 32 bits. Triton widens a count before it turns it into bytes.
    assert max(x.numel(), prev.numel(), cb.numel()) < 2**31

    def is_right_at(b, c, h):
        steps, decay = slice(c * Q, (c + 1) * Q), dA[b, h, c].double()
        weights = (cb[b, c].double() * (decay[:, None] - decay[None, :]).exp() * dt[b, h, c].double()).tril()
        carried = C[b, steps].double() @ prev[b, c, h].double().T * decay.exp()[:, None]
        inputs = x[b, steps, h].double()
        return is_close(out[b, steps, h], weights @ inputs + carried + inputs * D[h].double(), 2e-3)

    def is_right():
        return is_right_at(0, chunks // 2, heads // 3) and is_right_at(batch - 1, chunks - 1, heads - 1)

    def way(bm, bk, warps, stages):
        arguments = (cb, x, dt, dA, C, prev, D, out, chunks, heads, Q, P, N)
        settings = dict(BM=bm, BK=bk, num_warps=warps, num_stages=stages)
        return Launch(scan_kernel, (Q // bm, heads, batch * chunks), arguments, settings, out, is_right)

    space = [(64, 64, 4, 2), (64, 32, 4, 3), (64, 64, 4, 1), (128, 64, 8, 2), (128, 32, 4, 3), (128, 32, 8, 3)]
    return [way(*each) for each in space]


@triton.jit
def locate(tile, ends, tiles_n, G: tl.constexpr, BM: tl.constexpr):
    """A tile's group, first row, group's end and place along N. Neighbours share a tile of the weights."""
    group, first, end, height, place = 0, 0, 0, 1, 0
    start, earlier = 0, 0
    for g in tl.static_range(G):
        limit = tl.load(ends + g)
        tiles_m = tl.cdiv(limit - start, BM)
        reached = (tile >= earlier) & (tiles_m > 0)
        group, first, end = tl.where(reached, g, group), tl.where(reached, start, first), tl.where(reached, limit, end)
        height, place = tl.where(reached, tiles_m, height), tl.where(reached, tile - earlier, place)
        start, earlier = limit, earlier + tiles_m * tiles_n
    return group, first + place % height * BM, end, place // height


@triton.jit
def grouped_tile(
    tile, a, b, c_tiles, c, ends, N, K, G: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, TMA_STORE: tl.constexpr
):
    group, first, end, n = locate(tile, ends, tl.cdiv(N, BN), G, BM)
    total = tl.zeros((BM, BN), tl.float32)
    for k in range(tl.cdiv(K, 64)):
        total = tl.dot(a.load([first, k * 64]), b.load([group * N + n * BN, k * 64]).T, total)
    if not TMA_STORE:
        rows, columns = first + tl.arange(0, BM)[:, None], n * BN + tl.arange(0, BN)[None, :]
        tl.store(c + rows * N + columns, total.to(tl.float16), (rows < end) & (columns < N))
    else:
        store_ragged(c_tiles, first, tl.minimum(end - first, BM), [0, n * BN], total.to(tl.float16))


@triton.jit
def grouped_kernel(
    a,
    b,
    c_tiles,
    c,
    ends,
    N,
    K,
    G: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    TMA_STORE: tl.constexpr,
    PERSISTENT: tl.constexpr,
):
    tiles, start = 0, 0
    for g in tl.static_range(G):
        limit = tl.load(ends + g)
        tiles, start = tiles + tl.cdiv(limit - start, BM) * tl.cdiv(N, BN), limit
    if PERSISTENT:
        for tile in tl.range(tl.program_id(0), tiles, tl.num_programs(0), flatten=True):
            grouped_tile(tile, a, b, c_tiles, c, ends, N, K, G, BM, BN, TMA_STORE)
    elif tl.program_id(0) < tiles:
        grouped_tile(tl.program_id(0), a, b, c_tiles, c, ends, N, K, G, BM, BN, TMA_STORE)


def grouped_matmul(groups, rows, N, K):
    M = groups * rows
    a, b, c = normal(M, K), normal(groups * N, K), normal(M, N)
    ends = torch.arange(1, groups + 1, device=DEVICE, dtype=torch.int32) * rows
    expected = cache(lambda: (a.view(groups, rows, K).float() @ b.view(groups, N, K).float().mT).view(M, N))

    def way(bm, bn, warps, stages, tma_store, persistent):
        operands = (
            described(a, [bm, 64]),
            described(b, [bn, 64]),
            create_ragged_descriptor(c, [bm, bn]) if tma_store else None,
        )
        blocks = multiprocessors() if persistent else (M // bm + groups) * triton.cdiv(N, bn)
        settings = dict(BM=bm, BN=bn, TMA_STORE=tma_store, PERSISTENT=persistent, num_warps=warps, num_stages=stages)
        arguments = (*operands, c, ends, N, K, groups)
        return Launch(grouped_kernel, (blocks,), arguments, settings, c, lambda: is_close(c, expected(), 1e-3))

    space = [
        (128, 256, 8, 3, True, True),
        (256, 128, 8, 3, True, True),
        (128, 128, 4, 5, True, True),
        (128, 256, 8, 4, False, True),
        (128, 256, 8, 4, True, False),
        (128, 256, 8, 4, False, False),
        (128, 128, 4, 3, True, False),
    ]
    return [way(*each) for each in space]


@triton.jit
def block_scaled_tile(tile, a, b, c, a_scale, b_scale, M, N, steps, BM: tl.constexpr):
    """A tile is as wide as a block of b's scales, and a step as long. Tiles are taken in bands of 1024 rows."""
    tiles_m, tiles_n, band = tl.cdiv(M, BM), tl.cdiv(N, 128), 1024 // BM
    top, place = tile // (band * tiles_n) * band, tile % (band * tiles_n)
    height = tl.minimum(tiles_m - top, band)
    first, n = (top + place % height) * BM, place // height
    of_rows, of_panel = a_scale + tl.minimum(first + tl.arange(0, BM), M - 1) * steps, b_scale + n * steps
    total = tl.zeros((BM, 128), tl.float32)
    row_scales, panel_scale = tl.load(of_rows), tl.load(of_panel)
    for k in range(steps):
        # Scales are loaded a step ahead.
        scales, ahead = row_scales * panel_scale, tl.minimum(k + 1, steps - 1)
        row_scales, panel_scale = tl.load(of_rows + ahead), tl.load(of_panel + ahead)
        total += tl.dot(a.load([first, k * 128]), b.load([n * 128, k * 128]).T) * scales[:, None]
    c.store([first, n * 128], total.to(tl.float16))


@triton.jit
def block_scaled_kernel(a, b, c, a_scale, b_scale, M, N, steps, BM: tl.constexpr, PERSISTENT: tl.constexpr):
    if PERSISTENT:
        for tile in tl.range(tl.program_id(0), tl.cdiv(M, BM) * tl.cdiv(N, 128), tl.num_programs(0), flatten=True):
            block_scaled_tile(tile, a, b, c, a_scale, b_scale, M, N, steps, BM)
    else:
        block_scaled_tile(tl.program_id(0), a, b, c, a_scale, b_scale, M, N, steps, BM)


def block_scaled_matmul(M, N, K):
    a, b = (normal(rows, K, dtype=torch.float8_e4m3fn) for rows in (M, N))
    a_scale, b_scale = (normal(rows, K // 128, dtype=torch.float32) for rows in (M, N // 128))
    c = normal(M, N)

    @cache
    def expected():
        left = a.float() * a_scale.repeat_interleave(128, 1)
        return left @ (b.float() * b_scale.repeat_interleave(128, 0).repeat_interleave(128, 1)).T

    def way(bm, warps, stages, resident):
        """`resident` blocks stay on each multiprocessor. With none, each tile has its own."""
        operands = described(a, [bm, 128]), described(b, [128, 128]), described(c, [bm, 128])
        blocks = resident * multiprocessors() or triton.cdiv(M, bm) * (N // 128)
        settings = dict(BM=bm, PERSISTENT=resident > 0, num_warps=warps, num_stages=stages)
        arguments = (*operands, a_scale, b_scale, M, N, K // 128)
        return Launch(block_scaled_kernel, (blocks,), arguments, settings, c, lambda: is_close(c, expected(), 1e-3))

    space = [
        (128, 8, 5, 1),
        (64, 4, 3, 2),
        (128, 8, 4, 0),
        (64, 4, 4, 0),
        (64, 4, 3, 0),
        (128, 4, 3, 0),
        (256, 8, 4, 0),
    ]
    return [way(*each) for each in space]


@triton.jit
def latent_kernel(
    q,
    q_rotary,
    latent,
    rotary,
    lengths,
    out,
    H,
    S,
    scale,
    C: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BRANCH: tl.constexpr,
):
    """BM heads of one sequence. One tile of the cache serves as keys and as values."""
    b = tl.program_id(1)
    first, length = b * H + tl.program_id(0) * BM, tl.load(lengths + b)
    query, turned = q.load([first, 0]), q_rotary.load([first, 0])
    peak, total = tl.full((BM,), -float("inf"), tl.float32), tl.zeros((BM,), tl.float32)
    weighted = tl.zeros((BM, C), tl.float32)
    for start in range(0, length, BN):
        tokens = latent.load([b * S + start, 0])
        angles, exists = rotary.load([b * S + start, 0]), tl.arange(0, BN)[None, :] < length - start
        if BRANCH:
            # Triton gives all warps to the rows of a product that feeds another, so with 64 rows two groups do the same
            # work. It sees no such chain through a scaled sum or a branch, and then each group takes half the keys.
            scores = tl.dot(query, tokens.T) * scale + tl.dot(turned, angles.T) * scale
            if length - start < BN:
                scores = tl.where(exists, scores, -float("inf"))
        else:
            scores = tl.where(exists, tl.dot(turned, angles.T, tl.dot(query, tokens.T)) * scale, -float("inf"))
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp2(scores - higher[:, None]), tl.exp2(peak - higher)
        total = total * decay + tl.sum(weights, 1)
        weighted = tl.dot(weights.to(tl.float16), tokens, weighted * decay[:, None])
        peak = higher
    out.store([first, 0], (weighted * (1 / total)[:, None]).to(tl.float16))


def latent_attention(batch, heads, length, C, R):
    q, q_rotary, out = (normal(batch * heads, width) for width in (C, R, C))
    latent, rotary = (normal(batch * length, width) for width in (C, R))
    lengths, scale = torch.full((batch,), length, device=DEVICE, dtype=torch.int32), (C + R) ** -0.5

    @cache
    def expected():
        queries = torch.cat((q, q_rotary), 1).view(batch, heads, C + R).float()
        keys = torch.cat((latent, rotary), 1).view(batch, length, C + R).float()
        return ((queries @ keys.mT * scale).softmax(-1) @ keys[..., :C]).view(-1, C)

    def way(bm, bn, warps, stages, branch):
        operands = map(described, (q, q_rotary, latent, rotary), ([bm, C], [bm, R], [bn, C], [bn, R]))
        arguments = (*operands, lengths, described(out, [bm, C]), heads, length, scale * 1.44269504, C)
        settings = dict(BM=bm, BN=bn, BRANCH=branch, num_warps=warps, num_stages=stages)
        return Launch(
            latent_kernel, (heads // bm, batch), arguments, settings, out, lambda: is_close(out, expected(), 3e-3)
        )

    space = [(64, 64, 8, 2), (64, 32, 8, 3), (64, 32, 8, 4)]
    return [way(*each, branch) for each in space for branch in (False, True)] + [way(32, 64, 8, 2, False)]


WORKLOADS = {
    workload.__name__: workload for workload in (chunk_scan, grouped_matmul, block_scaled_matmul, latent_attention)
}
