"""As much of CuPy as the GPU path uses, on the host.

Kernels are the GPU's own source, built by g++ and run thread by thread with every access checked
against its allocation. As on a GPU, arrays are not NumPy's, a capture records without running,
and allocating or copying to the host during one is an error. What CuPy refuses, this refuses.
"""

import ctypes
import re
import subprocess
import tempfile
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from cupy_backends.cuda.libs import nvrtc

_DEVICE = Path(__file__).with_name("host_device.h").read_text()
_COMPILER = "g++", "-std=c++17", "-O1", "-U_FORTIFY_SOURCE", "-Werror=return-type", "-fPIC"
_INSTRUCTIONS = {
    'asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"(value))': "result = to_half(value)",
    'asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(value.bits))': "result = from_half(value)",
}

sources = set()  # of every kernel that was compiled
card = {"name": b"host", "multiProcessorCount": 8}
log = []  # what the device was asked to do
_extents = {}
_state = SimpleNamespace(recording=None, broken=False, in_flight=[])


def enqueue(work):
    if _state.broken:
        raise RuntimeError("cudaErrorIllegalAddress")
    if _state.recording is None:
        work()
    else:
        _state.recording.append(work)


def capturing():
    return _state.recording is not None


def break_context(broken=True):
    _state.broken = broken


def _blocking(what):
    assert _state.recording is None, f"{what} during a capture"
    enqueue(lambda: log.append(what))


def _arrive(last=None):
    """A download reaches the host only when something waits for it."""
    while _state.in_flight and (last is None or last in _state.in_flight):
        _state.in_flight.pop(0)()


def _operator(name):
    def apply(*operands, **options):
        if any(isinstance(each, np.ndarray) for each in operands):
            raise TypeError("Unsupported type <class 'numpy.ndarray'>")
        _blocking("allocation")
        first, *others = (getattr(each, "host", each) for each in operands)
        return ndarray(np.asarray(getattr(first, name)(*others, **options)))

    return apply


class ndarray:  # noqa: N801
    dlpack_type = 2
    __array_ufunc__ = None
    __lt__, __gt__, __eq__, __abs__ = map(_operator, ["__lt__", "__gt__", "__eq__", "__abs__"])
    __radd__, __mul__ = map(_operator, ["__radd__", "__mul__"])
    astype, repeat, mean = map(_operator, ["astype", "repeat", "mean"])

    def __init__(self, host):
        self.host = host
        self.shape, self.strides, self.ndim = host.shape, host.strides, host.ndim
        self.dtype, self.itemsize = host.dtype, host.itemsize
        self.size, self.nbytes = host.size, host.nbytes

    @property
    def data(self):
        whole = self.host if self.host.base is None else self.host.base
        _extents[self.host.ctypes.data] = whole.ctypes.data, whole.ctypes.data + whole.nbytes
        return SimpleNamespace(ptr=self.host.ctypes.data)

    def __float__(self):
        return float(self.get())

    def __len__(self):
        return len(self.host)

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __getitem__(self, index):
        index = index if isinstance(index, tuple) else (index,)
        return ndarray(self.host[index if ... in index else (*index, ...)])

    def __setitem__(self, index, other):
        if isinstance(index, ndarray):
            enqueue(lambda: self.host.__setitem__(index.host, other))
        elif isinstance(other, ndarray):
            enqueue(lambda: self.host.__setitem__(index, other.host))
        else:
            self[index].fill(other)

    def __dlpack_device__(self):
        return self.dlpack_type, 0

    def copy(self):
        result = empty(self.shape, self.dtype)
        result[...] = self
        return result

    def reshape(self, *shape):
        return ndarray(self.host.reshape(*shape))

    def view(self, dtype):
        return ndarray(self.host.view(dtype))

    def fill(self, value):
        if np.ndim(value):
            raise ValueError("non-scalar numpy.ndarray cannot be used for fill")
        enqueue(lambda: self.host.fill(value))

    def _check_copy(self, array):
        if not isinstance(array, np.ndarray) or array.dtype != self.dtype:
            raise TypeError("a copy takes a numpy.ndarray of the same dtype")
        if array.shape != self.shape:
            raise ValueError("Shape mismatch")

    def set(self, array, stream=None):
        self._check_copy(array)
        if not self.host.flags.forc:
            raise RuntimeError("Cannot set to non-contiguous array")
        _blocking("upload")
        self.host[...] = array

    def get(self, stream=None, out=None, blocking=True):
        out = np.empty(self.shape, self.dtype) if out is None else out
        self._check_copy(out)
        if not out.flags.forc:
            raise RuntimeError("`out` cannot be specified when copying to non-contiguous ndarray")
        _blocking("download")
        _state.in_flight.append(partial(np.copyto, out, self.host.copy()))
        if blocking:
            _arrive()
        return out


def full(shape, value, dtype):
    _blocking("allocation")
    return ndarray(np.full(shape, value, dtype))


def empty(shape, dtype):
    return full(shape, 0, dtype)


def asarray(array, dtype=None):
    _blocking("allocation")
    return ndarray(np.array(getattr(array, "host", array), dtype))


def asnumpy(array):
    return array.get()


def from_dlpack(array):
    if array.__dlpack_device__()[0] not in (2, 13):
        raise TypeError("CPU arrays cannot be directly imported to CuPy.")
    return array


empty_pinned = np.empty


class CompileException(Exception):  # noqa: N818
    pass


@cache
def _built(program):
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "kernel.so")
        command = [*_COMPILER, "-shared", "-xc++", "-", "-o", library]
        built = subprocess.run(command, input=program, text=True, capture_output=True)
        if built.returncode:
            raise CompileException(built.stderr)
        return ctypes.CDLL(str(library))


def cubin(source, options, architecture):
    """What NVIDIA's own compiler makes of a kernel."""
    program = nvrtc.createProgram(source, "kernel.cu", (), ())
    try:
        nvrtc.compileProgram(program, (*options, "-ftz=true", f"-arch={architecture}"))
    except nvrtc.NVRTCError:
        raise CompileException(nvrtc.getProgramLog(program)) from None
    return nvrtc.getCUBIN(program)


class RawKernel:
    def __init__(self, code, name, options):
        self.code, self.options = code, options

    def compile(self):
        sources.add(self.code)
        parameters = re.search(r"void sweep\((.*)\)", self.code)[1].split(", ")
        arguments = ", ".join(f"*({p.split(' a')[0]}*)args[{i}]" for i, p in enumerate(parameters))
        code = self.code.replace("data[y * pitch + x]", "checked(data, y * pitch + x)")
        assert code != self.code
        if "--prec-div=false" in self.options:
            assert "return a / b;" in code
            code = code.replace("return a / b;", "return a * (1 / b);")
        for ptx, plain in _INSTRUCTIONS.items():
            assert ptx in code
            code = code.replace(ptx, plain)
        program = f"{_DEVICE}{code}\nstatic void run_thread() {{ sweep({arguments}); }}"
        self.library = _built(program)

    def __call__(self, grid, block, args):
        if min(grid) < 1 or grid[1] > 65535 or block[0] > 1024:
            raise RuntimeError("CUDA_ERROR_INVALID_VALUE: invalid argument")
        if any(isinstance(arg, np.ndarray) and arg.size != 1 for arg in args):
            raise TypeError("Only numpy.ndarrays of size one can be passed by value.")
        values = [np.array(arg) for arg in args]
        starts = [int(value["data"][0]) for value in values if value.dtype.names]
        planes = np.array([(start, *_extents[start]) for start in starts], np.uint64)

        def work():
            pointers = np.array([value.ctypes.data for value in values], np.uint64)
            faults = self.library.launch(*grid, *block, pointers.ctypes, planes.ctypes)
            assert not faults, (
                f"{faults} accesses out of bounds or broken barriers in {self.code[-200:]}"
            )

        if _state.recording is None:
            log.append("kernel")
        enqueue(work)


class Stream(nullcontext):
    ptr = 1

    def __init__(self, non_blocking=False):
        super().__init__()

    def record(self):
        _state.in_flight.append(marker := lambda: None)
        return SimpleNamespace(synchronize=partial(_arrive, marker))

    def wait_event(self, event):
        enqueue(lambda: None)

    def synchronize(self):
        _blocking("wait")
        _arrive()

    def begin_capture(self, mode):
        _blocking("capture")
        _state.recording = []

    def end_capture(self):
        recorded, _state.recording = _state.recording, None

        def launch(stream):
            log.append("graph")
            for work in recorded:
                enqueue(work)

        return SimpleNamespace(launch=launch)


class Device(nullcontext):
    id, compute_capability = 0, "75"


cuda = SimpleNamespace(
    Device=Device,
    Stream=Stream,
    get_current_stream=Stream,
    runtime=SimpleNamespace(getDeviceProperties=lambda _: card, streamCaptureModeThreadLocal=1),
)
