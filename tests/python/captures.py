"""Writes packets, and the pcap and pcapng files that hold them."""

import struct

TCP, UDP = 6, 17
ETHERNET, RAW, COOKED, COOKED_2 = 1, 101, 113, 276
ACK, PSH, SYN = 0x10, 0x18, 0x02
HOSTS = bytes([192, 0, 2, 1]), bytes([192, 0, 2, 2])


def udp(payload, port=1000, to=5001):
    """`payload` is bytes, or their number."""
    body = bytes(payload)
    return UDP, struct.pack("!4H", port, to, (8 + len(body)) % 65536, 0) + body


def tcp(payload, port=1000, to=5001, flags=ACK, options=b""):
    offset = (5 + len(options) // 4) << 4
    return TCP, struct.pack("!2H8x2B6x", port, to, offset, flags) + options + bytes(payload)


def ipv4(segment, hosts=HOSTS, fragment=0x4000, number=0):
    protocol, body = segment
    length = 20 + len(body) if len(body) < 65516 else 0
    header = struct.pack("!BxHHHBB2x", 0x45, length, number, fragment, 64, protocol)
    return header + b"".join(hosts) + body


def ipv6(segment, hosts=(b"\x20" * 16, b"\x21" * 16)):
    protocol, body = segment
    length = len(body) if len(body) < 65536 else 0
    return struct.pack("!B3xHBB", 0x60, length, protocol, 64) + b"".join(hosts) + body


def extension(kind, segment, content=bytes(6)):
    """An IPv6 header in front of `segment`."""
    return kind, bytes([segment[0], len(content) // 8]) + content + segment[1]


def fragments(segment, each, number, version=4):
    protocol, body = segment
    for at in range(0, len(body), each):
        piece, more = (protocol, body[at : at + each]), at + each < len(body)
        if version == 4:
            yield ipv4(piece, fragment=more << 13 | at // 8, number=number)
        else:
            yield ipv6(extension(44, piece, struct.pack("!HI", at | more, number)))


def ether_type(packet):
    return b"\x08\x00" if packet[0] >> 4 == 4 else b"\x86\xdd"


def ethernet(packet, tags=b""):
    return bytes(12) + tags + ether_type(packet) + packet


def cooked(packet, kind=0, hardware=1):
    return struct.pack("!HH10x", kind, hardware) + ether_type(packet) + packet


def cooked_2(packet, kind=0, hardware=1, ifindex=2):
    return ether_type(packet) + struct.pack("!2xIHB9x", ifindex, hardware, kind) + packet


def pcap(frames, link=ETHERNET, snap=128, order="<"):
    """`frames` are pairs of microseconds and bytes."""
    parts = [struct.pack(f"{order}IHH4I", 0xA1B2C3D4, 2, 4, 0, 0, snap, link)]
    for us, frame in frames:
        kept = frame[:snap]
        parts += [struct.pack(f"{order}4I", *divmod(us, 10**6), len(kept), len(frame)), kept]
    return b"".join(parts)


class Pcapng:
    """One section."""

    def __init__(self, order="<"):
        self.order, self.parts = order, []
        self.block(0x0A0D0D0A, self.pack("IHHq", 0x1A2B3C4D, 1, 0, -1))

    def __bytes__(self):
        return b"".join(self.parts)

    def pack(self, form, *values):
        return struct.pack(self.order + form, *values)

    def block(self, kind, body):
        body += bytes(-len(body) % 4)
        self.parts += [self.pack("II", kind, len(body) + 12), body, self.pack("I", len(body) + 12)]
        return self

    def interface(self, link=ETHERNET, snap=0, resolution=6, offset_s=0):
        options = self.pack("HHB3xHHq", 9, 1, resolution, 14, 8, offset_s)
        return self.block(1, self.pack("H2xI", link, snap) + options)

    def packet(self, ticks, frame, interface=0, flags=0):
        head = self.pack("5I", interface, *divmod(ticks, 2**32), len(frame), len(frame))
        return self.block(6, head + frame + bytes(-len(frame) % 4) + self.pack("HHI", 2, 4, flags))
