"""A workload makes its inputs, and gives its ways to run. The fastest that works is the peer."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import torch
import triton

# Triton's interpreter runs the same workloads with no card.
DEVICE = "cpu" if triton.knobs.runtime.interpret else "cuda"


def normal(*shape, dtype=torch.float16):
    drawn = dtype if dtype.itemsize > 1 else torch.float16
    return torch.randn(*shape, device=DEVICE, dtype=drawn).to(dtype)


@cache
def multiprocessors():
    return torch.cuda.get_device_properties(0).multi_processor_count if DEVICE == "cuda" else 3


def is_close(actual, expected, tolerance):
    return bool((actual.to(expected.dtype) - expected).norm() < tolerance * expected.norm())


@dataclass
class Launch:
    """One configuration of a Triton kernel. It can be compiled without being run."""

    kernel: triton.KernelInterface
    grid: tuple
    arguments: tuple
    settings: dict
    output: torch.Tensor
    is_right: Callable[[], bool]

    def __call__(self):
        self.kernel[self.grid](*self.arguments, **self.settings)

    def __str__(self):
        return " ".join(f"{name.removeprefix('num_')}={value}" for name, value in self.settings.items())

    def compile(self):
        return self.kernel.warmup(*self.arguments, grid=self.grid, **self.settings)

    def works(self):
        """Whether it compiles, fits the card, and gives what PyTorch does."""
        self.output.fill_(float("nan"))
        try:
            self()
        except Exception as error:
            return self._skip(f"{type(error).__name__}: {str(error).strip()[-200:]}")
        return self.is_right() or self._skip("its result is wrong")

    def _skip(self, reason):
        print(f"skipping {self.kernel.fn.__name__} with {self}: {reason}", file=sys.stderr)
        return False
