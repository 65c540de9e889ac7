"""Prints a simulated host as Linux's tools would, with two readings of its counters."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random

import nicsim
from diagnoses.faults import Fault, Settings
from nicsim.core.drivers import driver_named

_SECONDS = 10
_QUEUE_NAMES = {
    "i40e": "rx-{}.packets",
    "mlx5": "rx{}_packets",
    "bnxt": "[{}]: rx_ucast_packets",
    "ena": "queue_{}_rx_cnt",
}
_SENTENCES = {
    "TcpPassiveOpens": "passive connection openings",
    "TcpOutSegs": "segments sent out",
    "TcpRetransSegs": "segments retransmitted",
    "UdpInDatagrams": "packets received",
    "UdpInErrors": "packet receive errors",
    "UdpOutDatagrams": "packets sent",
    "UdpRcvbufErrors": "receive buffer errors",
    "UdpSndbufErrors": "send buffer errors",
    "TcpExtListenOverflows": "times the listen queue of a socket overflowed",
}


@dataclass(frozen=True)
class _Reading:
    """The host after `age` times the run's length."""

    settings: Settings
    result: nicsim.Result
    age: float
    uptime_s: float

    def __getitem__(self, key: str) -> int:
        return round(float(self.result[key if "." in key else f"counters.{key}"]) * self.age)

    @property
    def sends(self) -> bool:
        return self.settings.get("app.kind") == "source"

    @property
    def cpus(self) -> list[int]:
        """Of each queue's interrupt."""
        return self.settings.get("nic.irq_cpus") or [*range(self.settings["nic.queues"])]


def snapshot(fault: Fault, result: nicsim.Result, random: Random) -> str:
    """Each counter comes from one of the tools that show it, chosen at random."""
    tools: list[Callable[[_Reading], Iterator[str]]] = [
        _card,
        random.choice([_ip, _ifconfig, _proc_dev]),
        random.choice([_nstat, _netstat, _proc_snmp]),
        *(_softnet, _qdisc, _sockets, _conntrack, _interrupts),
    ]
    mpstat = random.random() < 0.5
    length_s, start_s = float(fault.settings["duration"][:-1]), random.randint(100, 100_000)
    lines = [*_settings(fault.settings)]
    for uptime_s in (start_s, start_s + _SECONDS):
        reading = _Reading(fault.settings, result, uptime_s / length_s, uptime_s)
        lines += ["$ cat /proc/uptime", f"{uptime_s:.2f} 0.00"]
        lines += [line for tool in [*tools, *[_proc_stat] * (not mpstat)] for line in tool(reading)]
    return "\n".join([*lines, *(_mpstat(reading) if mpstat else ()), ""])


def _settings(host: Settings) -> Iterator[str]:
    driver = driver_named(host["nic.driver"])
    yield f"$ uname -r\n{host['kernel.version']}.0\n$ nproc\n{host['cpu.cores']}"
    yield f"$ ethtool eth0\nSettings for eth0:\n\tSpeed: {host['link.speed']}Mb/s"
    yield f"$ ethtool -i eth0\ndriver: {driver['ethtool.drivers'][0]}\nbus-info: 0000:01:00.0"
    yield "$ ethtool -c eth0\nCoalesce parameters for eth0:\nAdaptive RX: off  TX: off"
    yield f"rx-usecs: {host['nic.rx_usecs']}"
    sizes = (
        "$ ethtool {} eth0\n{} parameters for eth0:\nPre-set maximums:\n{}:\t{}\n"
        "Current hardware settings:\n{}:\t{}"
    )
    yield sizes.format("-g", "Ring", "RX", driver["rings.rx_max"], "RX", host["nic.rx_ring"])
    yield sizes.format(
        "-l", "Channel", "Combined", host["cpu.cores"], "Combined", host["nic.queues"]
    )
    if table := host.get("nic.rss_table"):
        yield (
            "$ ethtool -x eth0\n"
            f"RX flow hash indirection table for eth0 with {host['nic.queues']} RX ring(s):"
        )
        yield from (
            f"{at:5}: " + " ".join(f"{q:5}" for q in table[at : at + 8])
            for at in range(0, len(table), 8)
        )
    yield (
        "$ ethtool -n eth0 rx-flow-hash udp4\n"
        "UDP over IPV4 flows use these fields for computing Hash flow key:\nIP SA\nIP DA"
    )
    yield "L4 bytes 0 & 1 [TCP/UDP src port]" * (host["nic.udp_hash"] != "sd")
    yield "$ sysctl -a"
    for name in ("rmem_default", "rmem_max", "netdev_max_backlog", "somaxconn", "nf_conntrack_max"):
        if value := host.get(f"kernel.{name}"):
            yield f"net.{'netfilter' if name.startswith('nf_') else 'core'}.{name} = {value}"
    mask = sum(1 << cpu for cpu in host.get("kernel.rps_cpus", ()))
    yield (
        "$ grep . /sys/class/net/eth0/queues/*/rps_cpus\n"
        f"/sys/class/net/eth0/queues/rx-0/rps_cpus:{mask:x}"
    )


def _card(now: _Reading) -> Iterator[str]:
    """A result has no count for each queue: they are even, unless all flows hash alike."""
    host = now.settings
    driver, queues = driver_named(host["nic.driver"]), host["nic.queues"]
    counts = {"rx_packets": now["rx_packets"]}
    for name, key in (("ring_full", "rx_no_dma_resources"), ("fifo_full", "rx_missed_errors")):
        counts[driver[f"counters.{name}"]] = counts.get(driver[f"counters.{name}"], 0) + now[key]
    alike = "nic.rss_table" in host or "traffic.sources" in host
    for queue in range(queues):
        name = _QUEUE_NAMES.get(driver.name, "rx_queue_{}_packets").format(queue)
        counts[name] = now["rx_packets"] * (queue == 0) if alike else now["rx_packets"] // queues
    if driver.name == "ena":
        counts["pps_allowance_exceeded"] = now["pps_allowance_exceeded"]
    yield "$ ethtool -S eth0\nNIC statistics:"
    yield from (f"     {name}: {count}" for name, count in counts.items())


def _links(now: _Reading) -> Iterator[tuple[str, str, int, list[int]]]:
    """Name, flags, txqueuelen; bytes, packets, dropped and missed in; the first three out."""
    size = min(now.settings["traffic.payload"], 1448) + 42
    received, sent = now["rx_packets"], now["tx_packets"]
    missed = now["rx_no_dma_resources"] + now["rx_missed_errors"]
    counts = [size * received, received, now["softnet_dropped"], missed, size * sent, sent, 0]
    yield "eth0", "BROADCAST,UP", 1000, counts
    if length := now.settings.get("app.txqueuelen"):
        yield (
            "tun0",
            "POINTOPOINT,UP",
            length,
            [0, 0, 0, 0, size * sent, sent, now["tun_tx_dropped"]],
        )


def _ip(now: _Reading) -> Iterator[str]:
    yield "$ ip -s link"
    for name, flags, length, counts in _links(now):
        yield (
            f"2: {name}: "
            f"<{flags}> mtu 1500 qdisc mq state UP mode DEFAULT group default qlen {length}"
        )
        yield "    RX:  bytes packets errors dropped  missed   mcast\n    {} {} 0 {} {} 0".format(
            *counts[:4]
        )
        yield "    TX:  bytes packets errors dropped carrier collsns\n    {} {} 0 {} 0 0".format(
            *counts[4:]
        )


def _ifconfig(now: _Reading) -> Iterator[str]:
    yield "$ ifconfig"
    for name, flags, length, (size, packets, dropped, missed, *out) in _links(now):
        yield (
            f"{name}: flags=4163<{flags}>  mtu 1500\n"
            f"        ether 02:00:00:00:00:01  txqueuelen {length}  (Ethernet)"
        )
        yield f"        RX packets {packets}  bytes {size} (1.0 GiB)"
        yield f"        RX errors 0  dropped {dropped + missed}  overruns 0  frame 0"
        yield f"        TX packets {out[1]}  bytes {out[0]} (1.0 GiB)"
        yield f"        TX errors 0  dropped {out[2]} overruns 0  carrier 0  collisions 0"


def _proc_dev(now: _Reading) -> Iterator[str]:
    yield "$ ip link"
    yield from (
        f"2: {name}: <{flags}> mtu 1500 qlen {length}" for name, flags, length, _ in _links(now)
    )
    yield "$ cat /proc/net/dev"
    for name, _, _, (size, packets, dropped, missed, *out) in _links(now):
        yield (
            f"  {name}: "
            f"{size} {packets} 0 {dropped + missed} 0 0 0 0 {out[0]} {out[1]} 0 {out[2]} 0 0 0 0"
        )


def _snmp(now: _Reading) -> dict[str, int]:
    tcp = now.settings.get("app.socket") == "tcp"
    return {
        "TcpPassiveOpens": now["TcpPassiveOpens"],
        "TcpOutSegs": now["tx_packets"] * tcp,
        "TcpRetransSegs": now["TcpRetransSegs"] * now.sends,
        "UdpInDatagrams": now["packets.delivered"] * (not tcp and not now.sends),
        "UdpInErrors": now["UdpRcvbufErrors"],
        "UdpOutDatagrams": now["packets.delivered"] * (not tcp and now.sends),
        "UdpRcvbufErrors": now["UdpRcvbufErrors"],
        "UdpSndbufErrors": now["UdpSndbufErrors"],
        "TcpExtListenOverflows": now["ListenOverflows"],
    }


def _nstat(now: _Reading) -> Iterator[str]:
    yield "$ nstat -az\n#kernel"
    yield from (f"{name:32}{count:<19}0.0" for name, count in _snmp(now).items())


def _groups(now: _Reading) -> dict[str, dict[str, int]]:
    found: dict[str, dict[str, int]] = {}
    for name, count in _snmp(now).items():
        found.setdefault("TcpExt" if name.startswith("TcpExt") else name[:3], {})[name] = count
    return found


def _netstat(now: _Reading) -> Iterator[str]:
    yield "$ netstat -s"
    for group, counts in _groups(now).items():
        yield f"{group}:"
        yield from (f"    {count} {_SENTENCES[name]}" for name, count in counts.items())


def _proc_snmp(now: _Reading) -> Iterator[str]:
    yield "$ cat /proc/net/snmp /proc/net/netstat"
    for group, counts in _groups(now).items():
        yield " ".join([f"{group}:", *(name.removeprefix(group) for name in counts)])
        yield " ".join([f"{group}:", *map(str, counts.values())])


def _softnet(now: _Reading) -> Iterator[str]:
    yield "$ cat /proc/net/softnet_stat"
    for cpu in range(now.settings["cpu.cores"]):
        share = now.cpus.count(cpu) / len(now.cpus)
        counts = [
            now["rx_packets"] * share,
            now["softnet_dropped"] * share,
            now["time_squeeze"] * share,
        ]
        yield " ".join(f"{round(each) % 2**32:08x}" for each in [*counts, *[0] * 9, cpu])


def _qdisc(now: _Reading) -> Iterator[str]:
    host, dropped = now.settings, now["qdisc_drops"]
    kind = host.get("qdisc.kind", "pfifo_fast")
    options = f"limit {host.get('qdisc.limit')}p" if kind in ("pfifo", "fq") else "bands 3"
    if kind == "tbf":
        latency_ms = (host["qdisc.limit"] - host["qdisc.burst"]) * 8e3 / host["qdisc.rate"]
        options = f"rate {host['qdisc.rate'] / 1e6:.0f}Mbit burst 32Kb lat {latency_ms:.1f}ms"
    yield (
        f"$ tc -s qdisc show dev eth0\nqdisc {kind} 8001: root refcnt 2 {options}"
        + " flow_limit 100p" * (kind == "fq")
    )
    yield (
        f" Sent {now['tx_packets'] * 1242} bytes {now['tx_packets']} pkt (dropped {dropped}, "
        "overlimits 0 requeues 0)"
    )
    yield f"  gc 0 highprio 0 throttled 0 flows_plimit {dropped}" * (kind == "fq")


def _sockets(now: _Reading) -> Iterator[str]:
    host = now.settings
    if "traffic.requests_per_connection" in host:
        yield f"$ ss -lnt\nLISTEN 0 {host.get('app.backlog', 4096)} *:80 *:*"
    elif not now.sends:
        size = 2 * host.get("app.so_rcvbuf", 0) or host["kernel.rmem_default"]
        yield (
            "$ ss -uanm\nUNCONN 0 0 *:9000 *:*\n"
            f"\t skmem:(r0,rb{size},t0,tb212992,f0,w0,o0,bl0,d{now['UdpRcvbufErrors'] % 2**32})"
        )
    threads = host.get("app.threads", 1)
    ran_ns = round(now.result["app_cpu_pct"] / threads * 1e7 * now.uptime_s)
    yield "$ grep . /proc/700/task/*/schedstat"
    yield from (f"/proc/700/task/{700 + each}/schedstat:{ran_ns} 0 1" for each in range(threads))
    if quota := host.get("app.cpu_quota"):
        yield f"$ cat cpu.stat\nnr_periods {now['nr_periods']}\nnr_throttled {now['nr_throttled']}"
        yield f"$ cat cpu.max\n{quota} 100000"


def _conntrack(now: _Reading) -> Iterator[str]:
    if most := now.settings.get("kernel.nf_conntrack_max"):
        yield f"$ conntrack -C\n{most}\n$ conntrack -S"
        yield (
            "cpu=0   \tfound=0 invalid=0 insert=0 insert_failed=0 "
            f"drop={now['conntrack_drop']} early_drop=0"
        )


def _interrupts(now: _Reading) -> Iterator[str]:
    cores = range(now.settings["cpu.cores"])
    yield "$ cat /proc/interrupts\n     " + " ".join(f"CPU{cpu}" for cpu in cores)
    for queue, own in enumerate(now.cpus):
        counts = " ".join(
            str((1 + now["interrupts"] // len(now.cpus)) * (cpu == own)) for cpu in cores
        )
        yield f" {40 + queue}: {counts} IR-PCI-MSI 52428{queue}-edge eth0-TxRx-{queue}"


def _modes(now: _Reading, cpu: int) -> list[float]:
    """In the order of /proc/stat."""
    user, kernel, polling, idle, hardirq, softirq = (
        now.result[f"cpus.{cpu}.{mode}_pct"]
        for mode in ("user", "kernel", "polling", "idle", "hardirq", "softirq")
    )
    return [user, 0, kernel + polling, idle, 0, hardirq, softirq, 0, 0, 0]


def _proc_stat(now: _Reading) -> Iterator[str]:
    yield "$ grep ^cpu /proc/stat"
    for cpu in range(now.settings["cpu.cores"]):
        yield f"cpu{cpu} " + " ".join(str(round(pct * now.uptime_s)) for pct in _modes(now, cpu))


def _mpstat(now: _Reading) -> Iterator[str]:
    yield "$ mpstat -P ALL 10 1"
    yield (
        "02:10:01 PM  CPU    %usr   %nice    %sys %iowait    %irq   %soft  %steal  %guest  "
        "%gnice   %idle"
    )
    for cpu in range(now.settings["cpu.cores"]):
        user, nice, system, idle, *rest = _modes(now, cpu)
        yield f"02:10:11 PM {cpu:4}" + "".join(
            f"{pct:8.2f}" for pct in (user, nice, system, *rest, idle)
        )
