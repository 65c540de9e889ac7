"""Twins of hosts that lose what they send, in a qdisc or in a tun device."""

from nicsim.diagnosing.evidence import Evidence
from nicsim.diagnosing.finding import Drops
from nicsim.diagnosing.rules import transmit
from nicsim.diagnosing.twin.hosts import AMPLE, add_stream, payload_of, wire_mbps
from nicsim.diagnosing.twin.stories import Case, Run, Story, bursts, stalls


def _source(case: Case, host: Evidence, drops: Drops, flows: int) -> None:
    """It stands for many sockets, or for forwarding, so no send buffer holds it back."""
    add_stream(case, payload_of(drops.nic, "tx"), flows)
    case.base |= {
        "app.kind": "source",
        "app.so_sndbuf": AMPLE,
        "kernel.wmem_max": AMPLE,
        "app.batch": 32,
    }
    case.base |= {
        "costs.scale": round(min(1, 150_000 / case.rate, 1000 / case.base["link.speed"] * 3), 4)
    }


def at_qdisc(case: Case, host: Evidence, drops: Drops, _: Run | None) -> None:
    by_flow = any(" fq " in each for each in drops.owners)
    _source(case, host, drops, 1)
    case.places = ("qdisc",)
    own = {key: value for key, value in host.imported.settings.items() if key.startswith("qdisc.")}
    if tbf := next(filter(None, (transmit.tbf_of(host, each) for each in drops.owners)), None):
        own = {"qdisc.kind": "tbf"} | {f"qdisc.{name}": value for name, value in tbf.items()}
    elif own.get("qdisc.kind") == "pfifo_fast" and drops.nic:
        own["qdisc.limit"] = transmit.txqueuelen(host, drops.nic) or 1000
    if not own:
        return
    case.base |= own
    lengths = case.steady()
    needed = wire_mbps(case.base["traffic.steady.payload"], case.rate - case.target)
    sending = tbf["rate"] / 1e6 if tbf else case.base["link.speed"]
    if needed > 0.9 * sending:
        rates = case.rate / 2, 2 * case.rate
        text = "it is offered {:,.0f} packets a second, which is more than it may send"
        case.stories.append(
            Story(
                text.format,
                lambda rate: lengths | {"traffic.steady.rate": rate},
                rates,
                case.rate,
                1,
            )
        )
    else:
        case.stories += bursts(case, {"traffic.bursts.flows": 1} if by_flow else {})


def at_tun(case: Case, host: Evidence, drops: Drops, _: Run | None) -> None:
    _source(case, host, drops, 1)
    case.places = ("tun",)
    length = (drops.nic and transmit.txqueuelen(host, drops.nic)) or 500
    case.base = {
        k: v for k, v in case.base.items() if not k.startswith(("nic.", "cpu.", "kernel.rps"))
    }
    case.base |= {
        "cpu.cores": 3,
        "app.cpus": [1],
        "app.relay_cpus": [2],
        "app.network": "tun",
        "app.txqueuelen": length,
    }
    case.base |= {"app.relay_work": f"{0.2e9 / case.rate:.0f}ns", "link.speed": 100_000}
    lengths, passed = case.steady(), case.rate - case.target
    case.stories += [
        *stalls(case, "cpu", "its reader pauses", {"cpu.stall_cpus": [2]}),
        *bursts(case),
    ]
    if not host.cpus or sum(100 - modes["idle"] for modes in host.cpus.values()) >= 90:
        case.stories.append(
            Story(
                lambda work_s: f"its reader takes {work_s * 1e6:.3g} us over each packet",
                lambda work_s: lengths | {"app.relay_work": f"{work_s * 1e9:.0f}ns"},
                (1e-9, 10),
                1 / passed,
                passed**2,
            )
        )
