// Precedence, named tables, the mirror, and the messages for keys.
#include <catch2/catch.hpp>

#include "config/config.hpp"
#include "nicsim/scenario.hpp"

namespace nicsim {
namespace {

using Catch::Contains;

constexpr std::string_view kTwoNics = R"(
[[nic]]
name = "eth0"
rx_ring = 128
[[nic]]
name = "Eth-1"
rx_ring = 256
)";

TEST_CASE("each layer beats those below it", "[scenario]") {
  const auto seed = [](const Scenario& s) { return s.config().run.seed; };
  CHECK(seed(Scenario::parse("")) == 1);
  CHECK(seed(Scenario::parse("").with_profile_value("seed", 2)) == 2);

  const Scenario scenario = Scenario::parse("seed = 3\nvariants.both.seed = 5")
                                .with_profile_value("seed", 2)
                                .with_profile_value("variants.machine.seed", 4)
                                .with_profile_value("variants.both.seed", 4);
  CHECK(seed(scenario) == 3);
  CHECK(seed(scenario.with("variant", "machine")) == 4);
  CHECK(seed(scenario.with("variant", "BOTH")) == 5);
  CHECK(seed(scenario.with("seed", 6).with("variant", "both")) == 6);
  CHECK(seed(scenario.with("seed", 6).with("seed", 7)) == 7);
  CHECK(seed(scenario.with("variants.both.seed", 8)) == 3);
  CHECK(seed(scenario.with("variants.both.seed", 8).with("variant", "both")) == 8);
  CHECK(scenario.value("variants.machine.seed") == Value(4));
}

TEST_CASE("a section records who set each key", "[scenario]") {
  const Config config = Scenario::parse("[nic]\nrx_ring = 128\ntx_ring = 128", "web.toml")
                            .with("nic.rx_frames", 4, "--set")
                            .config();
  const auto& given = config.host.nics.at(0).given;
  CHECK(given.at("rx_ring").source == "web.toml:2");
  CHECK(given.at("rx_frames").source == "--set");
  CHECK(given.at("rx_latency").by_profile);
  CHECK(given.at("rx_latency").layer < given.at("rx_ring").layer);
  CHECK(given.at("rx_ring").layer == given.at("tx_ring").layer);
  CHECK(given.at("rx_ring").layer < given.at("rx_frames").layer);
}

TEST_CASE("a key sets one named table or all, in order", "[scenario]") {
  const auto rings = [](const Scenario& s) {
    const Config config = s.config();
    return std::pair(config.host.nics.at(0).rx_ring, config.host.nics.at(1).rx_ring);
  };
  const Scenario scenario = Scenario::parse(kTwoNics);
  CHECK(rings(scenario) == std::pair(128, 256));
  CHECK(rings(scenario.with("nic.eth_1.rx_ring", 512)) == std::pair(128, 512));
  CHECK(rings(scenario.with("nic.eth0.rx_ring", 64).with("nic.rx_ring", 512)) ==
        std::pair(512, 512));
  CHECK(rings(scenario.with("nic.rx_ring", 512).with("nic.eth0.rx_ring", 64)) ==
        std::pair(64, 512));
  CHECK(scenario.config().host.nics[1].prefix == "nic.Eth-1.");
  CHECK(scenario.canonical_key("NIC.eth_1.RX-Ring") == "nic.Eth-1.rx_ring");
  CHECK_THROWS_WITH(scenario.with("nic.eth2.rx_ring", 64), Contains("Did you mean eth0?"));

  const std::string both = std::string(kTwoNics) + R"(
    [variants.v]
    nic.eth0.rx_ring = 64
    nic.rx_ring = 512)";
  CHECK(rings(Scenario::parse(both).with("variant", "v")) == std::pair(64, 512));
}

TEST_CASE("a variant's array replaces the scenario's", "[scenario]") {
  const Scenario scenario =
      Scenario::parse(std::string(kTwoNics) + "[[variants.one.nic]]\nname = 'eth0'")
          .with("variant", "one");
  const Config config = scenario.config();
  REQUIRE(config.host.nics.size() == 1);
  CHECK(config.host.nics[0].rx_ring == 128);
  CHECK_THROWS_WITH(scenario.with("nic.Eth-1.rx_ring", 64).config(), Contains("no nic is named"));
}

TEST_CASE("absent, plain and empty tables", "[scenario]") {
  const Config config = Scenario::parse("").config();
  CHECK(config.host.nics.at(0).name == "nic");
  CHECK(config.host.apps.at(0).prefix == "app.");
  CHECK(config.host.htb_classes.empty());
  CHECK(config.mirror.nics.empty());
  CHECK(Scenario::parse("app = []\ntraffic.action = 'xdp_drop'").config().host.apps.empty());
  CHECK(Scenario::parse("qdisc.kind = 'htb'\nhtb_class.rate = '1gbit'")
            .config()
            .host.htb_classes.size() == 1);
}

TEST_CASE("the mirror is the host with the peer's keys on top", "[scenario]") {
  const Scenario scenario = Scenario::parse("peer.nic.rx_ring = 64\nnic.tx_ring = 128", "a.toml")
                                .with("nic.rx_ring", 256);
  const Config config = scenario.with("peer.model", "mirror").config();
  const NicConfig& mirror = config.mirror.nics.at(0);
  CHECK(config.host.nics.at(0).rx_ring == 256);
  CHECK(mirror.rx_ring == 64);
  CHECK(mirror.tx_ring == 128);
  CHECK(mirror.prefix == "peer.nic.");
  CHECK(mirror.given.at("tx_ring").source == "a.toml:2 (nic.tx_ring)");

  const Config unused = scenario.config();
  CHECK(unused.mirror.nics.at(0).sets("rx_ring"));
  CHECK_FALSE(unused.mirror.nics.at(0).sets("tx_ring"));
}

TEST_CASE("sweep and fit keep the file's order", "[scenario]") {
  const Scenario scenario = Scenario::parse(R"(
    [sweep]
    nic.rx-usecs = [0, "50us"]
    "app.cpus" = [[0], [1]]
    nic.gro = [true]
    [fit]
    "costs.wakeup" = { spread = 2.0, free = true }
    costs.irq = {}
  )");
  REQUIRE(scenario.sweep().size() == 3);
  CHECK(scenario.sweep()[0].key == "nic.rx_usecs");
  CHECK(scenario.sweep()[0].values == ValueList{0, "50us"});
  CHECK(scenario.sweep()[1].key == "app.cpus");
  REQUIRE(scenario.fit().size() == 2);
  CHECK(scenario.fit()[0].options.at(0).first == "spread");
  CHECK(scenario.fit()[1].key == "costs.irq");
}

TEST_CASE("a bad scenario gets one message with the place and the remedy", "[scenario]") {
  const auto [text, place, remedy] = GENERATE(table<const char*, const char*, const char*>({
      {"[nic]\nrx_usec = 5", ":2: nic.rx_usec", "Did you mean nic.rx_usecs? [nic] takes"},
      {"[kernel]\nrx_usecs = 5", ":2: kernel.rx_usecs", "Did you mean nic.rx_usecs?"},
      {"[trafic]\nrate = 5", ":2: trafic.rate", "Did you mean traffic.rate?"},
      {"[nics]", ":1: nics", "Did you mean nic?"},
      {"nic = 5", ":1: nic", "a table, not a key"},
      {"[[cpu]]", ":1: cpu", "Write [cpu]"},
      {"peer.cpu.core = 1", ":1: peer.cpu.core", "Did you mean peer.cpu.cores?"},
      {"nic.rx_usecs = 50us", ":1:", R"(need quotes: "50us")"},
      {"nic.rx_usecs = 50\u00B5s", ":1:", "need quotes"},
      {"nic.rx_usecs = 1\nnic.rx-usecs = 2", ":2: nic.rx_usecs", "already given on line 1"},
      {"[nic.eth1]\nrx_usecs = 1", ":2: nic.eth1.rx_usecs", "[[nic]]"},
      {"[[nic]]\n[[nic]]", ":1: nic", "needs a name"},
      {"[[nic]]\nname = 'a'\n[[nic]]\nname = 'A'", ":4: nic.A", "already given"},
      {"[[nic]]\nname = 'a.b'", ":2: nic.name", "a letter, then"},
      {"[[traffic]]\nname = 'name'", ":2: traffic.name", "is a key of [traffic]"},
      {"variant = 'fats'\n[variants.fast]", ":1: variant", "Did you mean fast?"},
      {"variants.unused.cpu.cores = 0", ":1: variants.unused.cpu.cores", "out of range"},
      {"variants.a.variant = 'b'", ":1: variants.a.variant", "cannot choose"},
      {"[variants.'6.1']", ":1: variants", "without dots"},
      {"[sweep]\n'cpu.core' = [1]", ":2: cpu.core", "Did you mean cpu.cores?"},
      {"[sweep]\nseed = 1", ":2: sweep.seed", "must be a list"},
      {"seed = { value = 1, origin = 'fit' }", ":1: seed.origin", "Did you mean fitted?"},
      {"future = 1\nformat = 2", ":2: format", "newer than this nicsim"},
      {"profile = 'genric'", ":1: profile", "Did you mean generic?"},
      {"base = 'ideal'", ":1: base", "belongs in a profile"},
  }));
  CAPTURE(text);
  CHECK_THROWS_WITH(Scenario::parse(text, "a.toml").check(),
                    Catch::StartsWith(std::string("a.toml") + place) && Contains(remedy));
}

}  // namespace
}  // namespace nicsim
