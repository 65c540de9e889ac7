"""A capture replayed through the whole model."""

import struct
import subprocess
import sys

import pytest

import nicsim

HEADERS = 42


def headers(source):
    """Ethernet, IPv4 and UDP, from 66.9.149.SOURCE:2794 to 161.142.100.80:1766."""
    ip = bytes([0x45, 0, 0, 0, 0, 0, 0, 0, 64, 17, 0, 0, 66, 9, 149, source, 161, 142, 100, 80])
    return bytes(12) + b"\x08\x00" + ip + struct.pack(">4H", 2794, 1766, 0, 0)


def pcap(frames):
    yield struct.pack("<IHH4I", 0xA1B2C3D4, 2, 4, 0, 0, HEADERS, 1)
    for us, length, source in frames:
        yield struct.pack("<4I", *divmod(us, 10**6), HEADERS, length) + headers(source)


def pcapng(frames):
    def block(kind, body):
        size = struct.pack("<I", len(body) + 12)
        return struct.pack("<I", kind) + size + body + size

    yield block(0x0A0D0D0A, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1))
    yield block(1, struct.pack("<HHI", 1, 0, HEADERS))
    for us, length, source in frames:
        yield block(6, struct.pack("<5I", 0, 0, us, HEADERS, length) + headers(source) + bytes(2))


@pytest.fixture(params=[pcap, pcapng])
def replay(request, workdir):
    """Writes frames of (microseconds, length, source), and returns a scenario that replays them."""

    def write(frames):
        with (workdir / "capture").open("wb") as file:
            file.writelines(request.param(frames))
        path = workdir / "replay.toml"
        path.write_text(
            'profile = "ideal"\nwarmup = 0\ntraffic = { pattern = "pcap", file = "capture" }\n'
        )
        return nicsim.Scenario.load(path)

    return write


def test_frames_keep_their_times_and_lengths(replay):
    scenario = replay([(5000, 60, 1), (5030, 60, 1), (5200, 1042, 1)])
    # The first frame starts a 100 us timer, which the second shares. The third copies 1000 bytes.
    scenario = scenario.with_({"nic.rx_usecs": 100, "costs.copy": "10ns"})
    result = nicsim.run(scenario)
    assert result["packets.delivered"] == 3
    assert result["counters.interrupts"] == 2
    assert result["latency_us.min"] == pytest.approx(70 + 2 * 0.18)
    assert result["latency_us.max"] == pytest.approx(100 + 10)
    assert result == nicsim.run(scenario, plain=True)
    assert nicsim.run(scenario.with_({"traffic.speedup": 10}))["counters.interrupts"] == 1


@pytest.mark.parametrize(("fields", "queue"), [("sd", 2), ("sdfn", 0)])
def test_rss_hashes_the_captured_addresses(replay, fields, queue):
    # The first published Toeplitz vector: 0x323e8fc2 without ports, and 0x51ccc178 with them.
    key = "6d5a56da255b0ec24167253d43a38fb0d0ca2bcbae7b30b477cb2da38030f20c6a42b73bbeac01fa"
    settings = {"cpu.cores": 4, "nic.queues": 4, "nic.rss_key": key, "nic.udp_hash": fields}
    result = nicsim.run(replay([(0, 60, 187)]).with_(settings | {"costs.irq": "1us"}))
    assert [cpu for cpu in range(4) if result[f"cpus.{cpu}.hardirq_pct"]] == [queue]


@pytest.mark.slow
def test_memory_does_not_grow_with_the_file(replay):
    program = (
        "import nicsim, re;"
        "result = nicsim.run(nicsim.Scenario.load('replay.toml').with_({'duration': '1s'}));"
        "peak = re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1];"
        "print(result['packets.delivered'], peak)"
    )

    def peak_kib(frames):
        replay((us, 60, us % 16) for us in range(frames))
        delivered, peak = subprocess.check_output([sys.executable, "-c", program]).split()
        assert int(delivered) == frames
        return int(peak)

    # The larger file has about 20 MB, and even 8 bytes kept for each frame would show.
    assert peak_kib(300_000) - peak_kib(1000) < 1024
