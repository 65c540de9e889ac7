"""Of CPUs, threads and cgroups: softnet_stat, softirqs, /proc/stat, schedstat, cpu.stat."""

import re

from nicsim.importing.counters.count import Cursor, Kind

SOFTNET_COLUMNS = {
    "processed": 0,
    "dropped": 1,
    "time_squeeze": 2,
    "received_rps": 9,
    "flow_limit_count": 10,
    "backlog_len": 11,
    "input_qlen": 13,
    "process_qlen": 14,
}
"""From softnet_seq_show. Older kernels print fewer."""

_CPU_COLUMN = 12
_MODES = ("user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal")
_SOFTIRQS = r"HI|TIMER|NET_TX|NET_RX|BLOCK\w*|IRQ_POLL|TASKLET|SCHED|HRTIMER|RCU"
_CGROUP = re.compile(
    r"(?:(\S*)/cpu\.stat:)?(nr_periods|nr_throttled|throttled_(?:time|usec)|nr_bursts"
    r"|(?:usage|user|system|burst|nice|core_sched\.force_idle)_usec|burst_time) (\d{1,20})"
)
_LIMIT = re.compile(r"(\S*)/(cpu\.max|cpu\.cfs_quota_us|cpu\.cfs_period_us)")
_THREAD = re.compile(r"/proc/(\d{1,9})(?:/task/(\d{1,9}))?/schedstat:(\d{1,20}) (\d{1,20}) \d+")


def _softnet(line: str, cursor: Cursor) -> bool:
    if not re.fullmatch(r"[0-9a-f]{8}( [0-9a-f]{8}){2,19}", line):
        return False
    columns = [int(word, 16) for word in line.split()]
    # Offline CPUs have no row, so a row's place is not its CPU.
    numbered = len(columns) > _CPU_COLUMN
    owner = str(columns[_CPU_COLUMN]) if numbered else f"row {cursor.seen['softnet']}"
    cursor.seen["softnet"] += 1
    values = {name: columns[at] for name, at in SOFTNET_COLUMNS.items() if at < len(columns)}
    levels = {name: values.pop(name) for name in [*values] if name.endswith("len")}
    tool = "/proc/net/softnet_stat"
    cursor.add(tool, "softnet", owner, levels | {"columns": len(columns)}, Kind.LEVEL)
    return cursor.add(tool, "softnet", owner, values)


def _softirqs(line: str, cursor: Cursor) -> bool:
    if re.fullmatch(r"CPU\d+( CPU\d+)*", line):
        cursor.state["cpus"] = line
        return "softirqs" in cursor.command
    if not (found := re.fullmatch(rf"({_SOFTIRQS}):((?: \d{{1,20}})+)", line)):
        return False
    counts = found[2].split()
    cpus = re.findall(r"\d+", cursor.state.get("cpus", ""))
    for index, count in enumerate(counts if found[1].startswith("NET") else ()):
        cpu = cpus[index] if len(cpus) == len(counts) else str(index)
        cursor.add("/proc/softirqs", "softirq", cpu, {found[1]: int(count)})
    return True


def _ticks(line: str, cursor: Cursor) -> bool:
    if not (found := re.fullmatch(r"cpu(\d{0,4})((?: \d{1,20}){8,10})", line)):
        return bool(re.match(r"(intr|ctxt|btime|processes|procs_\w+|softirq) \d", line))
    ticks = dict(zip(_MODES, map(int, found[2].split()), strict=False))
    return cursor.add("/proc/stat", "ticks", found[1] or "all", ticks)


def _thread(line: str, cursor: Cursor) -> bool:
    if not (found := _THREAD.fullmatch(line)):
        return False
    times = {"ran_ns": int(found[3]), "waited_ns": int(found[4])}
    return cursor.add("schedstat", "thread", f"{found[1]}/{found[2] or found[1]}", times)


def _cgroup(line: str, cursor: Cursor) -> bool:
    """Its owner is its directory, which is never printed, since it may name a customer."""
    if found := _CGROUP.fullmatch(line):
        typed = re.search(r"(\S*)/cpu\.stat", cursor.command)
        owner = found[1] or (typed[1] if typed else "")
        name, value = found[2], int(found[3])
        values = {"throttled_usec": value / 1000} if name == "throttled_time" else {name: value}
        return cursor.add("cpu.stat", "cgroup", owner, values)
    path, _, text = line.rpartition(":")
    file = _LIMIT.fullmatch(path or "/" * ("/" not in cursor.command) + cursor.command[4:])
    if not file or not re.fullmatch(r"(max|-1|\d{1,12})( \d{1,9})?", text):
        return False
    names = ["period_us"] if "period" in file[2] else ["quota_us", "period_us"]
    limits = {n: int(v) for n, v in zip(names, text.split(), strict=False) if v.isdigit()}
    limits["version"] = 2 if file[2] == "cpu.max" else 1
    return cursor.add(file[2], "cgroup", file[1], limits, Kind.LEVEL)


READERS = (_softnet, _softirqs, _ticks, _thread, _cgroup)
