"""What the counters show without a simulation. Each module looks at one part of the path."""

from nicsim.diagnosing.evidence import Evidence
from nicsim.diagnosing.finding import Finding
from nicsim.diagnosing.rules import card, quota, softirq, stack, tcp, transmit, udp


def findings_of(host: Evidence) -> list[Finding]:
    """The most important first."""
    found = softirq.explained(host, [*card.findings(host), *stack.findings(host)])
    found += [*udp.findings(host), *tcp.findings(host), *transmit.findings(host)]
    if not any(each.cause == "cpu_quota" for each in found):
        found += quota.findings(host)
    return sorted(found, key=lambda each: each.rank)


def missing_of(host: Evidence, findings: list[Finding]) -> list[str]:
    """What the findings need, and then the places that the files say nothing of."""
    needed = [command for each in findings for command in each.missing]
    if not any(each.severity == "loss" for each in findings):
        groups = {
            "ethtool -S IF": "card",
            "ip -s link": "link",
            "cat /proc/net/softnet_stat": "softnet",
            "nstat -az": "snmp",
            "tc -s qdisc": "qdisc",
        }
        needed += [command for command, group in groups.items() if not host.counters.owners(group)]
    if any(
        each.drops and not each.drops.lost.per_s and not each.drops.stopped for each in findings
    ):
        needed.append("nicsim snapshot -o snapshot.txt")
    return list(dict.fromkeys(needed))
