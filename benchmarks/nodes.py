"""A real Ray cluster of several nodes on loopback, for the kill benchmark and the tests.

Each node is this file run as a process group of its own, so it can be killed whole and can have
its own environment. `ray start` is not used because it listens beyond loopback.
"""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, Self


class Node:
    def __init__(self, environment: dict[str, str], parameters: dict[str, Any]) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", __file__, json.dumps(parameters)],
            env=environment,
            cwd=environment["HOME"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )

    def started(self) -> dict[str, str]:
        """Wait for the node, and return its address, id and dashboard."""
        assert self.process.stdout
        facts: dict[str, str] = json.loads(self.process.stdout.readline())
        return facts

    def kill(self) -> None:
        if self.process.returncode is None:
            with self.process, suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)


class Cluster:
    """A head with no CPUs. Clients need `environment`, which holds the token."""

    def __init__(self, *, dashboard: bool = False, **node_environment: str) -> None:
        self._home = Path(tempfile.mkdtemp(prefix="rc-", dir="/tmp"))
        (self._home / "ray_bootstrap_config.yaml").write_text("{}")  # no cloud metadata request
        self.environment = {
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        self._node_environment = node_environment | {
            "HOME": str(self._home),
            "RAY_process_group_cleanup_enabled": "0",
            "RAY_worker_niceness": "0",
            "RAY_enable_worker_prestart": "0",
            "RAY_prestart_worker_first_driver": "0",
            "RAY_health_check_initial_delay_ms": "0",  # notice a dead node in 2 s, not 14
            "RAY_health_check_period_ms": "300",
        }
        self._nodes: list[Node] = []
        self.head = self._start(
            {}, num_cpus=0, num_gpus=0, include_dashboard=dashboard, dashboard_port=_free_port()
        )
        facts = self.head.started()
        self.address, self.dashboard = facts["address"], f"http://{facts['dashboard']}"

    def add_node(self, cpus: int = 1, gpus: int = 0, **environment: str) -> Node:
        """Returns while the node is still starting."""
        return self._start(environment, num_cpus=cpus, num_gpus=gpus, gcs_address=self.address)

    def _start(self, environment: dict[str, str], **parameters: Any) -> Node:
        environment = os.environ | self.environment | self._node_environment | environment
        folder = self._home / str(len(self._nodes))  # nodes share no files
        self._nodes.append(Node(environment, parameters | {"temp_dir": str(folder)}))
        return self._nodes[-1]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for node in self._nodes:
            node.kill()
        shutil.rmtree(self._home, ignore_errors=True)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def _be_node(parameters: dict[str, Any]) -> None:
    from ray._private.node import Node as RayNode
    from ray._private.parameter import RayParams
    from ray._private.utils import write_ray_address

    settings = RayParams(
        resources={"TPU": 0},
        object_store_memory=200 * 2**20,
        no_monitor=True,
        include_log_monitor=False,
        dashboard_agent_listen_port=0,
        **parameters,
    )
    node = RayNode(settings, head="gcs_address" not in parameters, shutdown_at_exit=False)
    # Without this file a submitted job joins whichever Ray it finds on the machine.
    write_ray_address(node.gcs_address, parameters["temp_dir"])
    facts = {"address": node.gcs_address, "id": node.node_id, "dashboard": node.webui_url}
    print(json.dumps(facts), flush=True)
    sys.stdin.read()  # ends when whoever started the node does


if __name__ == "__main__":
    try:
        _be_node(json.loads(sys.argv[1]))
    except BaseException:
        traceback.print_exc()
    os.killpg(0, signal.SIGKILL)
