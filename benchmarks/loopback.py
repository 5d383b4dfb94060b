"""Show that a default sweep and its UI stay on loopback.

    python benchmarks/loopback.py [OPTIONS FOR SWEEP]

Without options the sweep has --time 40, which is long enough to run on Ray.
Traces every process of both commands with strace and lists each address that one connected to,
sent to or listened on. Exit status 1 if any lies beyond loopback. Ray's and MLflow's variables are
unset and HOME is empty, so whatever keeps them on loopback is swarmfit's own doing.
"""

import ipaddress
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

SWARMFIT = str(Path(sys.executable).with_name("swarmfit"))
DNS = 53

_CALL = re.compile(r"\d+ +(\w+)\(\d+<([\w-]+)")
_INTERNET = re.compile(r'port=htons\((\d+)\).*?(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"')
_FILE = re.compile(r'sun_path=@?"([^"]+)"')
_LISTENING = re.compile(r"<TCP(?:v6)?:\[\[?([^\]]+)\]?:(\d+)\]>")


class Contact(NamedTuple):
    action: str
    host: str
    port: int | None  # None for a socket file

    @property
    def on_loopback(self) -> bool:
        if self.port is None:
            return True
        # A resolver on loopback would pass the question on.
        address = ipaddress.ip_address(self.host.removeprefix("::ffff:"))
        return address.is_loopback and self.port != DNS


def contacts(trace: Iterable[str]) -> Iterable[Contact]:
    for line in trace:
        if not (match := _CALL.match(line)):
            continue
        call, protocol = match.groups()
        if call == "listen" and protocol.startswith("TCP"):
            bound = _LISTENING.search(line)  # if it is not, the kernel binds every interface
            yield Contact("listen", *((bound[1], int(bound[2])) if bound else ("0.0.0.0", 0)))
        elif call != "bind" or protocol.startswith("UDP"):  # a bound TCP socket hears nothing yet
            yield from (Contact(call, host, int(port)) for port, host in _INTERNET.findall(line))
            yield from (Contact(call, path, None) for path in _FILE.findall(line))


def _traced(folder: Path, command: str, *arguments: object) -> psutil.Popen:
    (folder / "home").mkdir(exist_ok=True)
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("RAY_", "MLFLOW_"))}
    calls = "trace=connect,bind,listen,sendto,sendmsg,sendmmsg"
    strace = ["strace", "-f", "--seccomp-bpf", "-yy", "-e", calls, "-o", f"{command}.trace"]
    return psutil.Popen(
        [*strace, SWARMFIT, command, *map(str, arguments)],
        cwd=folder,
        env=environment | {"HOME": str(folder / "home")},
        stdout=subprocess.DEVNULL,
    )


def write_table(path: Path, rows: int = 400) -> None:
    x = np.random.default_rng(0).uniform(-2, 2, (rows, 4))
    y = np.column_stack([np.sin(x[:, 0]) + x[:, 1] * x[:, 2], 100 * np.tanh(x[:, 3] - x[:, 0])])
    np.savetxt(path, np.hstack([x, y]), "%.6f", ",", header="a,b,c,d,y,z", comments="")


def trace_sweep(folder: Path, *options: str) -> Counter[Contact]:
    write_table(folder / "table.csv")
    if _traced(folder, "sweep", "table.csv", "--targets", "y,z", "--out", "run", *options).wait():
        raise RuntimeError("The sweep failed.")
    return Counter(contacts((folder / "sweep.trace").read_text().splitlines()))


def trace_ui(folder: Path) -> Counter[Contact]:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    strace = _traced(folder, "ui", "run", "--port", port)
    try:
        for page in ("/", "/ajax-api/2.0/mlflow/experiments/search?max_results=5"):
            while _status(port, page) != 200:
                if strace.poll() is not None:
                    raise RuntimeError("The UI ended.")
                time.sleep(0.2)
    finally:
        for ui in strace.children() if strace.poll() is None else []:
            ui.send_signal(signal.SIGTERM)
        strace.wait()
    return Counter(contacts((folder / "ui.trace").read_text().splitlines()))


def _status(port: int, page: str) -> int | None:
    with suppress(OSError), closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("GET", page)
        return connection.getresponse().status
    return None


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        seen = {
            "sweep": trace_sweep(Path(folder), *sys.argv[1:] or ["--time=40"]),
            "ui": trace_ui(Path(folder)),
        }
    beyond = 0
    for command, counts in seen.items():
        print(f"swarmfit {command}")
        for contact, count in sorted(counts.items(), key=str):
            where = contact.host if contact.port is None else f"{contact.host} port {contact.port}"
            verdict = "" if contact.on_loopback else "  BEYOND LOOPBACK"
            beyond += not contact.on_loopback
            print(f"  {count:5} x {contact.action:8} {where}{verdict}")
    print(f"{beyond} addresses beyond loopback")
    return 1 if beyond else 0


if __name__ == "__main__":
    sys.exit(main())
