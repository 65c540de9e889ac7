"""`nicsim capacity`."""

from typing import Annotated

from nicsim.cli import options
from nicsim.cli.display import Page, print_json
from nicsim.cli.messages import Meter, warn
from nicsim.cli.options import Texts, option, repeated
from nicsim.cli.run_summary import print_summary, print_trust
from nicsim.files.wording import number


def capacity(
    scenario: options.ScenarioArgument,
    settings: options.SetOption = None,
    profile: options.ProfileOption = None,
    plugins: options.PluginOption = None,
    loss: Annotated[str, option("PERCENT", "The most loss allowed.")] = "0%",
    p99: Annotated[str | None, option("TIME", "The highest p99 latency allowed.", "--p99")] = None,
    limit: Annotated[Texts, repeated("FIGURE=MOST", "Another limit: cpu=50%.")] = None,
    stream: Annotated[str | None, option("NAME", "The stream to search, among several.")] = None,
    precision: Annotated[
        str, option("PERCENT", "Stop once the rate is known this closely.")
    ] = "0.5%",
    as_json: options.JsonOption = False,
) -> None:
    """Find the highest rate within limits on loss and latency."""
    from nicsim import tuning
    from nicsim.tuning.rate_search import TRIAL_FIGURES

    loaded = options.load_scenario(scenario, profile, settings, plugins)
    with Meter("searching") as meter:
        found = tuning.capacity(
            loaded,
            loss,
            p99,
            limits=limit or (),
            stream=stream,
            precision=precision,
            progress=meter,
        )
    if as_json:
        print_json(found.to_dict())
    else:
        page = Page()
        page.heading(f"Capacity: {number(found.rate_pps)} messages a second")
        page.text(f"Above that, {found.limited_by}.")
        page.text(f"The limits are {' and '.join(found.limits)}, and no growing backlog.")
        near = [each for each in found.trials if each.rate_pps <= 2 * found.rate_pps]
        page.heading(f"Trials up to twice that rate, of {len(found.trials)} in all")
        rows = [
            [
                number(each.rate_pps),
                *(number(each.figures[key]) for key in TRIAL_FIGURES),
                each.failure,
            ]
            for each in sorted(near, key=lambda each: each.rate_pps)
        ]
        page.table(["offered/s", "delivered/s", "loss %", "p99 us", "fails as"], rows, ">>>><")
        print_summary(page, found.result)
        print_trust(page, loaded)
    for text in [*found.warnings, *found.result["warnings"]]:
        warn(text)
