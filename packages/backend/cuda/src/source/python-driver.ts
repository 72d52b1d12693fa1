/** How a PyTorch module launches its kernels: through the driver's API, by ctypes. The numbers are those of cuda.h's enumerations. */
export const pythonDriver: string = `_Kernel = collections.namedtuple("_Kernel", "symbol threads shared_bytes cluster persistent early")
# The innermost axis is first.
_TensorMap = collections.namedtuple("_TensorMap", "tensor axes box swizzle_bytes")

_MAX_DYNAMIC_SHARED_BYTES, _CLUSTER_DIMENSION, _PROGRAMMATIC_SERIALIZATION, _PROMOTE_128_BYTES = 8, 4, 6, 2
_MAP_TYPES, _SWIZZLES = {1: 0, 2: 1, 4: 7, 8: 4}, {0: 0, 32: 1, 64: 2, 128: 3}


class _Attribute(ctypes.Structure):
    _fields_ = [("id", ctypes.c_uint64), ("value", ctypes.c_uint * 16)]


class _Config(ctypes.Structure):
    _fields_ = [
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("shared_bytes", ctypes.c_uint),
        ("stream", ctypes.c_void_p),
        ("attributes", ctypes.POINTER(_Attribute)),
        ("count", ctypes.c_uint),
    ]


@functools.cache
def _driver():
    return ctypes.CDLL("libcuda.so.1")


def _call(name, *arguments):
    if error := getattr(_driver(), name)(*arguments):
        text = ctypes.c_char_p(b"an unknown error")
        _driver().cuGetErrorString(error, ctypes.byref(text))
        raise RuntimeError(f"{name} failed: {(text.value or b'').decode()}")


def _ask(kind, name, *arguments):
    answer = kind()
    _call(name, ctypes.byref(answer), *arguments)
    return answer


def _configure(kernel, blocks, stream, early):
    wanted = [(_CLUSTER_DIMENSION, (kernel.cluster, 1, 1))] * (kernel.cluster > 1) + [(_PROGRAMMATIC_SERIALIZATION, (1,))] * early
    attributes = (_Attribute * len(wanted))(*wanted)
    return _Config((blocks, 1, 1), (kernel.threads, 1, 1), kernel.shared_bytes, stream, attributes, len(wanted))


@functools.cache
def _module(binary, card):
    major, minor = torch.cuda.get_device_capability(card)
    own, wanted = (major, minor), divmod(int("".join(filter(str.isdigit, _TARGET))), 10)
    fits = own == wanted if _TARGET.endswith("a") else own >= wanted and (major == wanted[0] or "compute" in _TARGET)
    _require(fits, f"this module is for {_TARGET}, and cuda:{card} is an sm_{major}{minor}; compile it for that target")
    return _ask(ctypes.c_void_p, "cuModuleLoadData", gzip.decompress(base64.b64decode(binary)))


@functools.cache
def _function(binary, card, kernel):
    """With the number of its blocks that the card holds at once."""
    function = _ask(ctypes.c_void_p, "cuModuleGetFunction", _module(binary, card), kernel.symbol.encode())
    _call("cuFuncSetAttribute", function, _MAX_DYNAMIC_SHARED_BYTES, kernel.shared_bytes)
    if kernel.cluster > 1:
        config = _configure(kernel, kernel.cluster, None, False)
        return function, kernel.cluster * _ask(ctypes.c_int, "cuOccupancyMaxActiveClusters", function, ctypes.byref(config)).value
    shape = kernel.threads, ctypes.c_size_t(kernel.shared_bytes)
    each = _ask(ctypes.c_int, "cuOccupancyMaxActiveBlocksPerMultiprocessor", function, *shape).value
    return function, each * torch.cuda.get_device_properties(card).multi_processor_count


def _place(parameter, address):
    """Writes one parameter's bytes."""
    if not isinstance(parameter, _TensorMap):
        data = parameter if isinstance(parameter, bytes) else struct.pack("Q", parameter.data_ptr())
        ctypes.memmove(address, data, len(data))
        return
    tensor, axes, box, swizzle_bytes = parameter
    width, rank = tensor.element_size(), len(axes)
    extents = (ctypes.c_uint64 * rank)(*(tensor.shape[axis] for axis in axes))
    # An axis of length 1 is never stepped along, and the driver wants a multiple of 16.
    strides = (ctypes.c_uint64 * rank)(*(tensor.stride(axis) * width if tensor.shape[axis] > 1 else 16 for axis in axes[1:]))
    sides, steps = (ctypes.c_uint * rank)(*box), (ctypes.c_uint * rank)(*[1] * rank)
    head = ctypes.c_void_p(address), _MAP_TYPES[width], rank, ctypes.c_void_p(tensor.data_ptr())
    _call("cuTensorMapEncodeTiled", *head, extents, strides, sides, steps, 0, _SWIZZLES[swizzle_bytes], _PROMOTE_128_BYTES, 0)


def _launch(binary, device, launches):
    _require(device.type == "cuda", f"this operator runs on NVIDIA cards, and its tensors are on {device}")
    with torch.cuda.device(device):
        # A thread in which PyTorch has launched nothing yet may have no context.
        if not _ask(ctypes.c_void_p, "cuCtxGetCurrent").value:
            card = _ask(ctypes.c_int, "cuDeviceGet", device.index)
            _call("cuCtxSetCurrent", _ask(ctypes.c_void_p, "cuDevicePrimaryCtxRetain", card))
        stream = torch.cuda.current_stream().cuda_stream
        for kernel, blocks, parameters in launches:
            if blocks == 0:
                continue
            function, resident = _function(binary, device.index, kernel)
            _require(resident > 0, "this card cannot hold one block of the kernel")
            # Each parameter has the room and the alignment of a tensor map.
            memory = ctypes.create_string_buffer(128 * (len(parameters) + 1))
            first = ctypes.addressof(memory) + -ctypes.addressof(memory) % 128
            addresses = range(first, first + 128 * len(parameters), 128)
            for parameter, address in zip(parameters, addresses):
                _place(parameter, address)
            config = _configure(kernel, min(blocks, resident) if kernel.persistent else blocks, stream, kernel.early)
            _call("cuLaunchKernelEx", ctypes.byref(config), function, (ctypes.c_void_p * len(parameters))(*addresses), None)
`;
