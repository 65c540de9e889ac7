"""Twins of hosts that lose what they receive, at a socket or before the protocols."""

from functools import partial

from nicsim.diagnosing.evidence import Evidence, Nic
from nicsim.diagnosing.finding import Drops
from nicsim.diagnosing.rules import quota, softirq, udp
from nicsim.diagnosing.twin.hosts import AMPLE, add_stream, payload_of, wire_mbps
from nicsim.diagnosing.twin.stories import TOLERANCE, Case, Run, Story, bursts, stalls
from nicsim.importing.reading import DEFAULT_BUFFER, Settings

# What a stream of datagrams costs in UDP and in waking its reader, which these runs leave out.
_PROTOCOLS = "700cycles"


def at_socket(case: Case, host: Evidence, drops: Drops, run: Run | None) -> None:
    nic, threads = host.busiest_nic, host.threads(drops.owners)
    count, buffer = udp.readers(host, drops), udp.buffer_of(host, drops.owners)
    payload, queues = payload_of(nic, "rx"), case.base.get("nic.queues", 1)
    add_stream(case, payload, 8 * queues * count)
    case.places = ("socket",)
    case.base |= {"nic.steering": "flow", "app.threads": count}
    if len(drops.owners) > 1:
        case.base |= {"app.reuseport": True, "traffic.steady.flows": 256 * count}
    if buffer.asked_for and buffer.size:
        most = max(buffer.size // 2, case.base.get("kernel.rmem_max", 0))
        case.base |= {"app.so_rcvbuf": buffer.size // 2, "kernel.rmem_max": most}
    else:
        case.base.setdefault("kernel.rmem_default", DEFAULT_BUFFER)
    throttling = quota.throttling(host, drops.owners)
    if throttling and throttling.quota_us:
        case.base |= {"app.cpu_quota": throttling.quota_us, "app.cpu_period": throttling.period_us}

    read = case.rate - case.target
    each_s = sum(ran for ran, _ in threads) / read if threads else 0.2 * count / case.rate
    if run:
        _match_reader(case, run, each_s, read)
    lengths = case.steady()
    limited = throttling and throttling.quota_us and throttling.share >= 0.1
    if throttling and limited:
        periods = f"{throttling.period_us * (4 if case.rate < 300_000 else 2)}us"
        lengths = {"duration": periods, "warmup": f"{throttling.period_us}us"}
    if limited or not threads or sum(max(threads, key=sum)) >= 0.85:
        case.stories.append(
            Story(
                lambda work_s: f"the reader takes {work_s * 1e6:.3g} us over each datagram",
                lambda work_s: lengths | {"app.work": f"{work_s * 1e9:.0f}ns"},
                (1e-9, 10),
                each_s if threads else count / read,
                read / (each_s if threads else count / read),
            )
        )
    if (buffer.size or DEFAULT_BUFFER) <= udp.TINY:
        case.rarest_s = min(case.rarest_s, 0.02)  # Every host has hitches that overflow so little.
    if not limited and not (threads and sum(max(threads, key=sum)) >= udp.FULL_TIME):
        # A burst that the NIC's ring can take, since none was lost there.
        peak = max(4 * case.rate, 500_000)
        speed = min(case.base["link.speed"], round(wire_mbps(payload, peak)))
        case.stories += [
            *stalls(case, "app", "the reader pauses"),
            *bursts(case, {"link.speed": speed}),
        ]


def _match_reader(case: Case, run: Run, each_s: float, read: float) -> None:
    """The app's work is what its CPU time leaves. A faster host than the profile's gets less."""
    quiet = {
        "traffic.steady.rate": read,
        "app.so_rcvbuf": 0,
        "kernel.rmem_default": AMPLE,
        "app.cpu_quota": "auto",
    }
    for scale in (1, 0.5, 0.25, 0.1):
        # With every datagram waiting, no wake-up is paid for.
        busy = {
            "costs.scale": scale,
            "app.work": f"{each_s * 1e9:.0f}ns",
            "duration": f"{min(20_000 / read, 1):.6f}s",
        }
        result = run(case.base | quiet | busy)
        own_s = result["app_cpu_pct"] / 100 / max(result["delivered_pps"], 1) - each_s
        if not result["drops.nic"] and own_s < each_s:
            break
    case.base |= {"app.work": f"{max(each_s - own_s, 0) * 1e9:.0f}ns"} | (
        {"costs.scale": scale} if scale < 1 else {}
    )


def at_input(case: Case, host: Evidence, drops: Drops, run: Run | None) -> None:
    nic = drops.nic or host.busiest_nic
    queues, cores = case.base.get("nic.queues", 1), case.base["cpu.cores"]
    payload = payload_of(nic, "rx")
    add_stream(case, payload, 16 * max(queues, cores), action="input_drop")
    case.places = ("nic", "backlog")
    case.base |= {"costs.filter": _PROTOCOLS, "nic.steering": "flow"}
    if drops.place == "backlog" and not case.base.get("kernel.rps_cpus"):
        case.base["kernel.rps_cpus"] = [cores - 1]
    skews = _skews(case, host, nic) if nic else [("", {})]
    full = softirq.saturated(host)
    lengths = case.steady()
    for words, skew in skews if full or not host.cpus else ():
        text = "each packet costs {:.2g} times the usual" + words
        guess = 2.5e6 * len(full or [0]) / (case.rate - case.target)
        case.stories.append(
            Story(text.format, partial(_scaled, lengths | skew), (0.02, 1000), guess)
        )
    if full:
        return
    case.base |= skews[0][1]
    if run:
        _match_softirq(case, host, run)
    timers = Story(
        lambda _: "the settings alone leave the ring too long", lambda _: lengths, (1, 1), 1
    )
    if run and abs(case.gauge(run(case.base | lengths), {}) / case.target - 1) <= TOLERANCE:
        case.stories.append(timers)
        return
    pausing = {"cpu.stall_cpus": case.base["kernel.rps_cpus"]} if drops.place == "backlog" else {}
    case.stories += [*stalls(case, "cpu", "the receiving CPUs pause", pausing), *bursts(case)]


def _scaled(settings: Settings, scale: float) -> Settings:
    return settings | {"costs.scale": round(scale, 4)}


def _skews(case: Case, host: Evidence, nic: Nic) -> list[tuple[str, Settings]]:
    """The ways in which one queue can come to have most of the packets."""
    shares, table = softirq.queue_shares(host, nic), case.base.get("nic.rss_table")
    if not softirq.is_skewed(shares):
        return [("", {})]
    case.base |= {"nic.queues": len(shares), "nic.steering": "rss"}
    if table and len(set(table)) < len(shares):
        return [("", {"nic.udp_hash": "sdfn", "traffic.steady.flows": 256 * len(shares)})]
    excess = (max(shares) - 1 / len(shares)) / (1 - 1 / len(shares))
    # The busy queue has also lost all that was lost.
    hot = min(excess * (case.rate - case.target) + case.target, 0.999 * case.rate)
    like = {k.replace(".steady.", ".hot."): v for k, v in case.base.items() if ".steady." in k}
    one = like | {
        "traffic.hot.rate": hot,
        "traffic.hot.flows": 1,
        "traffic.steady.rate": case.rate - hot,
    }
    found = [(", and one flow is large", one)]
    if softirq.hashes_addresses_only(host, nic):
        many = {"traffic.hot.flows": 256, "traffic.hot.sources": 1, "nic.udp_hash": "sd"}
        found.append((", and many flows have the same addresses", one | many))
    return found


def _match_softirq(case: Case, host: Evidence, run: Run) -> None:
    """Ticks miss much of a light load, so a low reading makes the costs no less than half."""
    measured = sum(map(softirq.receiving_pct, host.cpus.values()))
    result = run(case.base | case.steady() | {"traffic.steady.pattern": "poisson"})
    cores = range(case.base["cpu.cores"])
    own = sum(result[f"cpus.{cpu}.{mode}_pct"] for cpu in cores for mode in ("softirq", "hardirq"))
    passed = (case.rate - case.target) / max(result["delivered_pps"], 1)
    if host.cpus:
        case.base["costs.scale"] = round(
            max(measured / (own * passed), 0.5 if measured < 30 else 0.05), 3
        )
