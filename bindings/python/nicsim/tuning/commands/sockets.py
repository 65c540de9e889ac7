"""Changes to the app, as the calls that it must make."""

from nicsim.core.scenario import Parameter, Scenario
from nicsim.tuning.commands.step import Step, by_hand, linux_value
from nicsim.tuning.host import flag, has_release

_EPOLL_FIELDS = {
    "busy_poll": "busy_poll_usecs",
    "busy_poll_budget": "busy_poll_budget",
    "prefer_busy_poll": "prefer_busy_poll",
}
_NAPI_POLL_WEIGHT = 64


def _cpu_max(scenario: Scenario, app: str) -> str:
    quota, period = (scenario.quantity(f"{app}.cpu_{each}").number for each in ("quota", "period"))
    limit = round(quota * 1e6) if quota else "max"
    return f'echo {limit} {round((period or 0) * 1e6)} > "${{CGROUP:?}}"/cpu.max'


def in_app(key: str, parameter: Parameter, before: Scenario, after: Scenario) -> Step:
    """epoll ignores a socket's options for busy polling (`ep_busy_loop`)."""
    prefix, _, leaf = key.rpartition(".")
    option = parameter.linux.partition(",")[0]
    if leaf == "cpu_quota":
        do, undo = (_cpu_max(each, prefix) for each in (after, before))
        return Step(key, do, undo)
    if not option.startswith(("SO_", "TCP_")):
        linux = parameter.linux
        polls = before.quantity(f"{prefix}.busy_poll").number
        if leaf == "wait" and (polls or flag(before, f"{prefix}.prefer_busy_poll")):
            linux = "epoll takes its busy polling from EPIOCSPARAMS, and not from the socket"
        return by_hand(key, linux, before, after)
    epoll = leaf in _EPOLL_FIELDS and after.comparable(f"{prefix}.wait") == "epoll"
    has_ioctl = has_release(after, 6, 9)

    def call(scenario: Scenario) -> str:
        value = linux_value(scenario, key, parameter)
        if value is None:
            return f"do not set {option}"
        if epoll and has_ioctl:
            text = f"ioctl(epoll_fd, EPIOCSPARAMS, &params) with {_EPOLL_FIELDS[leaf]} = {value}"
            guarded = leaf == "busy_poll_budget" and int(value) > _NAPI_POLL_WEIGHT
        elif epoll and leaf == "busy_poll":
            return f"sysctl -w net.core.busy_poll={value}"
        else:
            level = "IPPROTO_TCP" if option.startswith("TCP_") else "SOL_SOCKET"
            kind = "uint64_t" if leaf == "max_pacing_rate" else "int"
            text = f"setsockopt(fd, {level}, {option}, &({kind}){{{value}}}, sizeof({kind}))"
            # sk_setsockopt guards all three in 6.1, and no longer SO_BUSY_POLL in 6.12.
            lifted = leaf == "busy_poll" and has_release(after, 6, 12)
            guarded = leaf in _EPOLL_FIELDS and value != "0" and not lifted
        return f"{text}, which needs CAP_NET_ADMIN" if guarded else text

    return Step(key, call(after), call(before), shell=call(after).startswith("sysctl"))
