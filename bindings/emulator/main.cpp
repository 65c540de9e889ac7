// nicsim-emulator, which `nicsim emulate` starts with arguments of the form --NAME=VALUE. It prints
// one line of JSON when its devices are ready, and another with the result. An "error" in either
// says why it stopped.
#include <cmath>
#include <csignal>
#include <iomanip>
#include <iostream>
#include <map>

#include "nicsim/scenario.hpp"
#include "relay.hpp"

namespace nicsim::emulator {
namespace {

/// From the range that is set aside for benchmarks, so no real host has them.
constexpr const char* kHostAddress = "198.18.0.1";
constexpr const char* kPeerAddress = "198.18.0.2";

volatile std::sig_atomic_t stop_requested = 0;

struct JsonWriter {
  void operator()(std::monostate /*null*/) const { std::cout << "null"; }
  void operator()(bool flag) const { std::cout << (flag ? "true" : "false"); }
  void operator()(std::int64_t count) const { std::cout << count; }
  void operator()(double real) const {
    if (!std::isfinite(real)) return (*this)(std::monostate{});
    std::cout << std::scientific << std::setprecision(16) << real;
  }
  void operator()(const std::string& text) const {
    constexpr std::string_view kDigits = "0123456789abcdef";
    std::cout << '"';
    for (const char c : text) {
      if (c == '"' || c == '\\' || static_cast<unsigned char>(c) < ' ') {
        std::cout << "\\u00" << kDigits[c / 16] << kDigits[c % 16];
      } else {
        std::cout << c;
      }
    }
    std::cout << '"';
  }
  void operator()(const ValueList& list) const {
    std::cout << '[';
    for (const char* comma = ""; const Value& item : list) {
      std::cout << std::exchange(comma, ",");
      std::visit(*this, item);
    }
    std::cout << ']';
  }
};

void print(const std::vector<Figure>& figures) {
  std::cout << '{';
  for (const char* comma = ""; const auto& [key, value] : figures) {
    std::cout << std::exchange(comma, ",");
    JsonWriter{}(key);
    std::cout << ':';
    std::visit(JsonWriter{}, value);
  }
  std::cout << "}\n" << std::flush;
}

std::pair<std::string, std::string> split(const std::string& assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string::npos) throw InputError("start this program by `nicsim emulate`");
  return {assignment.substr(0, equals), assignment.substr(equals + 1)};
}

int emulate(std::span<char*> arguments) {
  std::map<std::string, std::string> given;
  std::vector<std::pair<std::string, std::string>> settings;
  for (const char* argument : arguments) {
    const auto [name, value] = split(argument);
    given[name] = value;
    if (name == "--set") settings.push_back(split(value));
  }
  Scenario scenario = Scenario::load(given["--scenario"], given["--profile"]);
  for (const auto& [key, value] : settings) scenario = scenario.with(key, value, "--set");
  RelayOptions options{.buffer_bytes = std::stoull(given["--buffer"]),
                       .margin = std::stoi(given["--margin"]) * 1us,
                       .spin = given.contains("--spin")};
  if (given.contains("--duration")) {
    const RunConfig run = scenario.with("duration", given["--duration"], "--duration").config().run;
    if (run.automatic) throw InputError(R"(--duration: real traffic has no "auto"; give a time)");
    options.duration = run.duration;
  }
  Duplex duplex = make_duplex(scenario, given["--stream"]);

  std::vector<Figure> ready;
  const auto open_end = [&](const std::string& end, const std::string& address) {
    const auto device = given.find("--" + end + "-tap");
    if (device != given.end()) return Tap::attach(device->second);
    Tap tap = Tap::make(address, duplex.mtu);
    ready.push_back({end + ".namespace", tap.namespace_path()});
    ready.push_back({end + ".address", address});
    return tap;
  };
  const Tap host = open_end("host", kHostAddress);
  const Tap peer = open_end("peer", kPeerAddress);
  Relay relay(std::move(duplex), host, peer, options);
  print(ready);

  std::optional<std::string> failure;
  try {
    relay.run(stop_requested);
  } catch (const std::exception& error) {
    failure = error.what();
  }
  Result result = relay.result();
  if (failure) result.figures.push_back({"error", *failure});
  print(result.figures);
  return failure ? 1 : 0;
}

}  // namespace
}  // namespace nicsim::emulator

int main(int argc, char** argv) {
  using namespace nicsim::emulator;
  for (const int number : {SIGINT, SIGTERM}) std::signal(number, [](int) { stop_requested = 1; });
  try {
    return emulate(std::span(argv, static_cast<std::size_t>(argc)).subspan(1));
  } catch (const std::exception& error) {
    print({{"error", std::string(error.what())}});
    return dynamic_cast<const nicsim::InputError*>(&error) != nullptr ? 2 : 1;
  }
}
