// Quantities: how each kind of value is read, and what is refused.
#include <catch2/catch.hpp>
#include <limits>

#include "config/config.hpp"
#include "nicsim/scenario.hpp"

namespace nicsim {
namespace {

using Catch::Contains;

Scenario with(std::string_view key, const Value& value) {
  return Scenario::parse(R"(profile = "ideal")").with(key, value);
}

double si(std::string_view key, const Value& value) {
  return with(key, value).quantity(key).number.value_or(std::numeric_limits<double>::quiet_NaN());
}

TEST_CASE("units convert exactly", "[scenario]") {
  const auto [key, written, expected] = GENERATE(table<const char*, const char*, double>({
      {"nic.rx_usecs", "50", 50e-6},
      {"nic.rx_usecs", "50us", 50e-6},
      {"nic.rx_usecs", " 50 \u00B5s ", 50e-6},
      {"nic.rx_usecs", "50\u00A0\u03BCs", 50e-6},
      {"nic.rx_usecs", "0.05MS", 50e-6},
      {"nic.rx_usecs", "5e4ns", 50e-6},
      {"nic.rx_usecs", R"("50us")", 50e-6},
      {"app.block_timeout", "8", 8e-3},
      {"duration", "2min", 120},
      {"link.speed", "25000", 25e9},
      {"link.speed", "2.5Gbit/s", 2.5e9},
      {"link.speed", "10Gbps", 10e9},
      {"link.speed", "1000Mb/s", 1e9},
      {"link.speed", "125MB/s", 1e9},
      {"qdisc.rate", "100mbit", 1e8},
      {"qdisc.rate", "1mibit", 1048576},
      {"qdisc.burst", "15k", 15360},
      {"qdisc.burst", "15kb", 15360},
      {"qdisc.burst", "15Kb", 15360},
      {"qdisc.burst", "15kB", 15000},
      {"qdisc.burst", "1600b", 1600},
      {"qdisc.burst", "1.5MiB", 1572864},
      {"cpu.clock", "2.9GHz", 2.9e9},
      {"cpu.clock", "2900000", 2.9e9},
      {"traffic.rate", "1.1Mpps", 1.1e6},
      {"traffic.rate", "1_000", 1000},
      {"traffic.rate", "2Gbit/s", 2e9},
      {"traffic.speedup", "1e-6", 1e-6},
      {"traffic.speedup", "0.0001%", 1e-6},
      {"costs.noise", "15%", 0.15},
      {"nic.rx_ring", "512.0", 512},
      {"nic.rx_ring", "0x200", 512},
      {"nic.gro", "OFF", 0},
      {"nic.gro", "True", 1},
      {"nic.gro", "0", 0},
  }));
  CAPTURE(key, written);
  CHECK(si(key, written) == expected);
}

TEST_CASE("whole floats count, and large counts stay exact", "[scenario]") {
  CHECK(si("nic.rx_ring", 512.0) == 512);
  CHECK(si("nic.gro", 0.0) == 0);
  CHECK(with("seed", "4611686018427387903").config().run.seed == 4611686018427387903);
}

TEST_CASE("a bad value is refused with the key and the reason", "[scenario]") {
  const auto [key, written, why] = GENERATE(table<const char*, Value, const char*>({
      {"cpu.cores", 0, "a whole number from 1 to"},
      {"cpu.cores", 1.5, "not a whole number"},
      {"cpu.cores", true, "not valid"},
      {"cpu.cores", Value{}, "empty"},
      {"cpu.cores", "1,5", "comma"},
      {"seed", "99999999999999999999", "out of range"},
      {"duration", "1e300s", "out of range"},
      {"duration", "1e999s", "not valid"},
      {"duration", "nan", "not valid"},
      {"duration", std::numeric_limits<double>::infinity(), "not a finite number"},
      {"warmup", "-0.1ps", "out of range"},
      {"nic.rx_usecs", "5Mpps", "unit that does not fit"},
      {"nic.rx_usecs", "auto", "not valid"},
      {"nic.gro", 2, "true or false"},
      {"link.speed", "10gbps", "write Gbit/s"},
      {"traffic.rate", 0, "above zero"},
      {"app.wait", "epol", "Did you mean epoll?"},
      {"app.cpus", "3-1", "not valid"},
      {"app.cpus", "0-2000000000", "out of range"},
      {"app.work", "11s", "out of range"},
      {"app.work", "5us + -1us", "out of range"},
      {"app.work", "5 + 1us", "not valid"},
      {"app.work", "5us +", "not valid"},
      {"app.work", "[]", "no item"},
      {"app.work", "[[1, -1]]", "negative"},
      {"traffic.frame", "[[64, 1, 2]]", "not valid"},
      {"kernel.version", 4.10, "4.10 is 4.1"},
      {"kernel.version", "six", "not valid"},
  }));
  CAPTURE(key);
  CHECK_THROWS_WITH(with(key, written), Contains(key) && Contains(why));
}

TEST_CASE("a cost has cycles, time and weights", "[scenario]") {
  const auto sum = with("costs.irq", "9e+2cycles+150 ns").quantity("costs.irq").terms;
  REQUIRE(sum.size() == 1);
  CHECK(sum[0].cycles == 900);
  CHECK(sum[0].seconds == 150e-9);

  const auto bins = with("app.work", R"([["1us", 9], [20, 1], [5, 0]])").quantity("app.work").terms;
  REQUIRE(bins.size() == 2);
  CHECK(bins[0].weight == 9);
  CHECK(bins[1].seconds == 20e-6);
}

TEST_CASE("lists take TOML's form and Linux's", "[scenario]") {
  const auto cpus = [](const Value& value) {
    return with("cpu.cores", 16).with("app.cpus", value).config().host.apps.at(0).cpus;
  };
  CHECK(cpus("0-3, 8") == std::vector{0, 1, 2, 3, 8});
  CHECK(cpus("[0, 2]") == std::vector{0, 2});
  CHECK(cpus(ValueList{1, "4-5"}) == std::vector{1, 4, 5});
  CHECK(cpus(3) == std::vector{3});
}

TEST_CASE("sizes may be mixed", "[scenario]") {
  const auto mix = with("traffic.payload", R"([[18, 7], ["1KiB", 1]])").config().traffic[0].payload;
  REQUIRE(mix.entries.size() == 2);
  CHECK(mix.entries[0].weight == 7);
  CHECK(mix.entries[1].bytes == 1024);
}

TEST_CASE("a version is text", "[scenario]") {
  const auto version = [](const char* text) {
    return with("kernel.version", text).config().host.kernel.version;
  };
  CHECK(version("4.10") == KernelVersion{4, 10});
  CHECK(version("6.1.0-18-amd64") == KernelVersion{6, 1});
}

TEST_CASE("auto undoes a lower layer", "[scenario]") {
  const Scenario scenario = with("app.so_rcvbuf", 4096).with("app.so_rcvbuf", "Auto");
  CHECK_FALSE(scenario.quantity("app.so_rcvbuf").number);
  CHECK_FALSE(scenario.config().host.apps.at(0).sets("so_rcvbuf"));
}

TEST_CASE("every parameter is described, and takes its own default", "[scenario]") {
  const Scenario scenario = Scenario::parse("");
  REQUIRE_FALSE(parameters().empty());
  for (const Parameter& parameter : parameters()) {
    CAPTURE(parameter.key);
    CHECK_FALSE(parameter.help.empty());
    CHECK_FALSE(parameter.allowed.empty());
    if (parameter.key == "workload") continue;  // Its value is the name in effect.
    CHECK(scenario.with(parameter.key, parameter.default_value).value(parameter.key) ==
          Value(parameter.default_value));
  }
}

}  // namespace
}  // namespace nicsim
