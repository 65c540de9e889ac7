"""What `tune` found, from the answer down to the commands."""

from nicsim.cli.display import Page
from nicsim.files.wording import cell_text, number, printable
from nicsim.tuning import Tuning, tradeoffs
from nicsim.tuning.bench import Candidate
from nicsim.tuning.commands import script
from nicsim.tuning.figures import BIT_RATE, RATE, short_name, unit
from nicsim.tuning.goals import AS_GIVEN

_LARGEST_FRAME = 9018


def print_tuning(page: Page, tuning: Tuning) -> None:
    """Every table has the same columns of figures."""
    aim = tuning.aim
    terms = [*aim.goals, *tradeoffs.axes(aim), *tuning.limits]
    columns = list(dict.fromkeys((term.key, load) for term in terms for load in term.loads))
    columns += [(BIT_RATE, load) for key, load in columns if key == RATE and _is_bulk(tuning, load)]
    header = [_title(*column) for column in columns]
    right = ">" * len(columns)

    def figures(candidate: Candidate | None) -> list[str]:
        return [
            number(candidate.figures[load].get(key)) if candidate else "" for key, load in columns
        ]

    limits = f", with {' and '.join(map(str, tuning.limits))}" if tuning.limits else ""
    page.heading(f"Goal: the best {' and '.join(map(str, aim.goals))}{limits}")
    rows = [["now", *figures(tuning.before)], ["tuned", *figures(tuning.best)]]
    page.table(["", *header], rows if tuning.changes else rows[:1], "<" + right)
    if tuning.changes:
        page.heading("Changes, and the figures if just that one is left out")
        rows = [
            [key, tuning.now[key], cell_text(value), *figures(tuning.without.get(key))]
            for key, value in tuning.changes.items()
        ]
        page.table(["key", "now", "tuned", *header], rows, "<<<" + right)
    else:
        page.text("No change helps by more than 2%, or by more than the seeds differ.")

    page.heading("Trade-offs between latency, rate and CPU (! breaks a limit)")
    rows = [
        ["!" if each.score.excess else "", *figures(each), _changes(each)]
        for each in tuning.tradeoffs
    ]
    page.table(["", *header, "changes"], rows, f"<{right}<")

    tried = sorted(((f, f.best) for f in tuning.findings if f.best), key=lambda pair: pair[1].score)
    rows = [[f.knob, f.reason or f.verdict, *figures(best), _changes(best)] for f, best in tried]
    titles = ["knob", "verdict", *header, "changes"]
    page.block("Each knob alone, at its best", titles, rows, f"<<{right}<")
    idle = [[f.knob, f.verdict, f.reason] for f in tuning.findings if not f.best]
    page.block("Will not help", [], idle, "<<<")
    if tuning.steps:
        # Folding a command to the terminal's width would break it for pasting.
        page.heading("To apply, as root")
        print(*map(printable, script(tuning.steps, undo=False)), sep="\n")
        page.heading("To undo, back to the scenario's values")
        print(*map(printable, script(tuning.steps, undo=True)), sep="\n")


def _is_bulk(tuning: Tuning, load: str) -> bool:
    """Whether messages are larger than any frame, so that nobody would count them."""
    figures = tuning.best.figures[load]
    return bool(1e9 * figures[BIT_RATE] / 8 > _LARGEST_FRAME * figures[RATE])


def _title(key: str, load: str) -> str:
    name = f"{short_name(key).removesuffix('_pct')} {unit(key).strip()}".strip()
    name = "Gbit/s" if key == BIT_RATE else name
    return name if load == AS_GIVEN else f"{name}\n{load}"


def _changes(candidate: Candidate) -> str:
    texts = (f"{key.rpartition('.')[2]}={cell_text(v)}" for key, v in candidate.changes.items())
    return " ".join(text.replace(" ", "") for text in texts) or "none"
