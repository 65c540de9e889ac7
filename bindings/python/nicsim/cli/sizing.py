"""`nicsim size`."""

from typing import Annotated

from nicsim.cli import options
from nicsim.cli.display import Page, print_json
from nicsim.cli.messages import Meter, warn
from nicsim.cli.options import Texts, option, repeated
from nicsim.cli.run_summary import print_summary, print_trust
from nicsim.files.wording import cell_text, counted, number


def size(
    scenario: options.ScenarioArgument,
    settings: options.SetOption = None,
    profile: options.ProfileOption = None,
    plugins: options.PluginOption = None,
    loss: Annotated[str, option("PERCENT", "The most loss allowed.")] = "0%",
    p99: Annotated[str | None, option("TIME", "The highest p99 latency allowed.", "--p99")] = None,
    limit: Annotated[Texts, repeated("FIGURE=MOST", "Another limit: cpu=50%.")] = None,
    as_json: options.JsonOption = False,
) -> None:
    """Find the fewest cores that carry the load within limits."""
    from nicsim.tuning import sizing

    loaded = options.load_scenario(scenario, profile, settings, plugins)
    with Meter("searching") as meter:
        found = sizing.size(loaded, loss, p99, limits=limit or (), progress=meter)
    if as_json:
        print_json(found.to_dict())
    else:
        page = Page()
        page.heading(f"Size: {counted(found.cores, 'core')}")
        page.text(f"The limits are {' and '.join(found.limits)}, and no growing backlog.")
        made = (f"{key} = {cell_text(value)}" for key, value in found.settings.items())
        page.text(f"That host has {', '.join(made)}.")
        page.heading("Trials")
        rows = [
            [
                str(each.cores),
                *(number(each.result[key]) for key in sizing.TRIAL_FIGURES),
                each.failure,
            ]
            for each in found.trials
        ]
        page.table(
            ["cores", "delivered/s", "loss %", "p99 us", "CPU %", "fails as"], rows, ">>>>><"
        )
        print_summary(page, found.result)
        print_trust(page, loaded)
    for text in [*found.warnings, *found.result["warnings"]]:
        warn(text)
