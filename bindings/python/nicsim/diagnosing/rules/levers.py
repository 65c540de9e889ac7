"""For two snapshots of one host: the settings that a fix may change, and the load at a place."""

from nicsim.diagnosing.evidence import Evidence, Nic
from nicsim.diagnosing.finding import Drops
from nicsim.diagnosing.rules import quota, tcp, transmit, udp
from nicsim.importing.reading import Settings

_OF_INPUT = (
    *("nic.rx_ring", "nic.queues", "nic.irq_cpus", "nic.rx_usecs", "nic.udp_hash", "nic.rss_table"),
    *("kernel.rps_cpus", "kernel.netdev_max_backlog", "kernel.napi_defer_hard_irqs"),
    "kernel.gro_flush_timeout",
)
_PROTOCOLS = {
    "socket": ("UdpInDatagrams", "Udp6InDatagrams"),
    "accept": ("TcpPassiveOpens",),
    "conntrack": ("TcpPassiveOpens", "TcpActiveOpens"),
    "path": ("TcpOutSegs",),
    "sndbuf": ("UdpOutDatagrams", "Udp6OutDatagrams"),
}


def _same_nic(host: Evidence, drops: Drops) -> Nic | None:
    named = (each for each in host.nics if drops.nic and each.name == drops.nic.name)
    return next(named, host.busiest_nic)


def passed_per_s(host: Evidence, drops: Drops) -> float | None:
    """At the place of these drops, which may be another snapshot's."""
    if drops.place in _PROTOCOLS:
        figure = host.snmp(*_PROTOCOLS[drops.place])
    elif nic := _same_nic(host, drops):
        sends = drops.place in ("qdisc", "tun", "device")
        figure = nic.link.get("tx_packets") if sends else nic.received
    else:
        figure = None
    return figure.per_s if figure else None


def levers(host: Evidence, drops: Drops) -> Settings:
    """As keys of the twin. One that the files do not show is left out."""
    nic, counters = _same_nic(host, drops), host.counters
    found: Settings = {}
    if drops.place in ("nic", "backlog"):
        found = {key: host.setting(key, nic) for key in _OF_INPUT}
    elif drops.place == "socket":
        sockets = [each for each in drops.owners if each in host.sockets("udp")]
        if size := udp.buffer_of(host, sockets).size:
            found = {"app.so_rcvbuf": size // 2, "kernel.rmem_max": size}
        found["app.threads"] = len(host.threads(sockets)) or None
        if throttling := quota.throttling(host, sockets):
            found["app.cpu_quota"] = throttling.quota_us or "auto"
    elif drops.place == "accept":
        name = next(
            (each for each in drops.owners if each in host.sockets("listener")), tcp.listener(host)
        )
        backlog = int((name and counters.level("socket", name, "send_q")) or 0)
        found = dict.fromkeys(("app.backlog", "kernel.somaxconn"), backlog or None)
    elif drops.place == "qdisc":
        found = {key: host.setting(key) for key in ("qdisc.limit", "qdisc.flow_limit")}
        for owner in counters.owners("qdisc"):
            found |= {
                f"qdisc.{name}": value for name, value in transmit.tbf_of(host, owner).items()
            }
            if " pfifo_fast " in owner and nic:
                found["qdisc.limit"] = transmit.txqueuelen(host, nic)
    elif drops.place == "tun" and nic:
        found["app.txqueuelen"] = transmit.txqueuelen(host, nic)
    elif drops.place == "conntrack":
        found["kernel.nf_conntrack_max"] = int(counters.level("conntrack", "", "max") or 0) or None
    return {key: value for key, value in found.items() if value is not None}
