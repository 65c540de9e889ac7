"""Says which profile a run used, and how far its figures can be trusted."""

from nicsim.core.calibrated import Calibrated
from nicsim.core.scenario import Scenario
from nicsim.files import catalog
from nicsim.files.wording import counted


def trust_line(scenario: Scenario) -> str:
    """One sentence."""
    name, calibrated = scenario.profile_name, scenario.calibrated
    if not name:
        return "No profile: every cost that the scenario does not give is zero."
    if not calibrated or not calibrated.errors:
        return f"Profile {name}: not calibrated, so trust trends and not figures."
    if calibrated.machines:
        return (
            f"Profile {name}: costs from other machines; 9 figures in 10 are within "
            f"{calibrated.unseen_pct:.0f}% until you calibrate."
        )
    if calibrated.missed:
        return f"Profile {name}: its fit missed its own rows, so trust no figure."
    if _is_foreign(scenario, calibrated):
        return f"Profile {name}: fitted to other workloads, so costs that they lack are assumed."
    least, most = (
        f"{pick(e.left_out_pct for e in calibrated.errors.values()):.0f}" for pick in (min, max)
    )
    rows = f" to {counted(calibrated.rows, 'row')}" if calibrated.rows else ""
    span = most if least == most else f"{least} to {most}"
    return f"Profile {name}: fitted{rows}; near them, 9 figures in 10 are within {span}%."


def workload_warnings(scenario: Scenario) -> list[str]:
    """A copy of a calibrated scenario loses its fitted app and client along with its name."""
    calibrated = scenario.calibrated
    if not calibrated or not _is_foreign(scenario, calibrated):
        return []
    left_out: dict[str, list[str]] = {}
    for key in calibrated.ensemble:
        if key.startswith("workloads."):
            _, name, own = key.split(".", 2)
            left_out.setdefault(name, []).append(own)
    if (
        not left_out
        or not scenario.value("workload")
        or scenario.profile_name in catalog.profiles()
    ):
        return []
    name, keys = next(iter(left_out.items()))
    return [
        f"The profile's {', '.join(keys)} were fitted for {name}, and are left out of this "
        f'scenario. Set workload = "{name}" to use them, or workload = "" for the machine alone.'
    ]


def _is_foreign(scenario: Scenario, calibrated: Calibrated) -> bool:
    names = {name.lower() for name in calibrated.workloads}
    return bool(names) and not names & {"", scenario.value("workload").lower()}
