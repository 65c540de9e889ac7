"""Stands between a policy's class and the model: makes instances, checks answers, and pickles."""

from __future__ import annotations

import hashlib
import inspect
import math
import pickle
import re
import reprlib
import signal
import sys
import traceback
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from random import Random
from typing import Any

from nicsim._core import InputError
from nicsim._core import Sample as NativeSample
from nicsim._core import Scenario as NativeScenario
from nicsim.core.policy import (
    CongestionPolicy,
    Controller,
    ModerationPolicy,
    Policy,
    QdiscPolicy,
    QueueActivity,
    QueuedPacket,
    TcpFlow,
)
from nicsim.core.sample import Sample

_Answer = tuple[int | None, list[int], float | None, int]
# cloudpickle gives each class that it copies a random name of 32 hex digits.
_CLASS_TRACKER = re.compile(rb"\x8c\x20[0-9a-f]{32}")


class _NonsenseError(Exception):
    """A policy's answer has the wrong form."""


class PolicyAdapter:
    """A policy's class as a scenario carries it."""

    calls_python = True

    def __init__(self, name: str, policy: type[Policy]) -> None:
        if not isinstance(name, str):
            raise InputError(f"with_policy: the name must be text, not {reprlib.repr(name)}")
        if not isinstance(policy, type) or not issubclass(policy, Policy):
            raise InputError(
                f"policy {name}: {reprlib.repr(policy)} is not a class derived from "
                "nicsim.ModerationPolicy, nicsim.QdiscPolicy, nicsim.CongestionPolicy or "
                "nicsim.Controller"
            )
        if inspect.isabstract(policy):
            missing = " and ".join(sorted(policy.__abstractmethods__))
            raise InputError(f"policy {name}: {policy.__name__} must define {missing}")
        self._name = name
        self._class = policy
        self._kind = next(kind for kind in _WRAPPERS if issubclass(policy, kind))

    def attach(self, native: NativeScenario) -> NativeScenario:
        """Declares the policy and its parameters."""
        return native.with_policy(self._name, self._kind.__name__, self, self._defaults())

    def __call__(self, parameters: dict[str, Any], seed: int, queue: int) -> object:
        """Makes the instance for one queue or connection."""
        policy: Any = object.__new__(self._class)
        vars(policy).update(random=Random(seed), queue=queue, _nicsim_dropped=[], _nicsim_wake=[])
        policy.__init__(**parameters)
        return _WRAPPERS[self._kind](policy)

    def digest(self) -> str:
        """Covers the class's code and what that refers to, or the files that it comes from."""
        hashed = hashlib.sha256(self._name.encode() + _CLASS_TRACKER.sub(b"", self._pickled()))
        for base in self._class.__mro__:
            file = getattr(sys.modules.get(base.__module__), "__file__", None)
            if base.__module__ != "__main__" and file and Path(file).is_file():
                hashed.update(Path(file).read_bytes())
        return hashed.hexdigest()

    def __reduce__(self) -> tuple[Callable[..., PolicyAdapter], tuple[str, bytes]]:
        return _restore, (self._name, self._pickled())

    def _pickled(self) -> bytes:
        """A class from a script, a notebook or a plugin's file travels with its code."""
        import cloudpickle

        try:
            return bytes(cloudpickle.dumps(self._class))
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(
                f"policy {self._name}: it cannot be saved or sent to a worker: {error}"
            ) from error

    def _defaults(self) -> dict[str, Any]:
        defaults = {}
        for name, argument in inspect.signature(self._class).parameters.items():
            if argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD):
                continue
            if argument.default is argument.empty or argument.kind is argument.POSITIONAL_ONLY:
                raise InputError(
                    f"policy {self._name}: its parameter {name} must be a keyword with a default"
                )
            widens = argument.annotation in (float, "float") and type(argument.default) is int
            defaults[name] = float(argument.default) if widens else argument.default
        return defaults


def _restore(name: str, pickled: bytes) -> PolicyAdapter:
    try:
        return PolicyAdapter(name, pickle.loads(pickled))
    except ImportError as error:
        raise InputError(f"policy {name}: a worker cannot import its code: {error}") from error


def describe(error: BaseException) -> str | None:
    """What a user's code raised, and where, on one line. None if a signal interrupted it."""
    handlers = [getattr(signal.getsignal(each), "__code__", None) for each in signal.Signals]
    if isinstance(error, KeyboardInterrupt) or (
        not isinstance(error, Exception)
        and any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__))
    ):
        return None
    if isinstance(error, _NonsenseError):
        return str(error)
    where, own_file = "", None
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__package__") in (__package__, "importlib"):
            continue
        # Pickled code forgets its file, and its globals do not.
        file = frame.f_globals.get("__file__") or frame.f_code.co_filename
        own_file = own_file or file
        if file == own_file:
            where = f" ({file}:{line}, in {frame.f_code.co_name})"
    if isinstance(error, SystemExit):
        return f"it called sys.exit({'' if error.code is None else repr(error.code)}){where}"
    return f"{type(error).__name__}: {error}{where}"


def _is_number(value: Any) -> bool:
    return (type(value) in (float, int) or isinstance(value, Real)) and not math.isnan(value)


class _Moderation:
    def __init__(self, policy: ModerationPolicy) -> None:
        self._policy = policy

    def start(self, usecs: float, frames: int) -> tuple[float, int]:
        return self._checked("start", self._policy.start(usecs, frames))

    def update(self, *fields: Any) -> tuple[float, int]:
        return self._checked("update", self._policy.update(QueueActivity(*fields)))

    @staticmethod
    def _checked(call: str, setting: Any) -> tuple[float, int]:
        if isinstance(setting, tuple | list) and len(setting) == 2:
            usecs, frames = setting
            whole = type(frames) is int or isinstance(frames, Integral)
            if _is_number(usecs) and math.isfinite(usecs) and whole and abs(int(frames)) < 2**31:
                return float(usecs), int(frames)
        raise _NonsenseError(
            f"{call} returned {reprlib.repr(setting)}, and must return (usecs, frames): "
            "a finite number and a whole one"
        )


class _Qdisc:
    def __init__(self, policy: QdiscPolicy) -> None:
        self._policy = policy
        self.can_bypass = bool(policy.can_bypass)

    def enqueue(self, *fields: Any) -> _Answer:
        packet = QueuedPacket(*fields)
        self._policy.enqueue(packet, packet.enqueued_us)
        return self._answer(None)

    def dequeue(self, now_us: float) -> _Answer:
        packet = self._policy.dequeue(now_us)
        return self._answer(None if packet is None else self._id_of(packet, "dequeue returned"))

    def _answer(self, sent: int | None) -> _Answer:
        drops, wakes = self._policy._nicsim_dropped, self._policy._nicsim_wake
        dropped = [self._id_of(packet, "drop was given") for packet in drops] if drops else []
        if wakes and not _is_number(wakes[-1]):
            raise _NonsenseError(f"wake_at was given {reprlib.repr(wakes[-1])}, and needs a number")
        wake_us = float(wakes[-1]) if wakes else None
        drops.clear()
        wakes.clear()
        return sent, dropped, wake_us, len(self._policy)

    @staticmethod
    def _id_of(packet: object, deed: str) -> int:
        if isinstance(packet, QueuedPacket) and type(packet.id) is int and 0 <= packet.id < 2**64:
            return packet.id
        raise _NonsenseError(f"{deed} {reprlib.repr(packet)}, which is not one of its packets")


class _Congestion:
    def __init__(self, policy: CongestionPolicy) -> None:
        self.cong_avoid = partial(self._ask, "cong_avoid", policy.cong_avoid)
        self.ssthresh = partial(self._ask, "ssthresh", policy.ssthresh)
        # A hook that runs for every ACK is not called unless it says something.
        paces = type(policy).pacing_rate is not CongestionPolicy.pacing_rate
        self.pacing_rate = partial(self._ask, "pacing_rate", policy.pacing_rate) if paces else None

    @staticmethod
    def _ask(name: str, hook: Callable[[TcpFlow], float], *fields: Any) -> float:
        answer = hook(TcpFlow(*fields))
        if not _is_number(answer):
            raise _NonsenseError(
                f"{name} returned {reprlib.repr(answer)}, and must return a number"
            )
        return float(answer)


class _Control:
    def __init__(self, controller: Controller) -> None:
        self._update = controller.update

    def update(self, sample: NativeSample) -> dict[str, object] | None:
        settings = self._update(Sample(sample))
        if settings is None:
            return None
        if not isinstance(settings, Mapping):
            raise _NonsenseError(
                f"update returned {reprlib.repr(settings)}, and must return None or a dict, such "
                'as {"nic.rx_usecs": 50}'
            )
        return dict(settings)


_WRAPPERS: dict[type, Callable[[Any], object]] = {
    Controller: _Control,
    QdiscPolicy: _Qdisc,
    ModerationPolicy: _Moderation,
    CongestionPolicy: _Congestion,
}
