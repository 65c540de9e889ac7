"""Random scenarios of the kinds that users write, for testing searches and explanations.

They are short, and the same seed always gives the same one. `python random_scenarios.py SEED`
prints it.
"""

import random
import sys
from typing import Any

import tomlkit

import nicsim

Table = dict[str, Any]
_SOCKETS = ["udp"] * 5 + ["tcp"] * 3 + ["packet_v2", "packet_v3", "xdp_copy", "xdp_zerocopy"]
_VERDICTS = ["xdp_drop", "xdp_tx", "xdp_redirect", "filter_drop", "ip_forward", "ip_forward"]


def random_scenario(seed: int, *, streams: int = 1) -> nicsim.Scenario:
    """Each stream has a rate, between 50 thousand and 5 million a second, and never ends."""
    return nicsim.Scenario.parse(random_text(seed, streams=streams), f"random scenario {seed}")


def random_text(seed: int, *, streams: int = 1) -> str:
    """The same as TOML. One stream and its app are plain tables; several are s0, s1 and so on."""
    dice = random.Random(seed)
    while True:
        text = tomlkit.dumps(_Writer(dice).scenario(streams) | {"seed": seed})
        try:
            nicsim.Scenario.parse(text).check()
        except nicsim.InputError:
            continue  # Linux or the driver would refuse this combination.
        return text


class _Writer:
    def __init__(self, dice: random.Random) -> None:
        self._dice = dice
        self._veth = self._chance(0.08)
        self._mirror = self._veth or self._chance(0.15)
        self._cores = dice.choice([2, 4] if self._veth else [1, 2, 2, 4, 4, 8])
        self._queues = 1 if self._veth else min(self._cores, dice.choice([1, 1, 2, 4]))

    def scenario(self, streams: int) -> Table:
        pairs = [self._app_and_stream() for _ in range(streams)]
        tables = {
            "duration": "20ms",
            "warmup": self._dice.choice(["2ms", "5ms", "10ms"]),
            "cpu": {"cores": self._cores} | self._some(0.4, max_cstate=["C0", "C1"]),
            "link": self._link(),
            "nic": self._nic(),
            "kernel": self._kernel(),
            "qdisc": self._qdisc(),
            "peer": {"model": "mirror" if self._mirror else "ideal"},
        }
        if streams == 1:
            return tables | {"app": pairs[0][0], "traffic": pairs[0][1]}
        return tables | {
            table: [{"name": f"s{i}"} | pair[part] for i, pair in enumerate(pairs)]
            for part, table in enumerate(["app", "traffic"])
        }

    def _chance(self, probability: float) -> bool:
        return self._dice.random() < probability

    def _some(self, probability: float, **choices: list[Any]) -> Table:
        """Each key with that probability."""
        return {k: self._dice.choice(v) for k, v in choices.items() if self._chance(probability)}

    def _cpus(self, count: int) -> list[int]:
        return sorted(self._dice.sample(range(self._cores), min(count, self._cores)))

    def _link(self) -> Table:
        if self._veth:
            return {}
        speeds = self._some(0.5, speed=["1Gbit/s", "25Gbit/s", "40Gbit/s"])
        return speeds | self._some(0.15, delay=["10us", "100us", "500us"])

    def _nic(self) -> Table:
        if self._veth:
            return {"driver": "veth"}
        nic = {"queues": self._queues}
        nic |= self._some(0.3, driver=["ixgbe", "i40e", "ice", "mlx5"], rx_ring=[256, 512, 4096])
        if self._chance(0.4):
            nic |= {"adaptive_rx": False, "rx_usecs": self._dice.choice([0, 20, 50, 100])}
        else:
            nic |= self._some(0.3, adaptive_rx=[True])
        nic |= self._some(0.15, tx_ring=[256], gro=[False], tso=[False], steering=["flow"])
        nic |= self._some(0.08, irq_cpus=[[0]], flow_control=[True])
        return nic | self._some(0.06, pcie_speed=["2Gbit/s", "6Gbit/s"], pcie_transaction=["1us"])

    def _kernel(self) -> Table:
        kernel = self._some(0.2, version=["5.15", "6.1", "6.12"], hz=[1000])
        kernel |= self._some(0.15, napi=["threaded", "threaded", "threaded_busy_poll"])
        kernel |= self._some(0.15, rmem_default=["1MiB", "16MiB"], tcp_cwnd=[10, 64])
        kernel |= self._some(0.08, bql=[False], tcp_rmem=["128KiB"], tcp_wmem=["64KiB"])
        if self._chance(0.12):
            kernel["rps_cpus"] = self._cpus(2)
        if self._chance(0.1):
            kernel |= {"napi_defer_hard_irqs": 2, "gro_flush_timeout": "50us"}
        return kernel

    def _qdisc(self) -> Table:
        kind = self._dice.choice(["pfifo_fast"] * 3 + ["noqueue", "fq_codel", "fq", "tbf", "htb"])
        qdisc: Table = {"kind": kind}
        if kind in ("tbf", "htb"):
            qdisc["rate"] = self._dice.choice(["200mbit", "2gbit"])
        if kind == "tbf":
            qdisc |= {"burst": 100_000, "limit": self._dice.choice([200_000, 1_000_000])}
        return qdisc | (self._some(0.3, maxrate=["300mbit"]) if kind == "fq" else {})

    def _app_and_stream(self) -> tuple[Table, Table]:
        socket = self._dice.choice(["udp", "udp", "tcp"] if self._veth else _SOCKETS)
        kinds = ["sink"] * 3 + ["echo", "echo", "source", "source"]
        kind = self._dice.choice(kinds + ["forward"] * (socket != "tcp" and not self._mirror))
        threads = self._queues if socket.startswith("xdp") else self._dice.choice([1, 1, 2, 4])
        app = {"kind": kind, "socket": socket, "cpus": self._cpus(threads)}
        app |= self._some(0.4, wait=["epoll", "epoll", "spin"], batch=[8, 64])
        app |= self._some(0.5, work=["200ns", "1us", "3us", "10us"])
        app |= self._some(0.12, busy_poll=["50us"], so_rcvbuf=["32KiB", "2MiB"], work_cv=[1])
        if socket == "udp":
            app |= self._some(0.5, reuseport=[True]) | self._some(0.1, msg_dontwait=[True])
        if socket.startswith("packet"):
            app |= self._some(0.5, fanout=["hash", "lb", "cpu"])
        if socket == "packet_v3":
            app |= {"block_size": "64KiB", "block_timeout": "1ms"}
        if self._chance(0.05):
            app |= {"stall": "300us", "stall_every": "3ms"}

        large = [4000, 16384] if socket == "tcp" else []
        stream = {
            "pattern": self._dice.choice(["constant", "poisson", "poisson", "burst"]),
            "rate": f"{round(50 * 100 ** self._dice.random())}kpps",
            "flows": self._dice.choice([1, 1, 4, 16, 256]),
            "payload": self._dice.choice([18, 18, 200, 1000, 1400, *large]),
        }
        if socket == "udp" and kind == "sink" and not self._mirror:
            stream |= self._some(0.45, action=_VERDICTS)
        return app, stream


if __name__ == "__main__":
    print(random_text(int(sys.argv[1])), end="")
