"""The other side of the benchmark: cuBLAS, cuDNN and Triton."""

import os
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import triton_examples
import triton_library
import vendor_libraries
from protocol import serve
from ways import Launch, multiprocessors, normal

WORKLOADS = vendor_libraries.WORKLOADS | triton_library.WORKLOADS | triton_examples.WORKLOADS


def ways_of(workload, **sizes):
    return WORKLOADS[workload](**sizes)


def tma_matmul(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, SMS: tl.constexpr):
    tiles_m, tiles_n = tl.cdiv(M, BM), tl.cdiv(N, BN)
    for tile in tl.range(tl.program_id(0), tiles_m * tiles_n, SMS, flatten=True):
        first, place = tile // (8 * tiles_n) * 8, tile % (8 * tiles_n)
        rows = tl.minimum(tiles_m - first, 8)
        m, n = first + place % rows, place // rows
        acc = tl.zeros((BM, BN), tl.float32)
        for k in range(tl.cdiv(K, BK)):
            acc = tl.dot(a.load([m * BM, k * BK]), b.load([n * BN, k * BK]).T, acc)
        c.store([m * BM, n * BN], acc.to(tl.float16))


@triton.jit
def increment(x):
    tl.store(x, tl.load(x) + 1)


class Peer:
    """Each public method is a request. Times are in milliseconds."""

    def start(self, flushBytes):
        self.ballast = torch.ones(flushBytes // 4, device="cuda")
        return {"torch": torch.__version__, "triton": triton.__version__, "cudnn": str(torch.backends.cudnn.version())}

    def warm(self, workloads):
        """Compiles Triton's kernels side by side, while the libraries plan. `prepare` reports what fails."""
        with (
            ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool,
            triton.AsyncCompileMode(pool, ignore_errors=True),
        ):
            for workload in sorted(workloads, key=lambda each: each["workload"] in vendor_libraries.WORKLOADS):
                if workload["workload"] in triton_examples.WORKLOADS:
                    continue  # These launch their kernels as they are made.
                with suppress(Exception):
                    for way in ways_of(**workload):
                        way.compile() if isinstance(way, Launch) else way()
        torch.cuda.synchronize()

    def prepare(self, workload, **sizes):
        """Makes the inputs, and keeps the fastest of the workload's ways to run, for `time`. Says what that is."""
        self.run = None
        if torch.cuda.memory_reserved() > torch.cuda.get_device_properties(0).total_memory / 4:
            torch.cuda.empty_cache()
        ways = [way for way in ways_of(workload, **sizes) if not isinstance(way, Launch) or way.works()]
        if not ways:
            raise RuntimeError(f"no configuration of {workload} works")
        self.run = self._fastest(ways) if len(ways) > 1 else ways[0]
        return str(self.run) if isinstance(self.run, Launch) else ""

    def time(self, runs, warmups):
        return self._samples(self.run, runs, warmups)

    def compile(self, size, bm, bn, bk, warps, stages):
        """A first call. A new `jit` object has nothing in memory, and a new folder nothing on disk."""
        operands = [TensorDescriptor.from_tensor(normal(size, size), box) for box in ([bm, bk], [bn, bk], [bm, bn])]
        blocks = multiprocessors()
        with tempfile.TemporaryDirectory() as cache:
            os.environ["TRITON_CACHE_DIR"] = cache
            start = time.perf_counter()
            launch = triton.jit(tma_matmul)[(blocks,)]
            launch(*operands, size, size, size, bm, bn, bk, blocks, num_warps=warps, num_stages=stages)
            elapsed = time.perf_counter() - start
            torch.cuda.synchronize()
            del os.environ["TRITON_CACHE_DIR"]
            assert os.listdir(cache), "Triton did not use the empty cache"
        return elapsed * 1e3

    def launch(self, launches):
        x = torch.zeros(1, device="cuda")
        increment[(1,)](x)
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(launches):
            increment[(1,)](x)
        torch.cuda.synchronize()
        return (time.perf_counter() - start) * 1e3 / launches

    def _fastest(self, ways):
        """There and back, since the card slows as it warms."""
        there, back = ([self._samples(way, 5, 1) for way in order] for order in (ways, ways[::-1]))
        medians = [statistics.median(first + second) for first, second in zip(there, back[::-1], strict=True)]
        return ways[medians.index(min(medians))]

    def _samples(self, run, runs, warmups):
        spans = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(warmups + runs)]
        for start, end in spans:
            self.ballast.sum()
            start.record()
            run()
            end.record()
        torch.cuda.synchronize()
        return [start.elapsed_time(end) for start, end in spans[warmups:]]


if __name__ == "__main__":
    serve(Peer())
