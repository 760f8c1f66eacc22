"""The CUDA driver and TensorRT on a CPU. They refuse what NVIDIA's references say is wrong.

Work on the stream happens only when it is synchronised, and fresh memory holds rubbish, so a
missing wait or copy gives wrong maps. Misuse that the real libraries would not report, or that a
finaliser would swallow, is listed in `Driver.faults`.
"""

import ctypes
import enum
import itertools
import pickle
import threading
import weakref
from types import SimpleNamespace

import numpy as np

from rpt_runtime.backends.onnx_runtime import import_onnxruntime

Result = enum.IntEnum(
    "Result",
    "CUDA_SUCCESS CUDA_ERROR_OUT_OF_MEMORY CUDA_ERROR_STREAM_CAPTURE_INVALIDATED",
    start=0,
)
OK = Result.CUDA_SUCCESS
CAPABILITIES = {
    "RTX 2080": (7, 5),
    "RTX 3090": (8, 6),
    "Orin": (8, 7),
    "H200": (9, 0),
    "RTX 4090": (8, 9),
}


class Driver:
    CUresult = Result
    CUstream_flags = SimpleNamespace(CU_STREAM_NON_BLOCKING=1)
    CUdevice_attribute = SimpleNamespace(
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR=0,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR=1,
    )
    CUstreamCaptureMode = SimpleNamespace(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL=1)

    def __init__(self):
        self.gpu, self.room, self.capturable = "RTX 4090", 2**40, True
        self.faults, self.calls = [], []
        self.held = {}  # by handle: its kind and its content
        self.users = weakref.WeakSet()  # TensorRT's objects
        self.retained, self.queue, self.capture = 0, [], None
        self._handles, self._thread = itertools.count(256, 256), threading.local()

    def need(self, condition, fault):
        if not condition:
            self.faults.append(fault)
            raise AssertionError(fault)

    def enter(self, call, capturing=False):
        self.calls.append(call)
        self.need(getattr(self._thread, "depth", 0) and self.retained, f"{call} without a context")
        self.need(capturing or self.capture is None, f"{call} during a capture")

    def _new(self, kind, content=None, handle=None):
        handle = handle or next(self._handles)
        self.held[handle] = kind, content
        return OK, handle

    def get(self, kind, handle, size=0):
        self.need(self.held.get(handle, [None])[0] == kind, f"not a live {kind}")
        content = self.held[handle][1]
        self.need(not size or size <= content.size, f"past the end of {kind}")
        return content

    def _free(self, kind, handle):
        self.enter(f"free {kind}")
        self.get(kind, handle)
        self.need(not self.queue, f"{kind} freed while work is queued")
        del self.held[handle]
        return (OK,)

    def enqueue(self, call, stream, work):
        self.enter(call, capturing=True)
        self.get("stream", stream)
        (self.queue if self.capture is None else self.capture).append(work)
        return (OK,)

    def cuInit(self, flags):
        return (OK,)

    def cuDeviceGetCount(self):
        return OK, 1

    def cuDeviceGet(self, index):
        return OK, index

    def cuDeviceGetAttribute(self, attribute, device):
        return OK, CAPABILITIES[self.gpu][attribute]

    def cuDeviceGetName(self, length, device):
        return OK, (self.gpu.encode() + b"\0").ljust(length)

    def cuDevicePrimaryCtxRetain(self, device):
        self.retained += 1
        return OK, "context"

    def cuDevicePrimaryCtxRelease(self, device):
        self.retained -= 1
        self.need(self.retained or not (self.held or self.users), "the context went first")
        return (OK,)

    def cuCtxPushCurrent(self, context):
        self._thread.depth = getattr(self._thread, "depth", 0) + 1
        return (OK,)

    def cuCtxPopCurrent(self):
        self._thread.depth -= 1
        return OK, "context"

    def cuStreamCreate(self, flags):
        self.enter("stream")
        return self._new("stream")

    def cuMemAlloc(self, size):
        self.enter("allocate")
        self.need(size > 0, "an empty allocation")
        self.room -= size
        if self.room < 0:
            return Result.CUDA_ERROR_OUT_OF_MEMORY, None
        return self._new("device memory", np.full(size, 255, np.uint8))

    def cuMemAllocHost(self, size):
        self.enter("allocate")
        memory = np.full(size, 255, np.uint8)
        return self._new("pinned memory", memory, memory.ctypes.data)

    def cuStreamDestroy(self, handle):
        return self._free("stream", handle)

    def cuMemFree(self, handle):
        return self._free("device memory", handle)

    def cuMemFreeHost(self, handle):
        return self._free("pinned memory", handle)

    def cuGraphDestroy(self, handle):
        return self._free("recording", handle)

    def cuGraphExecDestroy(self, handle):
        return self._free("graph", handle)

    def cuMemcpyHtoDAsync(self, device, host, size, stream):
        ends = self.get("device memory", device, size), self.get("pinned memory", host, size)
        return self.enqueue("upload", stream, lambda: _copy(*ends, size))

    def cuMemcpyDtoHAsync(self, host, device, size, stream):
        ends = self.get("pinned memory", host, size), self.get("device memory", device, size)
        return self.enqueue("download", stream, lambda: _copy(*ends, size))

    def cuStreamSynchronize(self, stream):
        self.enter("wait")
        self.get("stream", stream)
        while self.queue:
            self.queue.pop(0)()
        return (OK,)

    def cuStreamBeginCapture(self, stream, mode):
        self.enter("capture")
        self.capture = []
        return (OK,)

    def cuStreamEndCapture(self, stream):
        recorded, self.capture = self.capture, None
        if not self.capturable:
            return Result.CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, None
        return self._new("recording", recorded)

    def cuGraphInstantiate(self, recording, flags):
        self.enter("instantiate")
        return self._new("graph", self.get("recording", recording))

    def cuGraphLaunch(self, graph, stream):
        steps = self.get("graph", graph)
        return self.enqueue("launch", stream, lambda: [step() for step in steps])


def _copy(target, source, size):
    ctypes.memmove(target.ctypes.data, source.ctypes.data, size)


def tensorrt(driver, version, rtx):
    """A module whose plans are ONNX graphs, which ONNX Runtime runs."""

    class Logger:
        ERROR = 1

    def refuse(logger, message, result=None):
        logger.log(Logger.ERROR, message)
        return result

    class Builder:
        def __init__(self, logger):
            self.logger = logger

        def create_network(self, flags):
            driver.need(flags == 2, "the network is not strongly typed")
            return SimpleNamespace()

        def create_optimization_profile(self):
            profile = SimpleNamespace()
            profile.set_shape = lambda name, *shapes: setattr(profile, name, shapes)
            return profile

        def create_builder_config(self):
            options = SimpleNamespace(profiles=[], timings=b"", targets={})
            options.set_compute_capability = lambda kind, i: options.targets.update({i: kind})
            options.add_optimization_profile = options.profiles.append
            options.create_timing_cache = lambda known: None if known.strip(b"t") else known
            options.set_timing_cache = lambda cache, _: setattr(options, "timings", cache) or True
            options.get_timing_cache = lambda: SimpleNamespace(
                serialize=lambda: options.timings + b"t"
            )
            return options

        def build_serialized_network(self, network, options):
            driver.enter("build")
            (profile,) = options.profiles
            driver.need((np.diff(profile.pixels, axis=0) >= 0).all(), "the profile is not in order")
            portable = rtx and options.targets != {0: "current"}
            gpus = ["RTX 3090", "RTX 4090"] if portable else [driver.gpu]
            return pickle.dumps((version, gpus, profile.pixels, network.graph))

    class OnnxParser:
        def __init__(self, network, logger):
            self.parse = lambda graph: setattr(network, "graph", graph) or True

    class Runtime:
        def __init__(self, logger):
            self.logger = logger
            driver.users.add(self)

        def deserialize_cuda_engine(self, plan):
            driver.enter("deserialise")
            built_by, gpus, profile, graph = pickle.loads(plan)
            if driver.gpu == "H200" and rtx:  # the real library's words
                return refuse(self.logger, "TensorRT-RTX does not support this compute capability")
            if built_by != version or driver.gpu not in gpus:
                return refuse(self.logger, "The engine plan file is not compatible")
            driver.room -= len(graph)
            if driver.room < 0:
                return refuse(self.logger, "Error Code 2: OutOfMemory (no further information)")
            return Engine(self, profile, import_onnxruntime().InferenceSession(graph))

    class Engine:
        device_memory_size_v2 = 4096

        def __init__(self, runtime, profile, session):
            self.runtime, self.logger = weakref.ref(runtime), runtime.logger
            self.profile, self.session = profile, session
            self.names = ["pixels", *(output.name for output in session.get_outputs())]
            self.num_io_tensors, self.get_tensor_name = len(self.names), self.names.__getitem__
            maps = session.run(None, {"pixels": np.zeros((1, 32, 32, 3), np.uint8)})
            self.steps = {n: 32 // m.shape[2] for n, m in zip(self.names[1:], maps, strict=True)}
            driver.users.add(self)

        def __del__(self):
            if self.runtime() is None:
                driver.faults.append("the runtime went before its engine")

        def get_tensor_profile_shape(self, name, index):
            return list(self.profile)

        def create_runtime_config(self):
            return SimpleNamespace(cuda_graph_strategy=None)

        def create_execution_context(self, choice):
            driver.enter("context")
            return Context(self, has_memory=choice != "user")

    class Context:
        def __init__(self, engine, has_memory):
            self.engine, self.has_memory = weakref.ref(engine), has_memory
            self.shape, self.last_run, self.addresses = None, None, {}
            driver.users.add(self)

        def __del__(self):
            if self.engine() is None:
                driver.faults.append("the engine went before its context")

        def set_device_memory(self, address, size):
            driver.get("device memory", address, max(size, Engine.device_memory_size_v2))
            self.has_memory = True

        def set_tensor_address(self, name, address):
            self.addresses[name] = address
            return name in self.engine().names

        def set_input_shape(self, name, shape):
            low, _, high = self.engine().profile
            if (np.clip(shape, low, high) != shape).any():
                return refuse(self.engine().logger, "does not satisfy any profile", False)
            self.shape = tuple(shape)
            return True

        def get_tensor_shape(self, name):
            if name == "pixels" or self.shape is None:
                return self.shape or (-1,) * 4
            step = self.engine().steps[name]
            return self.shape[0], 1, self.shape[1] // step, self.shape[2] // step

        def execute_async_v3(self, stream):
            engine, shape, me = self.engine(), self.shape, weakref.ref(self)
            driver.need(self.has_memory and set(self.addresses) == set(engine.names), "unbound")
            if driver.capture is not None:
                driver.need(not rtx, "TensorRT-RTX captures for itself")
                driver.need(self.last_run == shape, "captured before a first run at this shape")
            self.last_run = shape
            sizes = [np.prod(shape), *(4 * np.prod(self.get_tensor_shape(n)) for n in engine.steps)]
            pixels, *outputs = (
                driver.get("device memory", self.addresses[name], size)[:size]
                for name, size in zip(engine.names, sizes, strict=True)
            )
            session = engine.session

            def run():
                driver.need(me() and me().shape == shape, "its context changed or is gone")
                maps = session.run(None, {"pixels": pixels.reshape(shape)})
                for output, values in zip(outputs, maps, strict=True):
                    output.view(np.float32)[:] = values.ravel()

            driver.enqueue("execute", stream, run)
            return True

    return SimpleNamespace(
        __version__=version,
        ILogger=Logger,
        Builder=Builder,
        OnnxParser=OnnxParser,
        Runtime=Runtime,
        ComputeCapability=SimpleNamespace(CURRENT="current"),
        NetworkDefinitionCreationFlag=SimpleNamespace(STRONGLY_TYPED=1),
        ExecutionContextAllocationStrategy=SimpleNamespace(USER_MANAGED="user"),
        **({"CudaGraphStrategy": SimpleNamespace(WHOLE_GRAPH_CAPTURE=1)} if rtx else {}),
    )
