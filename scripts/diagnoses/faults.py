"""Random hosts with one fault each."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any

import nicsim
from nicsim.importing.scenario_file import to_toml

Settings = dict[str, Any]

_DRIVERS = ("ixgbe", "i40e", "ice", "mlx5", "bnxt")
_AMPLE = 2**25


@dataclass(frozen=True)
class Fault:
    """A scenario, and what is wrong with it."""

    cause: str
    settings: Settings
    counter: str = ""
    """What counts its loss, where TCP repairs that."""

    def run(self, changes: Settings | None = None) -> nicsim.Result:
        return nicsim.run(nicsim.Scenario.parse(to_toml(self.settings | (changes or {}))))

    def loss(self, result: nicsim.Result) -> float:
        """In percent, of the messages or of the frames."""
        if self.counter:
            return float(100 * result[f"counters.{self.counter}"] / result["counters.rx_packets"])
        return float(result["loss_pct"] + result["queue_growth_pct"])


def _between(random: Random, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def _lasting(seconds: float) -> Settings:
    return {"warmup": "0s", "duration": f"{seconds:.4f}s"}


def _host(random: Random, rate: float) -> Settings:
    return {
        "cpu.cores": random.choice([4, 8, 16]),
        "cpu.max_cstate": random.choice(["C1", "C1E"]),
        "costs.scale": round(_between(random, 0.7, 1.5), 2),
        "kernel.version": random.choice(["5.15", "6.1", "6.12"]),
        "kernel.rmem_default": 212992,
        "kernel.rmem_max": 212992,
        "link.speed": 10_000,
        "nic.driver": random.choice(_DRIVERS),
        "nic.queues": random.choice([1, 2, 4]),
        "nic.rx_ring": 4096 if random.random() < 0.5 else 1024,
        "nic.rx_usecs": random.choice([10, 20, 50]),
        "nic.udp_hash": "sdfn",
        "traffic.pattern": "poisson",
        "traffic.rate": round(rate),
        "traffic.payload": random.choice([64, 200, 600, 1200]),
        "traffic.flows": 256,
    } | _lasting(min(150_000 / rate, 3))


def _reader(random: Random, busy: float) -> Settings:
    rate = _between(random, 20e3, 150e3)
    return _host(random, rate) | {"app.threads": 1, "app.work": f"{busy * 1e6 / rate:.2f}us"}


def _socket_bursts(random: Random) -> Fault:
    host = _reader(random, random.uniform(0.1, 0.4)) | {"traffic.payload": 1200}
    burst = round(_between(random, 200, 3000))
    return Fault("socket_buffer", host | {"traffic.pattern": "burst", "traffic.burst": burst})


def _socket_stalls(random: Random) -> Fault:
    every = _between(random, 30, 400)
    stall = {
        "app.stall_every": f"{every:.0f}ms",
        "app.stall": f"{every * random.uniform(0.05, 0.3):.1f}ms",
    }
    return Fault("socket_buffer", _reader(random, random.uniform(0.05, 0.3)) | stall)


def _socket_tiny(random: Random) -> Fault:
    host = _reader(random, random.uniform(0.1, 0.4))
    return Fault("socket_buffer", host | {"app.so_rcvbuf": random.choice([2048, 4096, 8192])})


def _slow_reader(random: Random) -> Fault:
    return Fault("reader_overload", _reader(random, random.uniform(1.05, 2)))


def _quota(random: Random) -> Fault:
    busy = random.uniform(0.3, 0.6)
    quota = round(busy * random.uniform(0.5, 0.95) * 100) * 1000
    return Fault("cpu_quota", _reader(random, busy) | {"app.cpu_quota": quota})


def _able_readers(random: Random, rate: float) -> Settings:
    readers = {"app.threads": 8, "app.reuseport": True, "app.batch": 32, "cpu.cores": 16}
    return _host(random, rate) | readers | {"kernel.rmem_default": _AMPLE, "traffic.payload": 64}


def _pauses(random: Random, rate: float, held: int) -> Settings:
    """The CPUs stop for longer than `held` packets take to come."""
    stall = held * random.uniform(1.5, 5) / rate
    every = stall * random.uniform(5, 20)
    pauses = {"cpu.stall": f"{stall * 1e6:.0f}us", "cpu.stall_every": f"{every * 1e6:.0f}us"}
    return pauses | _lasting(max(4.5 * every, 100_000 / rate))


def _ring(random: Random) -> Fault:
    rate, ring = _between(random, 50e3, 300e3), random.choice([256, 512])
    host = _able_readers(random, rate) | {"nic.rx_ring": ring, "nic.queues": 1}
    if random.random() < 0.5:
        return Fault("nic_ring", host | _pauses(random, rate, ring))
    return Fault(
        "nic_ring",
        host | {"traffic.pattern": "burst", "traffic.burst": round(ring * random.uniform(2, 6))},
    )


def _backlog(random: Random) -> Fault:
    rate = _between(random, 50e3, 300e3)
    host = _able_readers(random, rate) | {
        "kernel.rps_cpus": [15],
        "kernel.netdev_max_backlog": 1000,
    }
    return Fault("backlog", host | _pauses(random, rate, 1000) | {"cpu.stall_cpus": [15]})


def _flood(random: Random) -> Settings:
    """Firewall rules make each packet dear."""
    host = _able_readers(random, _between(random, 500e3, 1500e3))
    return host | {"costs.ip_rx": f"{random.uniform(1.1, 2) * 1e9 / host['traffic.rate']:.0f}ns"}


def _softirq(random: Random) -> Fault:
    return Fault("softirq_cpu", _flood(random) | {"nic.queues": 1})


def _affinity(random: Random) -> Fault:
    queues = random.choice([4, 8])
    return Fault(
        "irq_affinity", _flood(random) | {"nic.queues": queues, "nic.irq_cpus": [0] * queues}
    )


def _skew(random: Random) -> Fault:
    host = _flood(random) | {"nic.queues": 8}
    if random.random() < 0.5:
        return Fault("rss_skew", host | {"nic.rss_table": [0] * 128})
    return Fault(
        "rss_skew", host | {"nic.driver": "ixgbe", "nic.udp_hash": "sd", "traffic.sources": 1}
    )


def _sender(random: Random, rate: float, burst: float) -> Settings:
    source = {
        "app.kind": "source",
        "app.so_sndbuf": _AMPLE,
        "kernel.wmem_max": _AMPLE,
        "app.batch": 32,
    }
    bursts = {"traffic.pattern": "burst", "traffic.burst": round(burst), "traffic.flows": 1}
    return (
        _host(random, rate)
        | source
        | bursts
        | {"traffic.payload": 1200, "link.speed": 1000, "nic.queues": 1}
    )


def _qdisc(random: Random) -> Fault:
    limit = random.choice([100, 300, 1000])
    host = _sender(random, _between(random, 10e3, 50e3), limit * random.uniform(2, 8))
    if random.random() < 0.6:
        return Fault("qdisc_limit", host | {"qdisc.kind": "pfifo", "qdisc.limit": limit})
    rate = round(host["traffic.rate"] * 1242 * 8 * random.uniform(0.6, 0.95), -6)
    shaper = {
        "qdisc.kind": "tbf",
        "qdisc.rate": rate,
        "qdisc.burst": 32768,
        "qdisc.limit": limit * 1024,
    }
    return Fault("qdisc_limit", host | shaper | {"traffic.pattern": "poisson"})


def _flow_limit(random: Random) -> Fault:
    host = _sender(random, _between(random, 10e3, 50e3), _between(random, 200, 2000))
    return Fault(
        "fq_flow_limit", host | {"qdisc.kind": "fq", "qdisc.flow_limit": 100, "qdisc.limit": 10000}
    )


def _tun(random: Random) -> Fault:
    length = random.choice([100, 500])
    host = _sender(random, _between(random, 10e3, 50e3), length * random.uniform(2, 8))
    relay = {
        "app.network": "tun",
        "app.txqueuelen": length,
        "app.relay_work": f"{random.uniform(3, 8):.1f}us",
    }
    return Fault("tx_queue", host | relay | {"link.speed": 10_000})


def _connections(random: Random) -> Settings:
    server = {"app.kind": "echo", "app.socket": "tcp", "app.wait": "epoll", "link.delay": 100}
    clients = {"traffic.requests_per_connection": 1, "traffic.flows": 10_000}
    return (
        _host(random, _between(random, 1000, 4000)) | server | clients | {"kernel.somaxconn": 4096}
    )


def _accept(random: Random) -> Fault:
    host, backlog = _connections(random), random.choice([10, 50, 128])
    stall = backlog * random.uniform(1.5, 5) / host["traffic.rate"]
    stalls = {
        "app.stall": f"{stall * 1e6:.0f}us",
        "app.stall_every": f"{stall * random.uniform(3, 10) * 1e6:.0f}us",
    }
    return Fault("accept_queue", host | stalls | {"app.backlog": backlog}, "ListenOverflows")


def _conntrack(random: Random) -> Fault:
    table = {"kernel.conntrack": True, "kernel.nf_conntrack_max": random.choice([65536, 131072])}
    return Fault("conntrack_full", _connections(random) | table, "conntrack_drop")


def _allowance(random: Random) -> Fault:
    host = _able_readers(random, _between(random, 100e3, 500e3))
    limit = round(host["traffic.rate"] * random.uniform(0.5, 0.95))
    return Fault(
        "cloud_allowance",
        host | {"nic.driver": "ena", "nic.pps_allowance": limit, "nic.udp_hash": "auto"},
    )


def _path(random: Random) -> Fault:
    sender = {
        "app.kind": "source",
        "app.socket": "tcp",
        "traffic.rate": "line",
        "traffic.pattern": "constant",
    }
    path = {
        "path.rate": 100,
        "path.buffer": 2**24,
        "link.delay": random.choice([500, 2000]),
        "path.loss": round(_between(random, 0.005, 0.03), 4),
    }
    host = _host(random, 50_000) | sender | path | {"traffic.flows": 1, "traffic.payload": 65536}
    return Fault("path_loss", host, "TcpRetransSegs")


_KINDS: list[Callable[[Random], Fault]] = [
    *(_socket_bursts, _socket_stalls, _socket_tiny, _slow_reader, _quota, _ring, _backlog),
    *(
        _softirq,
        _affinity,
        _skew,
        _qdisc,
        _flow_limit,
        _tun,
        _accept,
        _conntrack,
        _allowance,
        _path,
    ),
]
KINDS = len(_KINDS)


def faulty_host(seed: int) -> tuple[Fault, nicsim.Result]:
    """The kinds come in turn. A draw that Linux would refuse, or that loses little, is repeated."""
    random = Random(seed)
    for _ in range(50):
        fault = _KINDS[seed % KINDS](random)
        try:
            result = fault.run()
        except nicsim.InputError:
            continue
        if fault.loss(result) >= 0.3:
            return fault, result
    raise RuntimeError(f"seed {seed} gives no faulty host")
