"""What to simulate, and the parameters that it may set."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from nicsim._core import InputError
from nicsim._core import Scenario as NativeScenario
from nicsim._core import parameters as native_parameters
from nicsim.core.calibrated import Calibrated, read_calibrated

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from nicsim.core.policy import Policy

PathOrName = str | os.PathLike[str]


class Attachment(Protocol):
    """What a scenario carries beside its settings: a policy or arrivals. Picklable."""

    calls_python: bool

    def attach(self, native: NativeScenario) -> NativeScenario:
        """The result is valid only while the attachment lives."""

    def digest(self) -> str:
        """Differs whenever a run's result might."""


class Parameter(NamedTuple):
    """A key that scenarios and profiles may set."""

    key: str
    kind: str
    unit: str
    """Of a number written without one."""
    allowed: str
    default: str
    """Before any profile, as written after `--set KEY=`."""
    help: str
    linux: str
    """The same setting on a real host, or empty."""
    choices: list[str]


class Setting(NamedTuple):
    """One line of a profile."""

    key: str
    value: Any
    origin: str
    """`measured`, `fitted`, `assumed`, `published`, or empty if not stated."""
    note: str


class Term(NamedTuple):
    """One bin of a cost: a part that scales with the clock and a part that does not."""

    cycles: float
    seconds: float
    weight: float


class Quantity(NamedTuple):
    """A value in SI units: seconds, bytes, bits or messages a second, hertz."""

    kind: str
    number: float | None
    """None for a cost, for `auto`, and for what is not one number."""
    terms: list[Term]
    range: tuple[float, float] | None


def parameters() -> list[Parameter]:
    """Every parameter, table by table."""
    return [Parameter(*fields) for fields in native_parameters()]


class Scenario:
    """A profile, a scenario file and overrides, in layers. Immutable and picklable.

    Every method raises `InputError` for bad input. Keys and single values are checked as they
    come in; combinations are checked by `check` and by a run.
    """

    __slots__ = ("_attachments", "_calibrated", "_native")

    def __init__(
        self,
        native: NativeScenario,
        calibrated: Calibrated | None,
        attachments: tuple[Attachment, ...] = (),
    ) -> None:
        """Use `load` or `parse`."""
        self._native = native
        self._calibrated = calibrated
        self._attachments = attachments

    @classmethod
    def _with_new_profile(
        cls, native: NativeScenario, attachments: tuple[Attachment, ...] = ()
    ) -> Scenario:
        return cls(native, read_calibrated(native), attachments)

    @classmethod
    def load(cls, path_or_name: PathOrName, profile: PathOrName | None = None) -> Scenario:
        """Read a file or a bundled scenario. `profile` replaces the one that it names."""
        return cls._with_new_profile(
            NativeScenario.load(os.fspath(path_or_name), os.fspath(profile or ""))
        )

    @classmethod
    def parse(cls, text: str, source: str = "scenario", directory: PathOrName = "") -> Scenario:
        """Read TOML. `source` names it in messages; its paths are relative to `directory`."""
        return cls._with_new_profile(NativeScenario.parse(text, source, os.fspath(directory)))

    @classmethod
    def from_dict(cls, tables: Mapping[str, object], source: str = "from_dict") -> Scenario:
        """Read what a scenario file would hold, as nested dicts or under dotted keys."""
        from nicsim.core.dicts import as_toml

        return cls.parse(as_toml(tables, source), source)

    def with_stream(self, name: str, /, **settings: object) -> Scenario:
        """Add a `[[traffic]]` table. The first takes the place of a stream that has no settings."""
        return self._with_table("traffic", name, settings, "with_stream")

    def with_app(self, name: str, /, **settings: object) -> Scenario:
        """Add an `[[app]]` table. The first takes the place of an app that has no settings."""
        return self._with_table("app", name, settings, "with_app")

    def _with_table(
        self, table: str, name: str, settings: Mapping[str, object], source: str
    ) -> Scenario:
        if not isinstance(name, str):
            raise InputError(f"{source}: give the name first, and then its settings as keywords")
        added = Scenario(self._native.with_table(table, name), self._calibrated, self._attachments)
        return added.with_({f"{table}.{name}.{key}": v for key, v in settings.items()}, source)

    def with_(self, settings: Mapping[str, object], source: str = "with_") -> Scenario:
        """Override dotted keys, in order. A string may be bare (`1Mpps`) or TOML (`[0, 1]`)."""
        if not hasattr(settings, "items"):
            raise InputError(f'{source}: give a dict, such as {{"nic.rx_usecs": 50}}')
        native = self._native
        for key, value in settings.items():
            native = native.with_value(key, value, source)
        if native.profile_name() != self.profile_name:
            return self._with_new_profile(native, self._attachments)
        return Scenario(native, self._calibrated, self._attachments)

    def with_profile(self, profile: PathOrName) -> Scenario:
        """Replace the profile by a file or a bundled one."""
        return self._with_new_profile(
            self._native.with_profile(os.fspath(profile)), self._attachments
        )

    def with_profile_values(self, settings: Mapping[str, object]) -> Scenario:
        """Change the profile's layer. A key may start with `variants.NAME.`."""
        native = self._native
        for key, value in settings.items():
            native = native.with_profile_value(key, value)
        return Scenario(native, self._calibrated, self._attachments)

    def with_calibrated(self, calibrated: Calibrated | None) -> Scenario:
        """Replace the profile's ensemble, errors and calibrated ranges."""
        return Scenario(self._native, calibrated, self._attachments)

    def with_policy(self, name: str, policy: type[Policy]) -> Scenario:
        """Make a class known by a name, for a key such as `nic.policy` to select."""
        from nicsim.core.policy_adapter import PolicyAdapter

        return self._with_attached(PolicyAdapter(name, policy))

    def with_plugin(self, path_or_module: PathOrName) -> Scenario:
        """Run a Python file or import a module, and take each policy in its `POLICIES`."""
        from nicsim.core.plugins import load_plugin

        scenario = self
        for name, policy in load_plugin(os.fspath(path_or_module)).items():
            scenario = scenario.with_policy(name, policy)
        return scenario

    def with_arrivals(
        self,
        times_us: ArrayLike,
        payloads: ArrayLike | None = None,
        flows: ArrayLike | None = None,
        *,
        stream: str = "",
    ) -> Scenario:
        """Give a stream, or every stream, these messages, and set its pattern to `array`.

        Times count from the start of the warm-up. Without `payloads` (bytes) or `flows` (from
        zero), the stream's own keys decide those. The arrays are copied.
        """
        from nicsim.core.arrays import Arrivals

        return self._with_attached(Arrivals.checked(times_us, payloads, flows, stream))

    def _with_attached(self, attachment: Attachment) -> Scenario:
        native = attachment.attach(self._native)
        return Scenario(native, self._calibrated, (*self._attachments, attachment))

    def _inputs(self) -> list[str]:
        """The files that it reads, which no output may replace."""
        return [self.source, self.profile_name, self.value("traffic.file")]

    def _calls_python(self) -> bool:
        return any(each.calls_python for each in self._attachments)

    def check(self) -> list[str]:
        """Refuse what a run would refuse, without simulating, and return the warnings."""
        return self._native.check()

    def canonical_key(self, key: str) -> str:
        """The key in its proper spelling: `NIC.rx-usecs` gives `nic.rx_usecs`."""
        return self._native.canonical_key(key)

    def value(self, key: str) -> Any:
        """The value in effect, as written, or the default."""
        return self._native.value(key)

    def quantity(self, key: str) -> Quantity:
        """The value in effect as numbers. `variants.NAME.KEY` gives it under that variant."""
        kind, number, terms, limits = self._native.quantity(key)
        return Quantity(kind, number, [Term(*term) for term in terms], limits)

    def comparable(self, key: str) -> float | str:
        """The value in effect, in a form that ignores its spelling: `1ms` equals `1000us`."""
        quantity = self.quantity(key)
        if quantity.number is not None:
            return float(f"{quantity.number:.12g}")
        return str(quantity.terms or self.value(key)).lower()

    def snapshot(self) -> object:
        """All that it holds, or hashes of that, as lists, numbers and strings in no set form."""
        return [self._native.snapshot(), [each.digest() for each in self._attachments]]

    def _driver_facts(self, key: str) -> list[Setting]:
        """What `nicsim.core.drivers` reads. Not public."""
        return [Setting(*fields) for fields in self._native.driver_facts(key)]

    def profile_settings(self) -> list[Setting]:
        """What the profile and its bases set, variants included, each key once."""
        return [Setting(*fields) for fields in self._native.profile_settings()]

    @property
    def source(self) -> str:
        """The path or name that the scenario was loaded by."""
        return self._native.source()

    @property
    def profile_name(self) -> str:
        """The profile's bundled name or its path, in a form that `with_profile` accepts."""
        return self._native.profile_name()

    @property
    def calibrated(self) -> Calibrated | None:
        """What the profile's `[calibration]` table holds for runs, if it has one."""
        return self._calibrated

    @property
    def sweep_axes(self) -> dict[str, list[Any]]:
        """The `[sweep]` table, in the file's order."""
        return self._native.sweep()

    @property
    def fit_options(self) -> dict[str, dict[str, Any]]:
        """The `[fit]` table, in the file's order."""
        return self._native.fit()

    def __reduce__(self) -> tuple[Callable[..., Scenario], tuple[object, ...]]:
        return _restore, (self._native.snapshot(), self._calibrated, self._attachments)

    def __repr__(self) -> str:
        return f"<Scenario {self.source!r} with profile {self.profile_name!r}>"


def as_scenario(given: Scenario | PathOrName) -> Scenario:
    """Public functions take a path or a bundled name wherever they take a scenario."""
    return given if isinstance(given, Scenario) else Scenario.load(given)


def _restore(
    snapshot: object, calibrated: Calibrated | None, attachments: tuple[Attachment, ...] = ()
) -> Scenario:
    native = extended = NativeScenario.restore(snapshot)
    for attachment in attachments:
        extended = attachment.attach(extended)
    # Attaching arrivals sets a pattern, which the snapshot may have changed since.
    return Scenario(native.with_extensions_of(extended), calibrated, attachments)
