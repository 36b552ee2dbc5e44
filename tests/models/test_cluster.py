"""A real two-node Ray cluster on loopback."""

import os
import signal
import socket

import pytest
from passes import results
from support import command, contents, finish, start
from tiny import open_runner, save_adapter

from depthprobe import DepthprobeError
from depthprobe.models.engine.cluster import Cluster
from depthprobe.models.engine.tasks import NextToken
from depthprobe.models.knockout import Input

pytestmark = pytest.mark.slow
# Read on import. They keep Ray on loopback, and silent.
os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")
ray = pytest.importorskip("ray")


@pytest.fixture
def client_port():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        return listening.getsockname()[1]


@pytest.fixture
def address(monkeypatch, client_port):
    from ray.cluster_utils import Cluster as Nodes

    # Ray's dashboard process asks cloud metadata addresses where it runs, even with statistics off.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
    node = {
        "num_cpus": 1,
        "num_gpus": 0,
        "node_ip_address": "127.0.0.1",
        "object_store_memory": 2**27,
    }
    head = {**node, "include_dashboard": False, "ray_client_server_port": client_port}
    nodes = Nodes(initialize_head=True, head_node_args=head)
    nodes.add_node(**node)
    yield nodes.address
    ray.shutdown()
    nodes.shutdown()


def test_a_cluster_that_loses_a_worker_gives_the_local_bytes(
    tiny_run, tmp_path, address, monkeypatch
):
    arguments, expected = tiny_run
    run, places, chunks = Cluster.run, [], []

    def losing_a_worker(self, task, inputs):
        if not places:
            where = lambda _: (os.getpid(), ray.get_runtime_context().get_node_id())  # noqa: E731
            places.extend(ray.get([worker.__ray_call__.remote(where) for worker in self._workers]))
        for finished in run(self, task, inputs):
            chunks.append(len(self._workers))
            if len(chunks) == 1:
                os.kill(places[0][0], signal.SIGKILL)
            yield finished

    monkeypatch.setattr(Cluster, "run", losing_a_worker)
    monkeypatch.setenv("DEPTHPROBE_RAY", address)
    result = command(*arguments, "--out", tmp_path)
    assert result.code == 0, result.text
    assert len({node for _, node in places}) == 2
    assert (chunks[0], min(chunks)) == (2, 1)
    assert contents(tmp_path) == contents(expected)


def test_workers_get_an_adapter_and_its_base(checkpoint, tmp_path, address):
    pytest.importorskip("peft")
    save_adapter(tuned := tmp_path / "tuned", checkpoint("neox"))
    expected = results(open_runner(tuned, tmp_path))
    assert expected != results(open_runner(checkpoint("neox"), tmp_path))
    assert results(open_runner(tuned, tmp_path, ray=address)) == expected


def test_a_client_with_no_ray_process_of_its_own_gives_the_local_bytes(
    tiny_run, tmp_path, address, client_port
):
    arguments, expected = tiny_run
    client = {"DEPTHPROBE_RAY": f"ray://127.0.0.1:{client_port}", "RAY_TMPDIR": str(tmp_path)}
    finish(start(*arguments, "--out", tmp_path / "out", **client))
    assert contents(tmp_path / "out") == contents(expected)


def test_a_client_connects_again_and_its_workers_get_its_code(
    checkpoint, tmp_path, address, client_port, monkeypatch
):
    init, aborted = ray.init, [ConnectionAbortedError()]

    def aborted_once(*arguments, **options):
        if aborted:
            raise aborted.pop()
        return init(*arguments, **options)

    monkeypatch.setattr(ray, "init", aborted_once)
    with open_runner(checkpoint("llama"), tmp_path, ray=f"ray://127.0.0.1:{client_port}") as runner:
        runner.collect(NextToken((0,)), [Input((1, 2))])
        place = ray.remote(num_cpus=0)(lambda: __import__("depthprobe").__file__)
        assert "py_modules" in ray.get(place.remote())
        with pytest.raises(DepthprobeError, match="past its context"):
            runner.collect(NextToken((0,)), [Input((1,) * 2000)])
