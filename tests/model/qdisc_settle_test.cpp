// What tc would refuse, and the warnings of keys that do nothing.
#include <catch2/catch.hpp>

#include <string>

#include "config/config.hpp"
#include "nicsim/scenario.hpp"

namespace nicsim {
namespace {

using Catch::Contains;

Scenario source(const std::string& toml) {
  return Scenario::parse("app.kind = 'source'\n" + toml, "s.toml");
}

std::string tbf(const std::string& keys) { return "qdisc = { kind = 'tbf', " + keys + " }\n"; }
std::string htb(const std::string& tables) { return "qdisc.kind = 'htb'\n" + tables; }

std::string htb_class(const std::string& name, const std::string& parent = {}) {
  return "[[htb_class]]\nname = '" + name + "'\nrate = '1Mbit/s'\n" +
         (parent.empty() ? "" : "parent = '" + parent + "'\n");
}

std::string stream(const std::string& name) { return "[[traffic]]\nname = '" + name + "'\n"; }

/// Classes c1, c2 and so on, each the parent of the next.
std::string chain(int depth) {
  const auto name = [](int i) { return std::string{'c', static_cast<char>('0' + i)}; };
  std::string tables = htb_class(name(1));
  for (int i = 2; i <= depth; ++i) tables += htb_class(name(i), name(i - 1));
  return tables;
}

}  // namespace

TEST_CASE("a qdisc that tc would refuse is refused", "[qdisc]") {
  const auto [toml, message] = GENERATE(table<std::string, std::string>({
      {tbf("burst = 2000, limit = 9000"), "qdisc.rate: tbf needs a rate"},
      {tbf("rate = '1Mbit/s', limit = 9000"), "qdisc.burst: tbf needs a burst"},
      {tbf("rate = '1Mbit/s', burst = 2000"), "qdisc.limit: tbf needs a limit"},
      {tbf("rate = '1Mbit/s', burst = 2000, limit = 9000, latency = '1ms'"), "not both"},
      {htb(""), "qdisc.rate: htb needs a rate"},
      {htb("[[htb_class]]\nname = 'a'"), "rate: a class needs a rate"},
      {htb(htb_class("a") + htb_class("b", "c")), "named \"c\"; the classes are a, b"},
      {htb(htb_class("a", "a")), "\"a\" would be its own ancestor"},
      {htb(htb_class("a", "b") + htb_class("b", "c") + htb_class("c", "b")), "its own ancestor"},
      {htb(chain(9)), "at most 8 classes deep"},
      {htb(chain(2) + stream("c1")), "\"c1\" has children"},
      {htb(chain(1) + stream("web") + "htb_class = 'c2'"), "no htb_class is named \"c2\""},
  }));
  CHECK_THROWS_WITH(source(toml).check(), Contains("s.toml") && Contains(message));
}

TEST_CASE("a qdisc setting that will not do what it seems to gets one warning", "[qdisc]") {
  const auto [toml, message] = GENERATE(table<std::string, std::string>({
      {"qdisc.target = '1ms'", "qdisc.target has no effect: the qdisc is pfifo_fast"},
      {"qdisc = { kind = 'noqueue', limit = 5 }", "qdisc.limit has no effect"},
      {"qdisc = { kind = 'fq', bypass = true }", "qdisc.bypass has no effect"},
      {htb_class("a"), "classes belong to htb"},
      {tbf("rate = '1Mbit/s', burst = 1513, limit = 9000"), "less than a full frame of 1514"},
      {tbf("rate = '1Mbit/s', burst = 2000, limit = 100"), "qdisc.limit is 100 bytes"},
      {htb("qdisc.rate = '1Mbit/s'\nqdisc.ceil = '2Mbit/s'"), "qdisc.ceil has no effect"},
      {htb(chain(1) + "prio = 1\n" + htb_class("a", "c1") + stream("a")), "prio has no effect"},
      {htb(chain(1) + stream("web")), "htb does not shape this stream"},
  }));
  const std::vector<std::string> warnings = source(toml).check();
  CAPTURE(toml, warnings);
  REQUIRE(warnings.size() == 1);
  CHECK_THAT(warnings[0], Contains(message));
}

TEST_CASE("of tbf's limit and latency, the later layer wins", "[qdisc]") {
  const Scenario by_limit = source(tbf("rate = '1Mbit/s', burst = 2000, limit = 9000"));
  CHECK(by_limit.with("qdisc.latency", "1ms").config().host.qdisc.limit == kAutoCount);
  const Scenario by_latency = source(tbf("rate = '1Mbit/s', burst = 2000, latency = '1ms'"));
  CHECK(by_latency.with("qdisc.limit", 9000).config().host.qdisc.limit == 9000);
}

TEST_CASE("a stream goes to the class it names, or to its namesake", "[qdisc]") {
  const Config config = source(htb(chain(8) + htb_class("web", "c1") + stream("web") +
                                   stream("backup") + "htb_class = 'c8'"))
                            .config();
  CHECK(config.warnings.empty());
  CHECK(config.traffic.at(0).htb_class_index == 8);
  CHECK(config.traffic.at(1).htb_class_index == 7);
  CHECK(config.host.htb_classes.at(0).parent_index == -1);
  CHECK(config.host.htb_classes.at(7).parent_index == 6);
}

}  // namespace nicsim
