"""Counters as people paste them."""

import json
from pathlib import Path

import pytest

import nicsim
from nicsim import InputError
from nicsim.diagnosing.evidence import Evidence

LAYOUTS = Path(__file__).parent / "counters/layouts"
EXPECTED = json.loads((LAYOUTS / "expected.json").read_text())


def host(text, seconds=None):
    Path("pasted.txt").write_text(text)
    return Evidence(["pasted.txt"], None, seconds)


def within(expected, read):
    """Whether all that is expected was read. More may have been."""
    if isinstance(expected, dict) and expected:
        return all(key in read and within(value, read[key]) for key, value in expected.items())
    if isinstance(expected, list):
        return len(expected) == len(read) and all(map(within, expected, read))
    return expected == read


@pytest.mark.parametrize("name", EXPECTED)
def test_every_layout_gives_its_values(name):
    [reading] = nicsim.import_files(LAYOUTS / name).readings
    for key, value in EXPECTED[name]["values"].items():
        assert within(value, reading.values[key]), key
    if drops := EXPECTED[name]["values"].get("drop_counters"):
        assert reading.values["drop_counters"] == drops


UDP = {
    "/proc/net/snmp": (
        "Udp: InDatagrams NoPorts InErrors OutDatagrams RcvbufErrors SndbufErrors\n"
        "Udp: 9000 0 1000 5 1000 0\n"
    ),
    "nstat": "#kernel\nUdpInDatagrams   9000   0.0\nUdpRcvbufErrors   1000   0.0\n",
    "grepped nstat": "UdpInDatagrams   9000   0.0\nUdpRcvbufErrors   1000   0.0\n",
    "netstat": "Udp:\n    9000 packets received\n    1000 receive buffer errors\n",
    "old netstat": "Udp:\n    9000 packets received\n    RcvbufErrors: 1000\n",
    "mail": (
        "> $ netstat -su\n> Udp:\n>     9000 packets received\n>     1000 receive buffer errors\n"
    ),
    "markdown": "I see:\n```\nUdpInDatagrams 9000 0.0\nUdpRcvbufErrors 1000 0.0\n```\nWhy?\n",
    "windows": "UdpInDatagrams\t9000\t0.0\r\n\r\nUdpRcvbufErrors\t1000\t0.0\r\n",
}


@pytest.mark.parametrize("text", UDP.values(), ids=UDP)
def test_each_tool_gives_the_same_counter(workdir, text):
    read = host(text)
    assert [read.snmp(name).amount for name in ("UdpInDatagrams", "UdpRcvbufErrors")] == [
        9000,
        1000,
    ]


LINK = {
    "ip": """\
2: eth0: <BROADCAST,MULTICAST,UP,LOWER_UP> mtu 1500 qdisc mq state UP mode DEFAULT qlen 1000
    link/ether 02:00:00:00:00:01 brd ff:ff:ff:ff:ff:ff
    RX:  bytes packets errors dropped  missed   mcast
      64000000  500000      0      70       0       0
    TX:  bytes packets errors dropped carrier collsns
          1000      10      0       3       0       0
""",
    "ifconfig": """\
eth0: flags=4163<UP,BROADCAST,RUNNING,MULTICAST>  mtu 1500
        RX packets 500000  bytes 64000000 (61.0 MiB)
        RX errors 0  dropped 70  overruns 0  frame 0
        TX packets 10  bytes 1000 (1000.0 B)
        TX errors 0  dropped 3 overruns 0  carrier 0  collisions 0
""",
    "grepped /proc/net/dev": "  eth0:64000000  500000 0 70 0 0 0 0 1000 10 0 3 0 0 0 0\n",
}


@pytest.mark.parametrize("text", LINK.values(), ids=LINK)
def test_each_tool_gives_the_same_link(workdir, text):
    [nic] = host(text).nics
    assert (nic.name, nic.received.amount, nic.mean_bytes("rx")) == ("eth0", 500_000, 128)
    assert nic.link["tx_dropped"].amount == 3


def twice(before, after, between="$ sleep 10\n"):
    def reading(count):
        return f"$ ethtool -S eth0 | grep missed\n     rx_missed_errors: {count}\n"

    return reading(before) + between + reading(after)


def missed(read):
    return read.nics[0].card["rx_missed_errors"]


def test_two_readings_give_a_rate(workdir):
    figure = missed(host(twice(1000, 1500)))
    assert (figure.amount, figure.per_s, figure.total) == (500, 50, 1500)


def test_dates_give_the_time_between(workdir):
    first, second = (f"$ date\nTue Mar  3 10:{at} UTC 2026\n" for at in ("00:50", "01:10"))
    assert missed(host(first + twice(1000, 1500, second))).per_s == 25


def test_the_time_between_is_unknown_unless_it_is_given(workdir):
    assert missed(host(twice(1000, 1500, ""))).per_s is None
    assert missed(host(twice(1000, 1500, ""), seconds=5)).per_s == 100


def test_a_counter_of_32_bits_wraps(workdir):
    read = host(twice(2**32 - 100, 400))
    assert (missed(read).amount, read.counters.notes) == (500, [])


def test_a_counter_that_was_reset_counts_from_there(workdir):
    read = host(twice(1_000_000, 400))
    assert missed(read).amount == 400
    assert "reset" in read.counters.notes[0]


def test_one_output_pasted_twice_is_one_reading(workdir):
    figure = missed(host(twice(1000, 1000, "")))
    assert (figure.amount, figure.fresh) == (1000, False)


def test_an_output_that_is_cut_short_keeps_its_whole_lines(workdir):
    [nic] = host(LINK["ip"].rpartition("10      0")[0]).nics
    assert nic.received.amount == 500_000
    assert "tx_dropped" not in nic.link


def test_too_many_counters_are_refused(workdir, monkeypatch):
    monkeypatch.setattr("nicsim.importing.counters.scanner.MAX_COUNTS", 3)
    with pytest.raises(InputError, match=r"pasted\.txt.*counters"):
        host(UDP["nstat"] * 2)


def test_settings_alone_are_no_counters(workdir):
    with pytest.raises(InputError, match="holds no counters"):
        host("net.core.rmem_default = 212992\n")
