"""Start a private Ray on loopback, or join a cluster. Only the broker calls this."""

import json
import os
import secrets
import site
import socket
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from orchestrator.children import ONE_THREAD
from orchestrator.cluster.actor import REAL_HOME_VARIABLE
from orchestrator.cluster.capacity import usable_cpus
from orchestrator.cluster.messages import Setup
from orchestrator.errors import InputError, SwarmfitError

_CONNECT_SECONDS = 5
_JOB_CONFIG = "RAY_JOB_CONFIG_JSON_ENV_VAR"
_HOME_VARIABLES = ("HOME", "USERPROFILE")
_INSTALLERS = {"pip", "uv", "conda", "py_executable"}

# Ray reads these when it is imported.
_ALWAYS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # this process's own address is loopback
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # else `uv run` makes it upload the working folder
}
_LOCAL = {
    "RAY_AUTH_MODE": "token",
    "RAY_enable_metrics_collection": "0",  # nothing reads Ray's own metrics or events
    "RAY_task_events_report_interval_ms": "0",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",  # a GPU stays visible without a reserved share
    "RAY_process_group_cleanup_enabled": "0",  # workers stay in the broker's group
    "RAY_worker_niceness": "5",  # behind the driver; at Ray's 15, any other program starves them
}
_JOINING = {
    "RAY_OVERRIDE_JOB_RUNTIME_ENV": "1",  # `ray job submit` may name py_modules too
    # Without these a wrong address is retried for minutes.
    "RAY_NUM_REDIS_GET_RETRIES": "1",
    "RAY_py_gcs_connect_timeout_s": str(_CONNECT_SECONDS),
    "RAY_gcs_server_request_timeout_seconds": str(_CONNECT_SECONDS),
}


def start_ray(setup: Setup, scratch: Path) -> None:
    if setup.address:
        _join(setup.address, setup.runtime_env)
    else:
        _start_local(setup, scratch)


def _start_local(setup: Setup, scratch: Path) -> None:
    cpus = usable_cpus()
    if setup.workers:
        cpus = min(cpus, setup.workers * setup.cpus_per_actor)
    real_home = {name: os.environ.get(name) for name in _HOME_VARIABLES}
    _isolate_environment(scratch)
    os.environ[REAL_HOME_VARIABLE] = json.dumps(real_home)
    import ray

    ray.init(
        "local",
        num_cpus=cpus,
        num_gpus=None if setup.gpus_per_actor else 0,
        resources={"TPU": 0},  # looking for one asks a cloud's metadata service
        include_dashboard=False,
        log_to_driver=False,
        _temp_dir=str(scratch / "r"),
    )


def _isolate_environment(scratch: Path) -> None:
    # Upper-case settings point at other clusters and tokens; lower-case ones only tune Ray.
    for name in [name for name in os.environ if name.startswith("RAY_") and name.isupper()]:
        del os.environ[name]
    os.environ.setdefault("XDG_CACHE_HOME", str(Path("~/.cache").expanduser()))
    os.environ["PYTHONUSERBASE"] = site.getuserbase()
    # Ray's usage reporter asks which cloud it is in, even when off, unless HOME has this file.
    (scratch / "ray_bootstrap_config.yaml").write_text("{}")
    private = dict.fromkeys(_HOME_VARIABLES, str(scratch))
    private["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
    os.environ.update(_ALWAYS | _LOCAL | ONE_THREAD | private)


def _join(address: str, inherited: dict[str, Any]) -> None:
    if address != "auto":
        _knock(address)
    os.environ.update(_ALWAYS | _JOINING)
    _keep_job_folder_off_workers()
    import ray

    root = Path(__file__).parents[2]
    own_modules = [str(root / "orchestrator"), str(root / "trainers")]
    runtime_env = inherited | {
        "py_modules": [*own_modules, *inherited.get("py_modules", ())],
        # Compiled kernels do travel, and serve nodes of the same CPU type.
        "excludes": [*inherited.get("excludes", ()), "*.pyc"],
        "env_vars": inherited.get("env_vars", {}) | ONE_THREAD,
    }
    try:
        ray.init(address, runtime_env=runtime_env, log_to_driver=False)
    except Exception as error:
        raise SwarmfitError(f"Cannot join the Ray cluster at {address}. {_advice(error)}") from None


def _keep_job_folder_off_workers() -> None:
    """Workers need the folder of `ray job submit` only if their packages are installed from it.

    A node that shares the head's disk would also unpack it again over the running sweep's own.
    """
    job = json.loads(os.environ.get(_JOB_CONFIG, "{}"))
    runtime_env = job.get("runtime_env") or {}
    if "working_dir" in runtime_env and not runtime_env.keys() & _INSTALLERS:
        del runtime_env["working_dir"]
        os.environ[_JOB_CONFIG] = json.dumps(job)


def _knock(address: str) -> None:
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if "://" in address or not host or not port:
        raise InputError(
            f"The Ray address must be HOST:PORT, auto or local, not {address!r}. From outside "
            "the cluster, run swarmfit through `ray job submit`."
        )
    try:
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except OSError as error:
        raise SwarmfitError(
            f"No Ray cluster answers at {address} ({error}). Check --address or RAY_ADDRESS "
            "against what `ray start --head` printed, or pass --address local."
        ) from None


def _advice(error: Exception) -> str:
    said = " ".join(str(error).split())
    if "Version mismatch" in said:
        return f"{said}. Install the cluster's versions here."
    if "No node info found" in str(error.__cause__):
        return (
            "This machine is not one of its nodes. Run swarmfit on a node, or through "
            "`ray job submit`."
        )
    if "Failed to connect" in said:
        return "What answers there is not Ray's head, whose port is 6379 unless you chose another."
    return said
