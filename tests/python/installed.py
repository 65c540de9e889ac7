"""For scripts/check-install: tries the parts of an install that need a library or a program."""

import subprocess
import sys
from importlib import metadata
from pathlib import Path

import captures

import nicsim
from nicsim.files.kit import emulator_path


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def check_the_metadata():
    assert Path(nicsim.__file__).is_relative_to(sys.prefix), nicsim.__file__
    package = metadata.distribution("nicsim")
    assert package.version == nicsim.__version__
    for name in "LICENSE", "NOTICE.md", "licenses/libpcap.txt", "licenses/icu.txt":
        assert package.read_text(f"licenses/{name}"), name


def check_a_replay():
    frame = captures.ethernet(captures.ipv4(captures.udp(100)))
    Path("frames.pcap").write_bytes(captures.pcap([(100 * n, frame) for n in range(50)]))
    traffic = '[traffic]\npattern = "pcap"\nfile = "frames.pcap"\n'
    Path("replay.toml").write_text(f'warmup = "0s"\nduration = "10ms"\n{traffic}')
    assert round(nicsim.run("replay.toml")["delivered_pps"]) == 5000


def check_the_encodings():
    """A wheel has only a part of ICU's data. The euro sign tells Windows-1252 from Latin-1."""
    text = 'description = "2 € for 5 µs"\n'
    for encoding in "utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252":
        Path("text.toml").write_text(text, encoding)
        assert "2 € for 5 µs" in output_of(sys.executable, "-m", "nicsim", "explain", "text.toml")


def check_the_programs():
    assert "--lab" in output_of(sys.executable, "-m", "nicsim", "probe", "--help")
    for program in emulator_path(), nicsim._core.__file__:
        libraries = output_of("ldd", program)
        assert not any(word in libraries for word in ("not found", "ns3", "simgrid")), libraries


if __name__ == "__main__":
    check_the_metadata()
    check_a_replay()
    check_the_encodings()
    check_the_programs()
    print(f"nicsim {nicsim.__version__} replays a capture, decodes text and starts the probe kit")
