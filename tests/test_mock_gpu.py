"""The GPU's tests, on a mock. They run in a process of their own, because it changes torch."""

import os
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).parent


def on_mock(*arguments):
    environment = os.environ | {"PYTHONPATH": str(TESTS)}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)


def test_the_mock_refuses_what_a_gpu_would():
    done = on_mock("-c", "import mock_gpu, torch; torch.ones(2, device='mock') + torch.ones(2)")
    assert "both the device and the CPU" in done.stderr


def test_every_tensor_is_on_the_right_device(empty_cache):
    done = on_mock(
        "-m", "pytest", "-p", "mock_gpu", "-p", "no:cacheprovider", TESTS / "test_cuda.py"
    )
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout
