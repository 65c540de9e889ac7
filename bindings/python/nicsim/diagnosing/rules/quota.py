"""A cgroup that uses up its CPU quota."""

from collections.abc import Sequence
from dataclasses import dataclass

from nicsim.diagnosing import shell
from nicsim.diagnosing.evidence import Evidence
from nicsim.diagnosing.figures import Figure
from nicsim.diagnosing.finding import Finding, Fix, ladder

SUMMARY = "The program uses up its CPU quota, and is stopped for the rest of each period"
WILL_NOT_HELP = ["More threads: they spend the same quota sooner.", "More CPUs: the limit stays."]


@dataclass(frozen=True)
class Throttling:
    """Of one cgroup."""

    throttled: Figure
    share: float
    quota_us: int | None
    period_us: int
    version: int | None

    @property
    def evidence(self) -> list[str]:
        limit = f"The limit is {(self.quota_us or 0) / self.period_us:g} CPUs."
        return [f"{self.throttled.text}, which is {self.share:.0%} of the periods"] + [
            limit
        ] * bool(self.quota_us)

    @property
    def fixes(self) -> list[Fix]:
        """CGROUP is for the user to set, since its name may be a customer's."""
        if not self.quota_us:
            return [
                Fix(
                    "Raise the container's CPU limit, or remove it.",
                    changes={"app.cpu_quota": "auto"},
                )
            ]
        file = '{} > "${CGROUP:?}"/cpu.cfs_quota_us'
        if self.version == 2:
            file = f'{{}} {self.period_us} > "${{CGROUP:?}}"/cpu.max'
        return ladder(
            [
                Fix(
                    f"Raise the CPU limit to {quota / self.period_us:g} CPUs. "
                    "CGROUP is its directory.",
                    **shell.changing(f"echo {file}", quota, self.quota_us, ""),
                    changes={"app.cpu_quota": quota},
                )
                for quota in (self.quota_us * factor for factor in (2, 4, 8))
            ]
        )


def throttling(host: Evidence, sockets: Sequence[str] = ()) -> Throttling | None:
    """The worst of the cgroups that these sockets' processes may be in."""
    counters, found = host.counters, []
    pids = {counters.level("socket", each, "pid") for each in sockets} - {None}
    own = {f"pid/{pid:.0f}" for pid in pids}
    owners = counters.owners("cgroup")
    for owner in owners:
        throttled, periods = (
            counters.get("cgroup", owner, n) for n in ("nr_throttled", "nr_periods")
        )
        anothers = own and owner.startswith("pid/") and owner not in own
        if anothers or not (throttled and periods and periods.amount):
            continue
        # A user who has changed directory shows the limit with no path.
        limits = counters.levels(
            "cgroup", owner if "version" in counters.levels("cgroup", owner) else ""
        )
        quota, period, version = (
            limits.get(n, [0])[-1] for n in ("quota_us", "period_us", "version")
        )
        share = throttled.amount / periods.amount
        found.append(
            Throttling(
                throttled, share, int(quota) or None, int(period) or 100_000, int(version) or None
            )
        )
    return max(found, key=lambda each: each.share, default=None)


def findings(host: Evidence) -> list[Finding]:
    found = throttling(host)
    if not found or found.share < 0.01:
        return []
    summary = f"{SUMMARY}, which shows in its latency."
    missing = ['cat "$CGROUP"/cpu.max'] * (not found.quota_us)
    return [
        Finding(
            "cpu_quota",
            "risk",
            summary,
            found.evidence,
            found.fixes,
            WILL_NOT_HELP,
            missing,
            weight=found.share,
        )
    ]
