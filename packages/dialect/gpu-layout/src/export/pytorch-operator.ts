/** The part of a PyTorch module that is the same for every kernel and every vendor. */
export const pytorchOperator: string = `
# alignment, unit_axis and most say what the fast variant takes.
_Tensor = collections.namedtuple("_Tensor", "name role dtype shape zeroed alignment unit_axis most")
_Scalar = collections.namedtuple("_Scalar", "name code")


def _require(condition, message):
    if not condition:
        raise ValueError(message)


def _limits(code):
    bits = 8 * struct.calcsize(code)
    return (0, 2**bits - 1) if code.isupper() else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def _wrap(x, code):
    least, greatest = _limits(code)
    return (x - least) % (greatest - least + 1) + least


def _saturate(x, code):
    least, greatest = _limits(code)
    return 0 if x != x else int(min(max(x, least), greatest))


def _round(x, code):
    return float(x) if code == "d" else ctypes.c_float(float(x)).value


def _quotient(a, b):
    return 0 if b == 0 else a // b if (a < 0) == (b < 0) else -(-a // b)


def _fused(a, b, c, code):
    if not math.isfinite(a * b + c):
        return _round(a * b + c, code)
    return _round(fractions.Fraction(a) * fractions.Fraction(b) + fractions.Fraction(c), code)


def _on_floats(function, dtype, *operands):
    return function(*(torch.tensor(x, dtype=dtype, device="cpu") for x in operands)).item()


def _span(tensor):
    reach = sum((extent - 1) * stride for extent, stride in zip(tensor.shape, tensor.stride()))
    return tensor.data_ptr(), tensor.data_ptr() + (reach + 1) * tensor.element_size()


def _plain(name):
    return name.replace("_", "").lower()


def _is_gradient(name, of):
    return _plain(name) in ("d" + _plain(of), "grad" + _plain(of))


class _Operator:
    def __init__(self, name, schema, parameters, sizes, passed, derived, variants, why_not_general):
        self.parameters, self.sizes, self.derived = parameters, sizes, derived
        self.variants, self.why_not_general = variants, why_not_general
        self.passed = [own for own, _ in passed]
        self.tensors = [each for each in parameters if isinstance(each, _Tensor)]
        self.outputs = [each.name for each in self.tensors if each.role == "output"]
        self.changed = [each.name for each in self.tensors if each.role == "inout"]
        mutated = [identifier for own, identifier in passed if own in self.changed]

        # PyTorch passes an operator's arguments by position.
        def run(*arguments):
            return self.run(*arguments)

        self.operator = torch.library.custom_op("tilewright::" + name, run, mutates_args=mutated, schema=schema)
        self.operator.register_fake(lambda *arguments: self.results(self.bind(arguments, ("output",))[0]))

    def measure(self, values):
        """Checks the given tensors, and gives the value of each size, with their device."""
        sizes = {name: values[name] for name in self.sizes if name in values}
        given = [(each, values[each.name]) for each in self.tensors if each.name in values]
        first, device = given[0][0].name, given[0][1].device
        for declared, tensor in given:

            def wrong(declared=declared, tensor=tensor):
                known = "".join(f", with {name} = {sizes[name]}" for name in sizes if name in declared.shape)
                wanted = ", ".join(map(str, declared.shape))
                return f"{declared.name} must be {declared.dtype} [{wanted}]{known}, but is {tensor.dtype} {list(tensor.shape)}"

            torch._check_value(tensor.dtype == declared.dtype and tensor.dim() == len(declared.shape), wrong)
            _require(tensor.device == device, f"{declared.name} is on {tensor.device}, but {first} is on {device}")
            for extent, own in zip(declared.shape, tensor.shape):
                torch._check_value(own == (sizes.setdefault(extent, own) if isinstance(extent, str) else extent), wrong)
        for name, formula in self.derived:
            sizes[name] = formula(sizes)
        for name, size in sizes.items():
            if isinstance(size, int):
                _require(0 <= size < 2**31, f"{name} is {size}, but a size is from 0 to {2**31 - 1}")
        return sizes, device

    def bind(self, arguments, roles):
        """Every argument by its name, with a new tensor for each of those roles."""
        values = dict(zip(self.passed, arguments))
        sizes, device = self.measure(values)
        for each in self.tensors:
            if each.role in roles:
                shape = [sizes.get(extent, extent) for extent in each.shape]
                values[each.name] = (torch.zeros if each.zeroed else torch.empty)(shape, dtype=each.dtype, device=device)
        return {**values, **sizes}, device

    def results(self, values):
        results = tuple(values[name] for name in self.outputs)
        return results[0] if len(results) == 1 else results or None

    def check_overlaps(self, given):
        spans = {name: _span(x) for name, x in given.items() if isinstance(x, torch.Tensor) and x.numel() > 0}
        for name in self.changed:
            for other, (start, end) in spans.items() if name in spans else ():
                is_apart = other == name or end <= spans[name][0] or spans[name][1] <= start
                _require(is_apart, f"{name} is written, but it shares memory with {other}")

    def plan(self, values):
        """The machine code and the launches for these values, which it makes contiguous."""
        is_fast = True
        for each in self.parameters:
            value = values[each.name]
            if isinstance(each, _Tensor):
                value = values[each.name] = value.contiguous()
                row = value.shape[each.unit_axis] * value.element_size() if each.unit_axis >= 0 else 0
                is_fast &= (value.data_ptr() | row) % each.alignment == 0 and 0 < value.numel() <= each.most
            elif each.code in "fd":
                values[each.name] = _round(value, each.code)
            elif each.code != "?":
                least, greatest = _limits(each.code)
                _require(least <= value <= greatest, f"{each.name} is {value}, but must be from {least} to {greatest}")
        _require(is_fast or self.why_not_general is None, self.why_not_general)
        launches, binary = self.variants[0 if is_fast else 1]
        return binary, launches(*(values[name] for name in [each.name for each in self.parameters] + self.sizes))

    def run(self, *arguments):
        given = dict(zip(self.passed, arguments))
        values, device = self.bind(arguments, ("output", "scratch"))
        self.check_overlaps(given)
        binary, launches = self.plan(values)
        _launch(binary, device, launches)
        for name in self.changed:
            if values[name] is not given[name]:
                given[name].copy_(values[name])
        return self.results(values)

    def register_backward(self, backward):
        """The backward kernel takes this one's values by their names, and calls the gradient of x dX, or grad_x."""
        _require(not self.changed, "PyTorch has no backward pass for an operator that changes a tensor in place")
        known = self.passed + self.outputs + self.sizes
        sources = {}
        for name in backward.passed:
            sources[name] = next((output for output in self.outputs if _is_gradient(name, output)), None)
            _require(
                sources[name] or name in known,
                f"the backward kernel takes {name}, which is none of {', '.join(known)}, nor an output's gradient",
            )
        gradients = [next((own for own in backward.outputs if _is_gradient(own, name)), None) for name in self.passed]
        _require(any(sources.values()), f"the backward kernel takes no output's gradient, such as grad_{known[len(self.passed)]}")
        _require(any(gradients), f"the backward kernel gives no input's gradient, such as grad_{self.passed[0]}")

        def keep(ctx, inputs, output):
            outputs = dict(zip(self.outputs, output if len(self.outputs) > 1 else [output]))
            values = dict(zip(self.passed, inputs))
            values = {**self.measure(values)[0], **values, **outputs}
            needed = {name: values[name] for name, source in sources.items() if source is None}
            ctx.saved_names = [name for name, x in needed.items() if isinstance(x, torch.Tensor)]
            ctx.numbers = {name: x for name, x in needed.items() if name not in ctx.saved_names}
            ctx.save_for_backward(*(needed[name] for name in ctx.saved_names))
            ctx.mark_non_differentiable(*(x for name, x in outputs.items() if name not in sources.values()))

        def differentiate(ctx, *arriving):
            values = {**ctx.numbers, **dict(zip(ctx.saved_names, ctx.saved_tensors))}
            arrived = dict(zip(self.outputs, arriving))
            results = backward.operator(*(arrived[source] if source else values[name] for name, source in sources.items()))
            results = dict(zip(backward.outputs, results if len(backward.outputs) > 1 else [results]))
            for name, gradient, is_needed in zip(self.passed, gradients, ctx.needs_input_grad):
                _require(gradient or not is_needed, f"{name} requires a gradient, and the backward kernel gives none")
            return tuple(results.get(gradient) for gradient in gradients)

        self.operator.register_autograd(differentiate, setup_context=keep)
`;
