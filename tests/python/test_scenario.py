"""The Python face of scenarios and runs. The loader's rules are tested in C++."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import nicsim
from nicsim import InputError, Result, Scenario

EMPTY = Scenario.parse("")
ENDLESS = EMPTY.with_({"duration": "10h", "traffic.rate": "1Mpps"})


@pytest.mark.parametrize(
    ("key", "given", "kept"),
    [
        ("nic.rx_usecs", np.int64(50), 50),
        ("nic.rx_usecs", np.float32(0.5), 0.5),
        ("nic.gro", np.bool_(False), False),
        ("app.wait", np.str_("epoll"), "epoll"),
        ("app.cpus", (0, np.uint8(1)), [0, 1]),
        ("app.cpus", np.arange(2), [0, 1]),
        ("app.cpus", range(2), [0, 1]),
    ],
)
def test_values_convert(key, given, kept):
    value = EMPTY.with_({key: given}).value(key)
    assert (value, type(value)) == (kept, type(kept))


@pytest.mark.parametrize("value", [None, {}, 2**70, float("nan"), object(), b"1", 1j])
def test_other_values_are_input_errors(value):
    with pytest.raises(InputError, match=r"^row 3: cpu\.cores: "):
        EMPTY.with_({"cpu.cores": value}, source="row 3")


def test_a_list_that_holds_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(InputError, match="too deep"):
        EMPTY.with_({"app.cpus": loop})


def test_input_error_is_a_value_error_that_pickles():
    with pytest.raises(ValueError, match=r"Did you mean nic\.rx_usecs\?") as caught:
        EMPTY.canonical_key("nic.rx_usec")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy)) == (InputError, str(caught.value))


def test_a_scenario_pickles_by_content(tmp_path):
    profile = tmp_path / os.fsdecode(b"caf\xe9.toml")
    profile.write_text('base = ""\ncosts.irq = { value = "9cycles", origin = "fitted" }')
    file = tmp_path / "a.toml"
    file.write_text("sweep.seed = [1, 2]\nfit.costs.irq = { spread = 2 }")
    saved = pickle.dumps(Scenario.load(file).with_({"profile": profile, "cpu.cores": 4}))
    profile.unlink()
    file.unlink()

    scenario = pickle.loads(saved)
    assert (scenario.source, scenario.profile_name) == (str(file), str(profile))
    assert scenario.profile_settings() == [nicsim.Setting("costs.irq", "9cycles", "fitted", "")]
    assert scenario.value("cpu.cores") == 4
    assert scenario.sweep_axes == {"seed": [1, 2]}
    assert scenario.fit_options == {"costs.irq": {"spread": 2}}


def test_quantities_are_in_si_units():
    scenario = EMPTY.with_profile_values({"variants.lean.costs.irq": "9cycles + 2ns"})
    assert scenario.quantity("variants.lean.costs.irq") == ("cost", None, [(9, 2e-9, 1)], (0, 10))
    assert scenario.quantity("costs.irq") == EMPTY.quantity("costs.irq")
    assert EMPTY.quantity("warmup").number == 0.01


def test_parameters_and_bundle():
    usecs = next(p for p in nicsim.parameters() if p.key == "nic.rx_usecs")
    assert (usecs.kind, usecs.unit, usecs.linux) == ("duration", "us", "ethtool -C rx-usecs")
    assert "calibration/profiles/ideal.toml" in nicsim.bundled_files()
    assert "[costs]" in nicsim.bundled_text("calibration/profiles/generic.toml")
    with pytest.raises(InputError, match=r"Did you mean calibration/profiles/ideal\.toml"):
        nicsim.bundled_text("calibration/profiles/idael.toml")


def test_a_result_nests_at_the_dots():
    figures = {"a.b": 1, "warnings": ["w"]} | {f"cpus.{i}.idle_pct": i for i in range(11)}
    result = Result(figures)
    cpus = [{"idle_pct": i} for i in range(11)]
    nested = {"a": {"b": 1}, "warnings": ["w"], "cpus": cpus, "streams": {}}
    assert result.to_dict() == {"format": 1, **nested}
    assert result.flat() == figures
    assert (result["a.b"], result["cpus.10"]) == (1, {"idle_pct": 10})
    assert pickle.loads(pickle.dumps(result)) == result
    assert "cpus" in result
    with pytest.raises(KeyError):
        result["cpus.11"]


def test_a_run_reports_progress_to_the_end(tmp_path):
    file = tmp_path / "a.toml"
    file.write_text('duration = "1ms"')
    shares = []
    assert (
        nicsim.run(file, progress=lambda done, total: shares.append(done / total))[
            "packets.offered"
        ]
        > 0
    )
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_an_exception_from_progress_stops_the_run():
    with pytest.raises(ZeroDivisionError):
        nicsim.run(ENDLESS, progress=lambda done, _: done / 0)


@pytest.mark.alone
def test_ctrl_c_stops_a_run():
    # The timer's thread can only fire if the run has released the GIL.
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        nicsim.run(ENDLESS)
    assert time.monotonic() - start < 1.2


def test_import_is_light():
    code = "import sys, nicsim; print(sorted({'numpy', 'pandas'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
