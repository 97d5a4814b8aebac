"""ONNX Runtime on the model that `baton export` writes, fully optimized and with bound buffers.

Needs the packages onnxruntime and numpy.
"""

import subprocess

import numpy as np
import onnxruntime

from . import Job, Runner


def runners(job: Job) -> list[Runner]:
    assert job.model
    exported, example = job.model.with_suffix(".onnx"), "x".join(map(str, job.shape[1:]))
    command = [str(job.programs / "baton"), "export", str(job.model), f"--out={exported}", f"--input={example}"]
    subprocess.run(command, check=True, capture_output=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job.threads
    session = onnxruntime.InferenceSession(exported, options)
    x = np.random.default_rng(0).standard_normal(job.shape, np.float32)
    y = session.run(None, {"input": x})[0]

    def run(count: int) -> None:
        binding = session.io_binding()
        binding.bind_cpu_input("input", x)
        binding.bind_output("output", "cpu", 0, y.dtype, y.shape, y.ctypes.data)
        for _ in range(count):
            session.run_with_iobinding(binding)

    return [run]
