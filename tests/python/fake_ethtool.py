"""A card that accepts and refuses what its driver in Linux 6.12 does.

The rules are taken from each driver's set_coalesce, set_ringparam, set_channels and set_rxnfc, and
not from nicsim's data files, so that the two check each other.
"""

from dataclasses import dataclass

BOTH = ("rx-usecs", "tx-usecs", "adaptive-rx", "adaptive-tx")
FRAMES = ("rx-frames", "tx-frames")


@dataclass(frozen=True)
class Rules:
    coalesce: tuple = ("rx-usecs",)
    most_usecs: int = 10_000
    bad_usecs: tuple = ()
    modes: tuple = ()
    locked: bool = False  # A new delay is EINVAL in adaptive mode.
    forgets: bool = False  # The command that switches adaptive mode drops the values with it.
    rings: tuple | None = (64, 4096)
    channels: tuple = ("combined",)
    most_queues: int = 512
    udp_hash: bool = True
    rss_table: bool = True


E1000 = {"bad_usecs": (2, *range(5, 10)), "modes": (1, 3, 4), "channels": (), "udp_hash": False}
IGB = {"bad_usecs": (2, *range(4, 10)), "modes": (1, 3)}
RULES = {
    "generic": Rules(BOTH + FRAMES, 10**6, rings=(2, 65536)),
    "e1000": Rules(rings=(48, 4096), **E1000),
    "e1000e": Rules(**E1000),
    "igb": Rules(most_queues=8, **IGB),
    "igc": Rules(most_queues=4, **IGB),
    "ixgbe": Rules(most_usecs=1022, modes=(1,), rings=(64, 8192), most_queues=63),
    "i40e": Rules(BOTH, 8160, locked=True),
    "ice": Rules(BOTH, 8160, locked=True, rings=(64, 8160)),
    "mlx5": Rules(BOTH + FRAMES, 4095, forgets=True, rings=(64, 8192), most_queues=256),
    "mlx4": Rules(
        BOTH[:3] + FRAMES,
        65535,
        rings=(256, 8192),
        channels=(
            "rx",
        ),  # A scenario does not know the transmit count, so no undo could restore it.
        most_queues=128,
        udp_hash=False,
    ),
    "bnxt": Rules(BOTH[:3] + FRAMES, 65535, forgets=True, rings=(19, 2047)),
    "virtio": Rules((), rings=None, most_queues=256, udp_hash=False),
    "vmxnet3": Rules(bad_usecs=tuple(range(1, 10)), rings=(32, 4096), channels=()),
    "ena": Rules(BOTH[:3], 32767, rings=(256, 16384), most_queues=32, udp_hash=False),
    "gve": Rules(BOTH[:2], 8190, rings=(256, 4096), channels=("rx", "tx"), udp_hash=False),
    "veth": Rules((), rings=None, channels=("rx", "tx"), udp_hash=False, rss_table=False),
}


class Card:
    """`state` has ethtool's options, and `table`: None, or the queues that a user's table uses."""

    def __init__(self, driver, state, defaults):
        self.rules, self.state, self._defaults = RULES[driver], dict(state), defaults

    def ethtool(self, option, _interface, *words):
        if option == "-X":
            assert self.rules.channels and self.rules.rss_table, "no set_rxfh"
            self.state["table"] = None if words == ("default",) else int(words[1])
            assert (self.state["table"] or 1) <= self.state["queues"]
        elif option == "-N":
            assert self.rules.udp_hash and words[:2] == ("rx-flow-hash", "udp4")
            self.state["udp4"] = words[2]
        else:
            given = dict(zip(words[::2], words[1::2], strict=True))
            setters = {"-C": self._coalesce, "-G": self._rings, "-L": self._channels}
            setters.get(option, self.state.update)(given)

    def _coalesce(self, given):
        assert set(given) <= set(self.rules.coalesce), "not in supported_coalesce_params"
        for direction in ("rx", "tx"):
            switch, usecs, frames = (
                f"adaptive-{direction}",
                f"{direction}-usecs",
                f"{direction}-frames",
            )
            was = self.state.get(switch)
            self.state[switch] = given.get(switch, was)
            if self.rules.forgets and self.state[switch] != was:
                self.state |= dict.fromkeys((usecs, frames), "the driver's")
                continue
            if usecs in given:
                value = int(given[usecs])
                assert value <= self.rules.most_usecs and value not in self.rules.bad_usecs
                if self.rules.locked and self.state[switch] == "on":
                    assert value == self.state[usecs], "the delay is locked in adaptive mode"
            self.state |= {word: int(given[word]) for word in (usecs, frames) if word in given}

    def _rings(self, given):
        assert self.rules.rings, "no set_ringparam"
        for direction, size in given.items():
            assert self.rules.rings[0] <= int(size) <= self.rules.rings[1]
            self.state[f"{direction}-ring"] = int(size)

    def _channels(self, given):
        assert set(given) == set(self.rules.channels)
        (count,) = set(map(int, given.values()))
        assert 1 <= count <= self.rules.most_queues and self.state["table"] is None
        # As i40e_alloc_rings does; what suits that suits a driver that keeps its settings.
        self.state |= self._defaults | {"queues": count}
