"""Captures as people take them."""

import gzip
import re
import struct
from pathlib import Path

import numpy as np
import pytest
from captures import (
    COOKED,
    COOKED_2,
    HOSTS,
    PSH,
    RAW,
    SYN,
    Pcapng,
    cooked,
    cooked_2,
    ethernet,
    extension,
    fragments,
    ipv4,
    ipv6,
    pcap,
    tcp,
    udp,
)

import nicsim

SCENARIO = """\
profile = "ideal"
warmup = "0s"
duration = "20ms"
cpu.cores = 5
costs.irq = "1ns"
nic = { queues = 4, udp_hash = "sdfn" }
traffic = { pattern = "pcap", file = "capture" }
"""
TIMESTAMPS = b"\x01\x01\x08\x0a" + bytes(8)
DATAGRAM = ipv4(udp(100))


class Replayed:
    def __init__(self, content, settings=()):
        Path("capture").write_bytes(bytes(content))
        scenario = nicsim.Scenario.parse(SCENARIO).with_(dict(settings))
        self.result = nicsim.run(scenario, records=True)
        assert self.result == nicsim.run(scenario, plain=True)
        self.payloads = self.result.records["payload"].tolist()
        self.arrivals_us = self.result.records["start_us"]
        self.queues = [cpu for cpu in range(4) if self.result[f"cpus.{cpu}.hardirq_pct"]]
        self.fragments = self.result["counters.IpReasmReqds"]
        self.said = "\n".join(text for text in self.result["warnings"] if "capture: " in text)


@pytest.fixture(autouse=True)
def _in_workdir(workdir):
    pass


def spaced(frames, gap_us=50):
    return [(i * gap_us, frame) for i, frame in enumerate(frames)]


def of_packets(packets, **options):
    return pcap(spaced(map(ethernet, packets)), **options)


def sixteen_flows(count, segment, size, tags=b"", gap_us=50):
    frames = (ethernet(ipv4(segment(size, 1000 + i % 16)), tags) for i in range(count))
    return pcap(spaced(frames, gap_us), snap=96)


def wire_us(*lengths):
    return sum(length + 24 for length in lengths) * 8e-4


@pytest.mark.parametrize("tags", [b"", b"\x81\x00\x00\x05", b"\x88\xa8\x00\x05\x81\x00\x00\x06"])
def test_a_tag_takes_time_on_the_wire_and_no_room_in_the_mtu(tags):
    replayed = Replayed(sixteen_flows(200, udp, 1472, tags))
    assert (replayed.payloads, replayed.fragments) == ([1472] * 200, 0)
    assert (replayed.queues, replayed.said) == ([0, 1, 2, 3], "")
    assert replayed.arrivals_us[0] == pytest.approx(wire_us(1514 + len(tags)))


def test_merged_packets_are_cut_into_segments_again():
    replayed = Replayed(sixteen_flows(100, tcp, 20 * 1460, gap_us=100))
    assert (replayed.payloads, replayed.fragments) == ([1460] * 2000, 0)
    assert replayed.queues == [0, 1, 2, 3]
    assert replayed.arrivals_us[19] == pytest.approx(20 * wire_us(1514))
    assert "100 packets, cut into 2000 frames for an MTU of 1500" in replayed.said
    assert "without GRO or ACKs" in replayed.said


def stamped(size, **options):
    return tcp(size, options=TIMESTAMPS, **options)


def syn(mss, **ports):
    return tcp(0, flags=SYN, options=b"\x01\x01\x04\x02" + struct.pack("!BBH", 2, 4, mss), **ports)


def vxlan(packet):
    return ipv4(udp(bytes(8) + ethernet(packet), to=4789))


def geneve(packet):
    return ipv4(udp(b"\x02\x00\x65\x58" + bytes(12) + ethernet(packet), to=6081))


def gre(packet):
    return ipv4((47, b"\x20\x00\x08\x00" + bytes(4) + packet))


JUMBO_OPTION = b"\xc2\x04" + bytes(4)
MERGED = {
    "a short last segment": ([ipv4(stamped(3000, flags=PSH))], [1448, 1448, 104]),
    "IPv6": ([ipv6(stamped(3 * 1428))], [1428] * 3),
    "BIG TCP": ([ipv4(stamped(128 * 1448))], [1448] * 128),
    "BIG TCP, IPv6": ([ipv6(extension(0, stamped(128 * 1428), JUMBO_OPTION))], [1428] * 128),
    "a smaller MSS": (
        [ipv4(stamped(5 * 1388)), ipv4(stamped(2000, flags=PSH))],
        [1388] * 6 + [612],
    ),
    "a smaller MSS, always pushed": (
        [ipv4(stamped(size, flags=PSH)) for size in (2000, 3 * 1228, 2 * 1228)],
        [1228, 772] + [1228] * 5,
    ),
    "an MSS from the handshake": (
        [ipv4(syn(1212)), ipv4(stamped(3000, flags=PSH))],
        [0, 1200, 1200, 600],
    ),
    "a jumbo link": (
        [ipv4(stamped(10_000, flags=PSH, port=7)), ipv4(stamped(3 * 8948)), ipv4(stamped(4000))],
        [8948, 1052, 8948, 8948, 8948, 4000],
    ),
    "UDP GSO": ([ipv4(udp(4 * 1472))], [1472] * 4),
    "UDP GSO of QUIC": (
        [
            ipv4(udp(size)) for size in (16 * 1350, 11 * 1350, 8 * 1350 + 500)
        ],  # 1440 divides the first.
        [1350] * 35 + [500],
    ),
    "UDP GSO beside single datagrams": ([ipv6(udp(1232)), ipv6(udp(3 * 1232))], [1232] * 4),
    "VXLAN": ([vxlan(ipv4(stamped(4 * 1398)))], [1398] * 4),
    "Geneve": ([geneve(ipv4(stamped(3000, flags=PSH)))], [1390, 1390, 220]),
    "GRE": ([gre(ipv4(stamped(3000, flags=PSH)))], [1420, 1420, 160]),
    "IPv6 in IPv4": ([ipv4((41, ipv6(stamped(3000, flags=PSH))))], [1408, 1408, 184]),
}


@pytest.mark.parametrize(("packets", "payloads"), MERGED.values(), ids=MERGED)
def test_the_segment_size_is_found(packets, payloads):
    replayed = Replayed(of_packets(packets, snap=200))
    assert (replayed.payloads, replayed.fragments) == (payloads, 0)
    assert "merged by GRO, GSO or TSO" in replayed.said


def test_an_outgoing_syn_limits_the_incoming_segments():
    answer = cooked(ipv4(syn(1212, port=5001, to=1000), HOSTS[::-1]), kind=4)
    frames = [cooked(ipv4(syn(8960))), answer, cooked(ipv4(stamped(3000, flags=PSH)))]
    assert Replayed(pcap(spaced(frames), COOKED)).payloads == [0, 1200, 1200, 600]


@pytest.mark.parametrize("settings", [{}, {"peer.model": "mirror"}, {"app.socket": "packet_v3"}])
def test_jumbo_frames_raise_the_mtu(settings):
    replayed = Replayed(sixteen_flows(100, udp, 8972, gap_us=100), settings | {"duration": "50ms"})
    assert (replayed.payloads, replayed.fragments) == ([8972] * 100, 0)
    assert "jumbo frames, so nic.mtu is 9000" in replayed.said


def test_a_stated_mtu_holds():
    small = Replayed(of_packets([ipv4(udp(8972)), ipv4(tcp(8960))]), {"nic.mtu": 1500})
    assert (small.payloads, small.fragments) == ([8972] + [1460] * 6 + [200], 7)
    assert "cut into IP fragments to fit nic.mtu = 1500: 1 frame" in small.said
    large = Replayed(of_packets([ipv4(udp(4 * 1472)), ipv4(tcp(3001))]), {"nic.mtu": 9000})
    assert large.payloads == [4 * 1472, 3001]


@pytest.mark.parametrize(
    ("version", "each", "headers"), [(4, 1480, 34), (4, 552, 34), (6, 1448, 62)]
)
def test_fragments_make_one_message_and_are_hashed_without_ports(version, each, headers):
    datagrams = [list(fragments(udp(4000, 1000 + i), each, i, version)) for i in range(16)]
    count = len(datagrams[0])
    interleaved = [piece for pieces in zip(*datagrams, strict=True) for piece in pieces]
    for packets in (interleaved, interleaved[:16]):  # A filter on ports keeps only the first.
        replayed = Replayed(of_packets(packets))
        assert (replayed.payloads, replayed.fragments) == ([4000] * 16, 16 * count)
        assert (len(replayed.queues), replayed.said) == (1, "")
        assert replayed.arrivals_us[0] == pytest.approx(
            wire_us(4008, *[headers] * count) - wire_us(0)
        )


def test_fragments_without_their_first_are_replayed_singly():
    replayed = Replayed(of_packets(list(fragments(udp(4000), 1480, 1))[1:]))
    assert len(replayed.payloads) == 2
    assert "datagram is unknown, each replayed as a message: 2 frames" in replayed.said


@pytest.mark.parametrize(("fields", "queue"), [("sd", 0), ("sdfn", 3)])
def test_ipv6_is_hashed_past_its_extension_headers(fields, queue):
    # Microsoft's second IPv6 vector for Toeplitz: 0x0f0c461c without ports, 0xdde51bbf with them.
    hosts = "3ffe050100080000026097fffe40efab", "ff020000000000000000000000000001"
    key = "6d5a56da255b0ec24167253d43a38fb0d0ca2bcbae7b30b477cb2da38030f20c6a42b73bbeac01fa"
    segment = extension(0, extension(43, extension(60, udp(100, 14230, 4739)), bytes(22)))
    content = of_packets([ipv6(segment, [*map(bytes.fromhex, hosts)])])
    replayed = Replayed(content, {"nic.rss_key": key, "nic.udp_hash": fields})
    assert (replayed.queues, replayed.payloads) == ([queue], [100])


@pytest.mark.parametrize("tunnel", [vxlan, geneve, gre])
def test_a_tunnel_is_hashed_on_its_outer_headers(tunnel):
    replayed = Replayed(of_packets(tunnel(ipv4(udp(100, 1000 + i))) for i in range(16)))
    assert (replayed.payloads, len(replayed.queues)) == ([100] * 16, 1)
    assert "hashed on the outer headers and not decapsulated: 16 frames" in replayed.said


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(of_packets([DATAGRAM] * 200), mtime=0),
        gzip.compress(of_packets([DATAGRAM] * 200)[:999], mtime=0)
        + gzip.compress(of_packets([DATAGRAM] * 200)[999:], mtime=0),
        of_packets([DATAGRAM] * 200, order=">"),
        of_packets([DATAGRAM] * 200, snap=38),
        pcap(spaced([ethernet(DATAGRAM) + b"FCS!"] * 200)),
        pcap(spaced([ethernet(DATAGRAM)[:64]] * 200)),
        pcap(spaced([DATAGRAM] * 200), RAW),
        pcap(spaced([b"\x02\0\0\0" + DATAGRAM] * 200), 0),
        pcap(spaced([cooked(DATAGRAM)] * 200), COOKED),
        pcap(spaced([cooked_2(DATAGRAM)] * 200), COOKED_2),
    ],
    ids=["gzip", "2 gzips", "big-endian", "snap", "FCS", "chopped", "raw", "null", "SLL", "SLL2"],
)
def test_every_form_of_a_capture_gives_the_same_result(content):
    replayed = Replayed(content)
    assert (replayed.payloads, replayed.said) == ([100] * 200, "")
    assert replayed.result == Replayed(of_packets([DATAGRAM] * 200)).result


@pytest.mark.parametrize("pack", [bytes, lambda content: gzip.compress(bytes(content))])
@pytest.mark.parametrize("order", "<>")
def test_interfaces_differ_in_link_type_and_clock_and_come_in_batches(order, pack):
    file = Pcapng(order).interface(snap=262144).interface(RAW, 65535, resolution=9, offset_s=7)
    file.block(4, bytes(4))
    for i in range(100):
        file.packet(7_000_000 + 100 * i, ethernet(DATAGRAM))
    for i in range(100):
        file.packet(50_000 + 100_000 * i, DATAGRAM, interface=1)
    replayed = Replayed(pack(file))
    assert np.diff(replayed.arrivals_us) == pytest.approx([50] * 199)
    assert "its 2 interfaces are replayed on one NIC" in replayed.said
    assert "sorted by their timestamps: 99 frames" in replayed.said


def test_each_section_has_its_own_interfaces():
    first = Pcapng().interface(RAW).interface(105).packet(0, DATAGRAM).packet(1, bytes(9), 1)
    second = Pcapng(">").interface(resolution=0x80 | 10).packet(1, ethernet(DATAGRAM))
    second.block(3, second.pack("I", 142) + ethernet(DATAGRAM))
    replayed = Replayed(bytes(first) + bytes(second))
    assert np.diff(replayed.arrivals_us) == pytest.approx([1e6 / 1024, wire_us(142)], abs=1e-3)
    assert "such as 802.11: 1 frame" in replayed.said
    assert "without a plausible timestamp" in replayed.said


def both_ways(form):
    sent = ipv4(udp(200), HOSTS[::-1])
    if form == "pcapng":
        return Pcapng().interface(RAW).packet(0, sent, flags=2).packet(9, DATAGRAM, flags=1)
    wrap, link = {"SLL": (cooked, COOKED), "SLL2": (cooked_2, COOKED_2)}[form]
    return pcap(spaced([wrap(sent, kind=4), wrap(DATAGRAM), wrap(ipv4(udp(1)), 0, 772)]), link)


@pytest.mark.parametrize("form", ["SLL", "SLL2", "pcapng"])
def test_only_one_direction_is_replayed(form):
    sink, source = (Replayed(both_ways(form), {"app.kind": kind}) for kind in ("sink", "source"))
    assert (sink.payloads, source.payloads) == ([100], [200])
    assert "skipped as outgoing: 1 frame" in sink.said
    assert "skipped as incoming: 1 frame" in source.said
    assert ("own loopback traffic: 1 frame" in sink.said) == (form != "pcapng")


@pytest.mark.parametrize(
    ("content", "payloads", "words"),
    [
        (pcap([(0, cooked(DATAGRAM, kind=4))], COOKED), [100], "only outgoing frames"),
        (of_packets([DATAGRAM, ipv4(udp(5), HOSTS[::-1])]), [100, 5], "both directions"),
        (pcap([(10**15, DATAGRAM), (0, DATAGRAM)], RAW), [100] * 2, "plausible timestamp"),
        (of_packets([DATAGRAM], snap=34), [100], "snapped within their headers"),
        (pcap([(0, bytes(12) + b"\x08\x06" + bytes(46))]), [18], "not IP"),
        (of_packets([ipv4(udp(30_000), HOSTS[:1] * 2)]), [30_000], "cut into IP fragments"),
        (of_packets([DATAGRAM] * 3)[:-1], [100] * 2, "ends in the middle"),
        (of_packets([DATAGRAM] * 3) + bytes(999), [100] * 3, "ends in the middle"),
        (gzip.compress(of_packets([DATAGRAM] * 3))[:-4], [100] * 3, "ends in the middle"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_assumed_is_said(content, payloads, words):
    replayed = Replayed(content)
    assert (replayed.payloads, words in replayed.said) == (payloads, True)


def test_a_run_says_how_much_of_a_longer_capture_it_replayed():
    content = sixteen_flows(2000, udp, 100, gap_us=500)
    part = Replayed(content, {"warmup": "10ms", "duration": "100ms"})
    assert "replays 11% of its frames; for all of them, set duration to 991ms" in part.said
    whole = Replayed(content, {"warmup": "10ms", "duration": "991ms"})
    assert (len(whole.payloads), whole.said) == (2000, "")
    nearly = Replayed(content, {"duration": "999.5ms"}).said
    assert "replays 99.9% of its frames; for all of them, set duration to 1001ms" in nearly
    assert Replayed(content, {"traffic.count": 5}).said == ""
    assert "cannot keep up" in Replayed(content, {"traffic.speedup": 1e3, "link.speed": 10}).said


@pytest.mark.parametrize("pack", [bytes, lambda content: gzip.compress(content, 1)])
def test_the_length_of_a_very_long_capture_is_estimated(pack):
    frame = ethernet(DATAGRAM)
    said = Replayed(pack(pcap(((10 * i, frame) for i in range(200_000)), snap=42))).said
    share, duration_ms = re.findall(r"about ([\d.]+)", said)
    assert (float(share), float(duration_ms)) == pytest.approx((1, 2000), rel=0.05)


def test_a_run_says_if_its_link_is_too_slow_for_a_capture():
    # Each frame comes 1 us after the last, and takes 12.304 us at 1 Gbit/s.
    content = sixteen_flows(201, udp, 1472, gap_us=1)
    assert "delays its frames by up to 2261us" in Replayed(content, {"link.speed": "1Gbit/s"}).said
    assert Replayed(content, {"link.speed": "25Gbit/s"}).said == ""


def test_a_run_says_if_a_capture_is_too_short_for_it():
    assert "ends within the warm-up" in Replayed(of_packets([DATAGRAM] * 9), {"warmup": "1ms"}).said
    scenario = nicsim.Scenario.parse(SCENARIO.replace('duration = "20ms"', ""))
    assert "ends after 400us of the measured time" in nicsim.run(scenario)["warnings"][0]


def test_damage_matters_only_once_the_run_comes_to_it():
    content = pcap([(0, ethernet(DATAGRAM)), (30_000, ethernet(DATAGRAM))]) + b"\xff" * 99
    assert Replayed(content).payloads == [100]
    with pytest.raises(nicsim.InputError, match="frame 3"):
        Replayed(content, {"duration": "40ms"})


@pytest.mark.parametrize("frames", [0, 1])
@pytest.mark.slow
def test_a_gzip_bomb_is_refused(frames):
    start = Pcapng().interface(RAW)
    for _ in range(frames):
        start.packet(0, DATAGRAM)
    filler = gzip.compress(b"".join(Pcapng().block(99, bytes(2**20)).parts[3:]))
    with pytest.raises(nicsim.InputError, match="limit of 256 MiB without frames"):
        Replayed(gzip.compress(bytes(start)) + filler * 4000)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"\x28\xb5\x2f\xfd" + bytes(99), "unpack any other compression first"),
        (gzip.compress(of_packets([DATAGRAM]))[:20] + b"\xff" * 99, "compression is damaged"),
        (b"\nsome notes, and no capture", "not a pcap or pcapng file"),
        (bytes(Pcapng().packet(0, DATAGRAM)), "no block describes its interface"),
        (bytes(Pcapng().interface(resolution=20)), "time resolution"),
        (bytes(Pcapng()) + struct.pack("<III", 6, 2**30, 0), "16 MiB"),
        (bytes(Pcapng().interface().block(6, bytes(8))), "too short"),
        (bytes(Pcapng().interface(105).packet(0, DATAGRAM)), "link type is 802.11"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_the_cause(content, words):
    with pytest.raises(nicsim.InputError, match=rf"traffic.file: .*capture: .*{words}"):
        Replayed(content)
