"""What every twin has: the host's settings, and a stream like the one that it counted."""

from nicsim.diagnosing.evidence import Evidence, Nic
from nicsim.diagnosing.rules import card
from nicsim.diagnosing.twin.stories import Case
from nicsim.importing.reading import Settings
from nicsim.importing.scenario_file import accepted

AMPLE = 2**28
"""A buffer that never fills."""

_HEADERS = 42


def host_settings(host: Evidence, nic: Nic | None) -> Settings:
    """Those of the host, and of this one NIC."""
    found = {
        k: v
        for k, v in host.imported.settings.items()
        if k.startswith(("cpu.", "kernel.", "link."))
    }
    for key in host.imported.settings:
        if key.startswith("nic."):
            own = f"nic.{key.rpartition('.')[2]}"
            found[own] = host.setting(own, nic)
    found["nic.driver"] = nic and nic.driver
    found["cpu.cores"] = max(host.cores or 4, 2)
    if nic and (nic.driver == "veth" or nic.name == "lo" or card.veth_peer(host, nic)):
        # The sender is not simulated, so this is a card with veth's ring and no moderation.
        payload = payload_of(nic, "rx")
        truesize = 832 if payload < 198 else 1280 if payload < 646 else 2304
        found = {key: value for key, value in found.items() if not key.startswith("nic.")}
        found |= {"nic.rx_ring": card.VETH_RING, "nic.rx_usecs": 0, "nic.truesize": truesize}
    return accepted({key: value for key, value in found.items() if value is not None}, [])


def payload_of(nic: Nic | None, side: str) -> int:
    return int(min(max(((nic and nic.mean_bytes(side)) or 512) - _HEADERS, 18), 1400))


def add_stream(case: Case, payload: int, flows: int, **more: object) -> None:
    own = {
        "pattern": "poisson",
        "rate": float(f"{case.rate:.5g}"),
        "payload": payload,
        "flows": flows,
    } | more
    case.base |= {f"traffic.steady.{key}": value for key, value in own.items()}
    if "link.speed" not in case.base:
        fast = wire_mbps(payload, case.rate) > 8000
        case.base["link.speed"] = 100_000 if fast else 10_000


def wire_mbps(payload: int, rate: float) -> float:
    return (payload + 66) * 8 * rate / 1e6


def plain_host(host: Evidence) -> Settings | None:
    """With a sink for what it receives. None without a rate."""
    nic = host.busiest_nic
    if not (rate := nic and nic.received and nic.received.per_s):
        return None
    case = Case(host_settings(host, nic), rate, 0, 1)
    queues = case.base.get("nic.queues", 1)
    add_stream(case, payload_of(nic, "rx"), 16 * queues)
    threads = min(queues, case.base["cpu.cores"])
    return case.base | {"app.threads": threads, "app.reuseport": threads > 1}
