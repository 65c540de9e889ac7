"""Power as a result, and as a goal or a limit of `tune`."""

import pytest

import nicsim


@pytest.fixture
def light(sink):
    return sink.with_({"duration": "10ms", "warmup": "10ms", "traffic.rate": "20kpps"})


def test_busy_polling_is_paid_for_in_power(cli, light):
    waiting, polling = (nicsim.run(light.with_({"app.busy_poll": us})) for us in (0, 100))
    extra = light.value("cpu.watts.core") - light.value("cpu.watts.halted")
    assert polling["power_w"] - waiting["power_w"] == pytest.approx(extra, rel=0.15)
    assert "W at 3" in cli("run", "sink.toml").stdout


def test_a_goal_of_power_lowers_the_clock_and_says_how(light):
    found = nicsim.tune(light, "power", only="cpu.governor").to_dict()
    # At so light a load, each of these ends at the lowest clock.
    (governor,) = found["best"]["changes"].values()
    assert governor in ("powersave", "schedutil", "ondemand")
    assert f"echo {governor} | tee /sys/devices/system/cpu/cpufreq/policy*" in str(found["apply"])
    assert "scaling_governor" in str(found["undo"])


def test_a_limit_on_power_rules_polling_out(light):
    def polls(*limits):
        found = nicsim.tune(light, "p99", limits, only="app.busy_poll")
        return "app.busy_poll" in found.to_dict()["best"]["changes"]

    watts = nicsim.run(light)["power_w"]
    assert polls()
    assert not polls(f"power<={watts + 0.5}W")


def test_a_profile_without_watts_is_refused_a_goal_of_power(light):
    with pytest.raises(nicsim.InputError, match="gives no power"):
        nicsim.tune(light.with_profile("ideal"), "power")
