import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import psutil
import pytest

import tierra
from helpers import observe, toy_depth, toy_grid, write_picaso
from tierra import example, kernels

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "silence_logs": 50,
    }
    # Dask leaves OMP_NUM_THREADS=1 in this process's environment, which would reach later tests.
    with (
        patch.dict(os.environ),
        distributed.LocalCluster(**options) as cluster,
        distributed.Client(cluster) as connected,
    ):
        yield connected
    kernels.set_threads(None)


def test_the_protocol_and_grid_reading_on_a_cluster(client, demo, tmp_path, command, monkeypatch):
    prepared = demo[0] / "prepared"
    cluster = ("--scheduler", client.scheduler.address)
    assert (
        command(
            "protocol",
            "--grid",
            prepared / "equilibrium",
            "--external-grid",
            prepared / "disequilibrium",
            *cluster,
            "--output",
            tmp_path / "run",
        )[0]
        == 0
    )
    assert json.loads((tmp_path / "run/report.json").read_text())["files"] == demo[1]["protocol"]["files"]
    monkeypatch.setenv("TIERRA_CACHE", "off")
    for at in range(200):
        write_picaso(tmp_path / f"g/{at}.nc", {"mh": at / 100}, toy_depth(at / 100))
    with distributed.get_task_stream(client) as stream:
        assert (
            command(
                "prepare",
                "--family",
                "custom",
                "--archive",
                tmp_path / "g",
                "--instrument",
                example.SPECTRUM,
                *cluster,
                "--output",
                tmp_path / "far",
            )[0]
            == 0
        )
    assert len(stream.data) > 4
    assert tierra.prepare(tmp_path / "g", example.SPECTRUM, tmp_path / "near", family="custom") == json.loads(
        (tmp_path / "far/manifest.json").read_text()
    )


def test_fit_many_is_the_same_on_threads_and_when_a_worker_is_killed(client):
    data = observe(toy_depth(0.5, 1))
    depths = data.depth + data.sigma * np.random.default_rng(0).standard_normal((640, 40))
    workers = client.run(os.getpid)
    killed = []
    done = threading.Event()

    def kill_a_busy_worker():
        while not killed and not done.wait(0.01):
            for address in [address for address, tasks in client.processing().items() if tasks][:1]:
                time.sleep(0.1)
                psutil.Process(workers[address]).kill()
                killed.append(address)

    (killer := threading.Thread(target=kill_a_busy_worker)).start()
    try:
        far = tierra.fit_many(
            toy_grid(), data, depths, self_test=False, executor=client.get_executor(pure=False)
        )
    finally:
        done.set()
        killer.join()
    assert killed
    with ThreadPoolExecutor(3) as pool:
        for executor in (None, pool):
            near = tierra.fit_many(toy_grid(), data, depths, self_test=False, executor=executor)
            for key in ("estimate", "lower", "upper", "accepted", "log_evidence"):
                np.testing.assert_array_equal(getattr(near, key), getattr(far, key))


def test_blas_is_limited_whatever_the_environment_now_says(monkeypatch):
    from threadpoolctl import threadpool_info, threadpool_limits

    from tierra.tasks import single_threaded_blas

    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    with threadpool_limits(2, user_api="blas"), single_threaded_blas():
        assert {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"} <= {1}
