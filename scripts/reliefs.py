"""Reads a bottleneck's sentence as a user would, and relieves what it names and nothing else."""

import re
from collections.abc import Callable
from typing import Any

import nicsim

Settings = dict[str, Any]
_THREAD_COSTS = """syscall recv copy epoll ring_user context_switch idle_entry skb_free
    skb_free_remote lock send udp_tx tcp_tx packet_tx zerocopy_pin zerocopy_notify netfilter
    qdisc_enqueue driver_tx doorbell"""
_SOFTIRQ_COSTS = """irq ipi timer softirq wakeup ipi_send napi_poll napi_complete driver_rx refill
    skb_alloc gro backlog ip_rx defrag filter ip_forward udp_rx tcp_rx tcp_ack tap packet_v2
    packet_v3 xdp xdp_tx xdp_redirect xsk_rx xsk_tx qdisc_dequeue tx_clean"""


class Reliever:
    """Each method gives the settings that relieve one thing, at the end that the sentence names."""

    def __init__(
        self, scenario: nicsim.Scenario, sentence: str, apps: list[str], factor: float
    ) -> None:
        """`apps` are the prefixes of the scenario's apps, such as "app." or "app.s0."."""
        self._scenario = scenario
        self._sentence = sentence = sentence.partition(" TCP sends segments again")[0]
        self._apps = apps
        self._factor = factor
        self._veth = scenario.value("nic.driver") == "veth"
        self._mirror = scenario.value("peer.model") == "mirror"
        self._at_peer = bool(
            re.search(
                r"he peer's (CPU|PCIe|qdisc|transmit)|he peer drops packets,|: at the peer",
                sentence,
            )
        )

    def named(self) -> Callable[[], Settings] | None:
        """The relief that the sentence calls for, if it names anything."""
        by_words = {
            "is starved": self.own_cpus,
            r"saturated by the (peer's )?(reader|sender)": self.cheaper_thread,
            r"saturated(, \d+%| by the thread napi)": self.cheaper_softirq,
            r"link .* is full": self.faster_link,
            "PCIe": self.faster_pcie,
            "qdisc shapes": self.faster_shaper,
            r"congestion window of \d+": self.larger_cwnd,
            r"(keep it small|timer): .*(qdisc|transmit ring)": self.larger_transmit_queues,
            r"(keep it small|timer): .*(ring|buffer) overflows": self.larger_ring,
            r"(keep it small|timer): .*backlog": lambda: {"kernel.netdev_max_backlog": 100_000},
            "though nothing has been lost": lambda: {"kernel.tcp_cwnd": 100_000},
            "traffic.retry": self.sooner_retry,
            "receive window": self.larger_receive_buffers,
            "waits for .*send buffer|TCP's send buffer": self.larger_send_buffers,
            r"waits? for (transmit )?completions": self.quicker_completions,
            r"socket overflows.*outlasts": self.larger_receive_buffers,
            r"backlog overflows.*outlasts": lambda: self._times("kernel.netdev_max_backlog"),
            r"(ring|buffer) overflows.*outlasts": self.larger_ring,
            "peer drops.*outlasts": lambda: (
                self.larger_receive_buffers() | {"peer.nic.rx_ring": 4096}
            ),
            "more is sent than": self.larger_transmit_queues,
        }
        return next((f for words, f in by_words.items() if re.search(words, self._sentence)), None)

    def own_cpus(self) -> Settings:
        """Every app thread and queue on the named CPU moves to a new one."""
        crowded = int(re.findall(r"CPU (\d+)", self._sentence)[0])
        cores = self._scenario.value("cpu.cores")
        fresh = iter(range(cores, 4 * cores + 8))

        def moved(cpus: list[int]) -> list[int]:
            return [next(fresh) if cpu == crowded else cpu for cpu in cpus]

        settings = {f"{app}cpus": moved(self._scenario.value(f"{app}cpus")) for app in self._apps}
        if self._veth:
            return settings | {"cpu.cores": next(fresh)}
        irqs = self._scenario.value("nic.irq_cpus")
        queues = range(self._scenario.value("nic.queues"))
        irqs = [queue % cores if irqs == "auto" else irqs[queue % len(irqs)] for queue in queues]
        settings["nic.irq_cpus"] = moved(irqs)
        return self._at_one_end(settings) | {"cpu.cores": next(fresh)}

    def cheaper_thread(self) -> Settings:
        if re.search("[Tt]he peer's", self._sentence):
            return self._cheaper(_THREAD_COSTS)
        work = {f"{app}work": self._cheaper_cost(f"{app}work") for app in self._apps}
        return self._cheaper(_THREAD_COSTS) | work

    def cheaper_softirq(self) -> Settings:
        return self._cheaper(_SOFTIRQ_COSTS)

    def faster_link(self) -> Settings:
        return self._times("link.speed", "bit/s")

    def faster_pcie(self) -> Settings:
        return self._at_one_end({"nic.pcie_speed": 0, "nic.pcie_transaction": "0ns"})

    def faster_shaper(self) -> Settings:
        key = "qdisc.maxrate" if self._scenario.value("qdisc.kind") == "fq" else "qdisc.rate"
        return self._times(key, "bit/s")

    def larger_cwnd(self) -> Settings:
        segments = int(re.findall(r"(\d+) segments", self._sentence)[0])
        return {"kernel.tcp_cwnd": round(self._factor * segments)}

    def larger_ring(self) -> Settings:
        return self._at_one_end({"nic.rx_ring": 4096})

    def sooner_retry(self) -> Settings:
        return {app.replace("app", "traffic") + "retry": "1ms" for app in self._apps}

    def larger_receive_buffers(self) -> Settings:
        return {
            "kernel.tcp_rmem": "64MiB",
            "kernel.rmem_max": "64MiB",
            "app.so_rcvbuf": "32MiB",
            "app.buffer_size": "64MiB",
            "app.ring_size": 16384,
            "app.umem_frames": 32768,
        }

    def larger_send_buffers(self) -> Settings:
        return {"kernel.tcp_wmem": "64MiB", "kernel.wmem_default": "16MiB"}

    def larger_transmit_queues(self) -> Settings:
        limits = {} if self._scenario.value("qdisc.kind") == "tbf" else {"qdisc.limit": 100_000}
        queues = {"nic.tx_ring": 4096, "qdisc.flow_limit": 100_000, "kernel.bql": False}
        return self.larger_send_buffers() | limits | queues

    def quicker_completions(self) -> Settings:
        return {"nic.adaptive_rx": False, "nic.rx_usecs": 2, "kernel.gro_flush_timeout": 0}

    def _times(self, key: str, unit: str = "") -> Settings:
        number = self._scenario.quantity(key).number or 0
        return self._at_one_end({key: f"{round(self._factor * number)}{unit}"})

    def _cheaper_cost(self, key: str) -> str:
        (term,) = self._scenario.quantity(key).terms
        return f"{term.cycles / self._factor:f}cycles + {term.seconds * 1e9 / self._factor:f}ns"

    def _cheaper(self, costs: str) -> Settings:
        keys = [f"costs.{name}" for name in costs.split()]
        return self._at_one_end({key: self._cheaper_cost(key) for key in keys})

    def _at_one_end(self, settings: Settings) -> Settings:
        """A mirror follows the host's settings, unless it is given its own."""
        shared = all(key.startswith("link.") for key in settings)
        if shared or self._veth or not self._mirror:
            return settings
        if self._at_peer:
            return {f"peer.{key}": value for key, value in settings.items()}
        return settings | {f"peer.{key}": self._scenario.value(key) for key in settings}
