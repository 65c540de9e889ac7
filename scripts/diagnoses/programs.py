"""The programs of staged faults: `python programs.py NAME SECONDS KEY=NUMBER...`."""

import fcntl
import hashlib
import os
import socket
import struct
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress

# 198.18.0.0/15 is set aside for benchmarks (RFC 2544).
NEAR, FAR, PORT = "198.18.0.1", "198.18.0.2", 9000
NEAR_MAC, FAR_MAC = "02:00:00:00:00:01", "02:00:00:00:00:02"
TUNNELLED = "198.19.0.2"

_SO_SNDBUFFORCE, _SO_RCVBUFFORCE, _SO_MAX_PACING_RATE = 32, 33, 47
_TUNSETIFF, _IFF_TUN = 0x400454CA, 0x1001
_PAYLOAD = bytes(1000)

Options = dict[str, float]


def _ticks(end: float, every_s: float) -> Iterator[None]:
    """A tick that is missed is not made up for."""
    due = time.monotonic()
    while due < end:
        yield
        due = max(due + every_s, time.monotonic() - every_s)
        time.sleep(max(due - time.monotonic(), 0))


def _serve(end: float, options: Options, step: Callable[[], object]) -> None:
    """Pauses for `stall_s` once in `every_s`."""
    due = time.monotonic()
    while (now := time.monotonic()) < end:
        if now >= due and "stall_s" in options:
            due = now + options["every_s"]
            time.sleep(options["stall_s"])
        step()


def _frame() -> bytes:
    """A datagram from the near end, as the far end would get it from a wire."""
    addresses = socket.inet_aton(NEAR) + socket.inet_aton(FAR)
    header = struct.pack("!BBHIBBH", 0x45, 0, 28 + len(_PAYLOAD), 0, 64, 17, 0) + addresses
    checksum = 0xFFFF - sum(struct.unpack("!10H", header)) % 0xFFFF
    link = bytes.fromhex((FAR_MAC + NEAR_MAC).replace(":", "") + "0800")
    udp = struct.pack("!HHHH", PORT, PORT, 8 + len(_PAYLOAD), 0)
    return link + header[:10] + struct.pack("!H", checksum) + addresses + udp + _PAYLOAD


def send(end: float, options: Options) -> None:
    """`burst` datagrams at a time, at a mean of `rate` a second."""
    raw = "raw" in options
    sock = (
        socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
        if raw
        else socket.socket(type=socket.SOCK_DGRAM)
    )
    sock.setsockopt(socket.SOL_SOCKET, _SO_SNDBUFFORCE, 2**26)
    data, to = (
        (_frame(), ("near", 0))
        if raw
        else (_PAYLOAD, (TUNNELLED if "tun" in options else FAR, PORT))
    )
    for _ in _ticks(end, options["burst"] / options["rate"]):
        for _ in range(int(options["burst"])):
            with suppress(OSError):
                sock.sendto(data, to)


def read(end: float, options: Options) -> None:
    """Its work is hashing, during which Python's other threads can run."""
    sock = socket.socket(type=socket.SOCK_DGRAM)
    if "rcvbuf" in options:
        sock.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, int(options["rcvbuf"]))
    sock.bind((FAR, PORT))
    sample = bytes(2**20)
    costs_s = []
    for _ in range(20):
        began = time.thread_time()
        hashlib.md5(sample)
        costs_s.append(time.thread_time() - began)
    work = bytes(int(options.get("work_s", 0) / sorted(costs_s)[10] * len(sample)))
    for _ in range(int(options.get("threads", 1))):
        arguments = end, options, lambda: (sock.recv(2048), hashlib.md5(work))
        threading.Thread(target=_serve, args=arguments, daemon=True).start()
    time.sleep(max(end - time.monotonic(), 0))


def relay(end: float, options: Options) -> None:
    """Reads the device tun0."""
    tun = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tun, _TUNSETIFF, struct.pack("16sH22x", b"tun0", _IFF_TUN))
    _serve(end, options, lambda: os.read(tun, 2048))


def accept(end: float, options: Options) -> None:
    with socket.create_server((FAR, PORT), backlog=int(options["backlog"])) as server:
        _serve(end, options, lambda: server.accept()[0].close())


def connect(end: float, options: Options) -> None:
    """Each client has some seconds in which to try again."""
    clients: deque[socket.socket] = deque()
    for _ in _ticks(end, 1 / options["rate"]):
        clients.append(socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK))
        clients[-1].connect_ex((FAR, PORT))
        if len(clients) > 3 * options["rate"]:
            clients.popleft().close()


def download(end: float, options: Options) -> None:
    with socket.create_server((FAR, PORT)) as server, server.accept()[0] as peer:
        buffer = bytearray(2**20)
        _serve(end, options, lambda: peer.recv_into(buffer))


def upload(end: float, options: Options) -> None:
    with socket.create_connection((FAR, PORT)) as sock:
        sock.setsockopt(socket.SOL_SOCKET, _SO_MAX_PACING_RATE, int(options["bytes_per_s"]))
        _serve(end, options, lambda: sock.sendall(bytes(2**18)))


if __name__ == "__main__":
    name, seconds, *words = sys.argv[1:]
    # It may be blocked in a call when its time is up.
    threading.Timer(float(seconds) + 1, os._exit, [0]).start()
    given = {key: float(value) for key, _, value in (word.partition("=") for word in words)}
    globals()[name](time.monotonic() + float(seconds), given)
