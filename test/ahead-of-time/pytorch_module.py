"""Tries the modules of pytorch-kernels.ts, which lie in the working folder. With no card, it tries what needs none."""

import struct
import sys
import unittest

import torch

sys.path.insert(0, ".")
import gate  # noqa: E402
import gateBackward  # noqa: E402
import linear  # noqa: E402
import tally  # noqa: E402

gate.register_backward(gateBackward)


def halves(*shape, device="cpu"):
    return torch.randn(*shape, device=device).half()


class WithNoCard(unittest.TestCase):
    def test_shapes_follow_from_the_arguments(self):
        x = torch.empty(7, dtype=torch.int32, device="meta")
        self.assertEqual([list(each.shape) for each in tally.operator(x, x.clone(), 5)], [[5], [4]])
        self.assertIs(tally.import_, tally.operator)

    def test_wrong_calls_are_refused(self):
        for arguments, reason in [
            (
                (halves(4, 8), halves(4, 9), 1.0),
                r"w must be torch.float16 \[N, K\], with K = 8, with N = 4, but is .*\[4, 9\]",
            ),
            ((halves(4, 8).float(), halves(4, 8), 1.0), "x must be torch.float16"),
            ((halves(4, 13), halves(4, 13), 1.0), 'K is not "13" \\\\ é😀\n \\(pytorch-kernels.ts:\\d+\\)'),
            ((halves(4, 8), halves(4, 8), 1.0), "its tensors are on cpu"),
        ]:
            with self.assertRaisesRegex(ValueError, reason):
                linear.linear(*arguments)
        x = torch.zeros(9, dtype=torch.int32)
        with self.assertRaisesRegex(ValueError, "is written, but it shares memory with lambda"):
            tally.operator(x[:5], x[4:], 3)

    def test_the_host_chooses_a_variant_and_works_out_the_launch(self):
        def plan(depth):
            values, _ = linear._OPERATOR.bind((halves(300, depth), halves(72, depth), 2.0), ("output",))
            [launch] = linear._OPERATOR.plan(values)[1]
            return launch

        for depth, variant in [(64, "aligned"), (65, "general")]:
            kernel, blocks, parameters = plan(depth)
            self.assertEqual((kernel.symbol, blocks), (f"linear_{variant}_kernel", 3 * 2 * 2))
            self.assertIn(struct.pack("f", 2**0.5), [each for each in parameters if isinstance(each, bytes)])

    def test_the_backward_pass_is_wired_by_names(self):
        x = torch.empty(9, device="meta", requires_grad=True)
        gate.gate(x, 2.0).sum().backward()
        self.assertEqual(x.grad.shape, x.shape)
        with self.assertRaisesRegex(ValueError, "the backward kernel takes by, which is none of"):
            linear.register_backward(gateBackward)


@unittest.skipUnless(torch.cuda.is_available(), "there is no card")
class OnACard(unittest.TestCase):
    def test_opcheck(self):
        torch.library.opcheck(linear.linear, (halves(300, 128, device="cuda"), halves(72, 128, device="cuda"), 2.0))
        torch.library.opcheck(gate.gate, (torch.randn(999, device="cuda", requires_grad=True), 2.0))
        x = torch.arange(7, dtype=torch.int32, device="cuda")
        torch.library.opcheck(tally.operator, (x, x.clone(), 5))

    def test_values_of_either_variant_and_any_strides(self):
        for depth in [128, 65]:
            x, w = halves(300, depth, device="cuda"), halves(depth, 72, device="cuda").T
            torch.testing.assert_close(
                linear.linear(x, w, 4.0).double(), 2 * x.double() @ w.double().T, rtol=2e-3, atol=2e-3
            )
        seen = torch.zeros(10, dtype=torch.int32, device="cuda")
        counts, firsts = tally.operator(torch.tensor([2, 0, 2, 7, 1], dtype=torch.int32, device="cuda"), seen[::2], 3)
        self.assertEqual([each.tolist() for each in (counts, firsts, seen)], [[1, 1, 2], [2, 2, 1], [1, 0] * 5])

    def test_gradients_under_torch_compile(self):
        compiled = torch.compile(lambda x: gate.gate(x * 3, 0.5).sum(), fullgraph=True, dynamic=True)
        for length in [1000, 77]:
            x = torch.randn(length, device="cuda", requires_grad=True)
            expected = torch.autograd.grad(torch.sigmoid(1.5 * x).sum(), x)
            torch.testing.assert_close(torch.autograd.grad(compiled(x), x), expected)

    def test_a_cuda_graph_replays_it(self):
        x, w, graph = halves(256, 64, device="cuda"), halves(64, 64, device="cuda"), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = linear.linear(x, w, 1.0)
        x.copy_(halves(256, 64))
        graph.replay()
        torch.testing.assert_close(y.double(), x.double() @ w.double().T, rtol=2e-3, atol=2e-3)


unittest.main()
