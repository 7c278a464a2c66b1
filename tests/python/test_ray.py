import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
NO_NAMESPACE = 77


def test_ray_in_a_namespace_with_only_loopback():
    pytest.importorskip("ray.data", reason="Ray is not installed")
    # The S3 server has to live in the same namespace.
    server = [ROOT / ".ci/s3-server"] if "TATAMI_TEST_S3" in os.environ else []
    command = [ROOT / ".ci/loopback-only", *server, sys.executable, "-m", "pytest", "-q", "-rs", ROOT / "tests/ray"]
    status = subprocess.run(command, check=False, timeout=900).returncode
    if status == NO_NAMESPACE:
        pytest.skip("no network namespace can be made here, and Ray must not reach the network")
    assert status == 0
