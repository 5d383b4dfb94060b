import shutil

import pytest

from benchmarks.loopback import contacts, trace_sweep

V4 = '{sa_family=AF_INET, sin_port=htons(%d), sin_addr=inet_addr("%s")}, 16) = 0'
V6 = '{sa_family=AF_INET6, sin6_port=htons(9), inet_pton(AF_INET6, "%s", &sin6_addr)}, 28) = 0'


@pytest.mark.parametrize(
    ("line", "verdicts"),
    [
        ("7 connect(3<TCP:[11]>, " + V4 % (80, "192.0.2.1"), [False]),
        ("7 connect(3<TCP:[11]>, " + V4 % (80, "127.0.0.1"), [True]),
        ('7 sendto(3<UDP:[11]>, "x", 1, 0, ' + V4 % (53, "127.0.0.53"), [False]),
        ("7 connect(3<TCPv6:[11]>, " + V6 % "::ffff:127.0.0.1", [True]),
        ("7 connect(3<TCPv6:[11]>, " + V6 % "2001:db8::1", [False]),
        ("7 bind(3<UDP:[11]>, " + V4 % (9, "0.0.0.0"), [False]),
        ("7 bind(3<TCP:[11]>, " + V4 % (0, "0.0.0.0"), []),
        ("7 listen(3<TCP:[0.0.0.0:8265]>, 128) = 0", [False]),
        ("7 listen(3<TCPv6:[[::]:8265]>, 128) = 0", [False]),
        ("7 listen(3<TCPv6:[[::ffff:127.0.0.1]:8265]>, 128) = 0", [True]),
    ],
)
def test_the_trace_is_judged_rightly(line, verdicts):
    assert [contact.on_loopback for contact in contacts([line])] == verdicts


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_sweep_stays_on_loopback_by_itself(tmp_path):
    options = "--trials 2 --seeds 1 --workers 1 --set recipe=psobp --set folds=1 --set local=ray"
    seen = trace_sweep(tmp_path, *options.split())
    assert {"connect", "listen"} <= {contact.action for contact in seen if contact.port}
    assert [contact for contact in seen if not contact.on_loopback] == []
