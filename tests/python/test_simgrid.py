"""The exported platform, alone and under smpirun. tests/simgrid has the S4U library's tests."""

import os
import random
import re
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from pytest import approx
from swept_scenarios import ROOT, load

import nicsim

needs_smpi = pytest.mark.skipif(not shutil.which("smpirun"), reason="needs libsimgrid-dev")


@pytest.fixture(scope="module")
def ping_pong(tmp_path_factory):
    """Gives the round trip in microseconds under smpirun, for each size."""
    program = tmp_path_factory.mktemp("smpi") / "ping_pong"
    subprocess.run(["smpicc", ROOT / "tests/simgrid/ping_pong.c", "-o", program], check=True)

    def measure(platform, sizes):
        command = ["smpirun", "-platform", platform, "-np", "2", program, *map(str, sizes)]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return {int(size): float(us) for size, us in map(str.split, lines.splitlines())}

    return measure


def factors(platform, name):
    text = ElementTree.parse(platform).find(f"config/prop[@id='smpi/{name}-factor']").get("value")
    return {int(size): float(factor) for size, factor in re.findall(r"(\d+):([^;]+)", text)}


@needs_smpi
@pytest.mark.parametrize("variant", ["interrupts", "coalescing"])
@pytest.mark.slow
def test_mpi_is_within_5_percent_of_the_models_round_trip(workdir, ping_pong, variant):
    # With generic's costs the exchange has two rhythms near 8 kB, which docs/simgrid.md describes.
    scenario = load("cluster-node").with_profile("nominal").with_({"variant": variant})
    assert nicsim.export_simgrid(scenario, "platform.xml", hosts=2) == []
    draw = random.Random(1)
    sizes = sorted({1, 1 << 20, *(round(2 ** draw.uniform(0, 20)) for _ in range(60))})
    simulated = ping_pong("platform.xml", sizes)
    errors = {
        size: abs(
            simulated[size]
            / nicsim.run(scenario.with_({"traffic.payload": size}))["latency_us.mean"]
            - 1
        )
        for size in sizes
    }
    median, worst = statistics.median(errors.values()), max(errors, key=errors.get)
    print(f"{len(sizes)} sizes: median {median:.2%}, worst {errors[worst]:.2%} at {worst} B")
    assert errors[worst] <= 0.05


@needs_smpi
@pytest.mark.slow
def test_the_allreduce_example():
    script = ROOT / "bindings/simgrid/examples/allreduce.sh"
    environment = os.environ | {"NICSIM": f"{sys.executable} -m nicsim"}
    text = subprocess.check_output([script], env=environment, text=True)
    small = {name: float(us) for name, us in re.findall(r"^(\w+)\n +8 bytes +(\S+)", text, re.M)}
    assert small["busy_polling"] < small["interrupts"] < small["coalescing"]
    for variant, us in small.items():
        # Recursive doubling over 256 hosts is eight exchanges, one after another.
        own = nicsim.run(load("cluster-node").with_({"variant": variant, "traffic.payload": 8}))
        assert us == approx(8 * own["latency_us.mean"] / 2, rel=0.05)


@needs_smpi
def test_any_scenario_exports_and_its_name_stays_text(cli, ping_pong):
    name = 'a"<b>&--\x01é.toml'
    Path(name).write_text("profile = 'ideal'\nlink.delay = '10us'\napp.work = '1ms'\n")
    options = ("--set", "app.socket=packet_v2", "--hosts", "3", "-o", "platform.xml")
    done = cli("export", "simgrid", name, *options)
    assert done.returncode == 0
    assert "app.socket is taken as tcp" in done.stderr
    assert "app.work is taken as 0us" in done.stderr
    cluster = ElementTree.parse("platform.xml").find("cluster")
    assert cluster.get("radical") == "0-2"
    assert cluster.find("prop[@id='nicsim/scenario']").get("value") == name.replace("\x01", "?")
    # Two cables, and a frame with 90 bytes of overhead each way at 10 Gbit/s.
    assert ping_pong("platform.xml", [0, 1000]) == approx({0: 20.144, 1000: 21.744}, rel=0.005)


@pytest.mark.slow
def test_a_host_that_is_slower_than_its_link_sets_the_bandwidth(workdir):
    scenario = load("cluster-node").with_({"link.speed": "400Gbit/s", "duration": "10ms"})
    nicsim.export_simgrid(scenario, "platform.xml", hosts=2)
    stream = {"app.kind": "source", "traffic.payload": "1MiB", "traffic.outstanding": 8}
    gbps = nicsim.run(scenario.with_(stream))["delivered_gbps"]
    assert gbps < 100
    assert 400 * list(factors("platform.xml", "bw").values())[-1] == approx(gbps, rel=0.05)


@pytest.mark.slow
def test_losses_draw_a_warning(workdir):
    scenario = load("cluster-node").with_({"variant": "coalescing", "nic.rx_ring": 16})
    (warning,) = nicsim.export_simgrid(scenario, "platform.xml", hosts=2)
    assert "loses segments in some messages" in warning


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--hosts", "1", "-o", "old.xml"], "from 2 to"),
        (["--hosts", "2", "-o", "sink.toml"], "is an input"),
        (["--hosts", "2", "-o", "old.xml", "--set", "app.cpus=9"], "no CPU 9"),
    ],
)
def test_bad_input_is_refused_and_loses_nothing(cli, options, message):
    Path("old.xml").write_text("old")
    done = cli("export", "simgrid", "sink.toml", *options)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert Path("old.xml").read_text() == "old"
