import pytest

from gpurun.worker.process import cuda

OutOfMemoryError = type("OutOfMemoryError", (RuntimeError,), {})
ChildError = type("ProcessRaisedException", (Exception,), {"__module__": "torch.multiprocessing"})


@pytest.mark.parametrize(
    "error, expected",
    [
        (OutOfMemoryError("Tried to allocate 2 GiB"), True),
        (RuntimeError("CUDA error: out of memory"), True),
        (RuntimeError("Triton Error [CUDA]: out of memory"), True),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"), True),
        (ChildError("Process 1 terminated:\n    x = alloc()\ntorch.OutOfMemoryError: CUDA out of memory."), True),
        (
            ChildError("Process 1 terminated:\n    assert x, 'CUDA out of memory'\nAssertionError: CUDA out of memory"),
            False,
        ),
        (AssertionError("CUDA out of memory"), False),
        (ValueError("CUDA out of memory"), False),
        (pytest.fail.Exception("DID NOT RAISE CUDA out of memory"), False),
        (RuntimeError("the pool ran out of memory"), False),
        (MemoryError(), False),
    ],
)
def test_only_a_device_runs_out_of_memory(error, expected):
    assert cuda.ran_out_of_memory(error) == expected
