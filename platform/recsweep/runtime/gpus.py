"""The GPUs on which torch can run. Ray also counts those that it can't, such as a Mac's."""

import ctypes
import json
import os
import subprocess
import sys
from importlib.metadata import version

INSTALL_HINT = (
    "Install a build of torch that suits the GPU and its driver. For an NVIDIA driver before 580, "
    "or a GPU as old as a V100, that is `pip install --upgrade 'torch<2.15' --index-url "
    "https://download.pytorch.org/whl/cu126`."
)
MIN_GPU_SPEEDUP = 2
"""A fit that is expected to gain less stays on the CPU, where its numbers repeat exactly."""


def probe_device(device: str) -> str | None:
    """Return torch's error on `device`, if any. `torch.cuda.is_available` does not reveal it."""
    import torch

    try:
        torch.ones(2, device=device).sum().item()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    return None


def warn_unused_device(device: str, error: str) -> None:
    print(
        f"Note: {device} is not used, as torch can't run on it: {error}. {INSTALL_HINT}",
        file=sys.stderr,
    )


def make_gpu_variables(gpus: list[str]) -> dict[str, str]:
    """Return the variables that restrict Ray and torch to `gpus`, from `find_usable_gpus`."""
    return {_get_visibility_variable(): ",".join(gpus)} if gpus else {}


def find_usable_gpus() -> list[str]:
    """Return GPU ids as in CUDA_VISIBLE_DEVICES. A subprocess probes them, so none stays open."""
    visible = os.environ.get(_get_visibility_variable(), os.environ.get("CUDA_VISIBLE_DEVICES"))
    if visible in ("", "-1") or not _has_driver():
        return []
    probe = subprocess.run([sys.executable, "-P", __file__], capture_output=True, text=True)
    errors = ["it crashed"] if probe.returncode else json.loads(probe.stdout.splitlines()[-1])
    names = visible.split(",") if visible else list(map(str, range(len(errors))))
    for index, error in enumerate(errors):
        if error:
            warn_unused_device(f"cuda:{index}", error)
    return [name for name, error in zip(names, errors, strict=False) if not error]


def _get_visibility_variable() -> str:
    return "HIP_VISIBLE_DEVICES" if _is_rocm_build() else "CUDA_VISIBLE_DEVICES"


def _is_rocm_build() -> bool:
    return "rocm" in version("torch")


def _has_driver() -> bool:
    """Saves importing torch where there is neither NVIDIA's driver nor a build for AMD's."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return _is_rocm_build()
    return True


if __name__ == "__main__":
    import torch

    # Where torch counts none, trying the first gives the reason.
    print(json.dumps([probe_device(f"cuda:{n}") for n in range(torch.cuda.device_count() or 1)]))
