"""These tests start Ray, so they run only under .ci/loopback-only. tests/python/test_ray.py sees to that."""

import os
import socket

import pytest

if [name for _, name in socket.if_nameindex()] != ["lo"] or os.environ.get("RAY_USAGE_STATS_ENABLED") != "0":
    collect_ignore_glob = ["*"]


@pytest.fixture(scope="session", autouse=True)
def cluster():
    import ray

    ray.init(address="local", num_cpus=2, include_dashboard=False, object_store_memory=200 << 20, log_to_driver=False)
    ray.data.DataContext.get_current().enable_progress_bars = False
    yield
    ray.shutdown()
