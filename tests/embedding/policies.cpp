// A qdisc and a moderation policy of one's own. Both copy a built-in one, and so must give every
// packet the same fate at the same time.
#include <deque>
#include <iostream>
#include <nicsim/policy.hpp>
#include <nicsim/run.hpp>
#include <nicsim/scenario.hpp>

namespace {

class Fifo final : public nicsim::QdiscPolicy {
 public:
  explicit Fifo(const nicsim::PolicySetup& setup) : limit_(setup.get<std::int64_t>("limit")) {}

  void enqueue(const nicsim::QueuedPacket& packet, nicsim::Time /*now*/) override {
    if (std::ssize(packets_) < limit_) {
      packets_.push_back(packet);
    } else {
      drop(packet);
    }
  }

  std::optional<nicsim::QueuedPacket> dequeue(nicsim::Time /*now*/) override {
    const nicsim::QueuedPacket first = packets_.front();
    packets_.pop_front();
    return first;
  }

  [[nodiscard]] std::size_t size() const override { return packets_.size(); }
  [[nodiscard]] bool can_bypass() const override { return true; }

 private:
  std::int64_t limit_;
  std::deque<nicsim::QueuedPacket> packets_;
};

class FixedDelay final : public nicsim::ModerationPolicy {
 public:
  explicit FixedDelay(const nicsim::PolicySetup& setup)
      : setting_{.usecs = nicsim::from_seconds(setup.get<double>("usecs") / 1e6)} {}

  nicsim::Coalescing start(const nicsim::Coalescing& /*configured*/) override { return setting_; }
  nicsim::Coalescing update(const nicsim::QueueActivity& /*activity*/) override { return setting_; }

 private:
  nicsim::Coalescing setting_;
};

template <class Policy>
std::unique_ptr<Policy> make(const nicsim::PolicySetup& setup) {
  return std::make_unique<Policy>(setup);
}

constexpr auto kOverloadedLink = R"(
  link.speed = "100Mbit/s"
  app.kind = "source"
  traffic = { pattern = "poisson", rate = "120Mbit/s", frame = 512 }
)";

}  // namespace

int main() try {
  const auto scenario = nicsim::Scenario::parse(kOverloadedLink)
                            .with_policy("fifo", make<Fifo>, {{"limit", 1000}})
                            .with_policy("fixed", make<FixedDelay>, {{"usecs", 10.0}});
  const nicsim::Result own = nicsim::run(scenario.with("qdisc.policy", "fifo")
                                             .with("policy.fifo.limit", 20)
                                             .with("nic.policy", "fixed")
                                             .with("policy.fixed.usecs", 50));
  const nicsim::Result built_in = nicsim::run(
      scenario.with("qdisc.kind", "pfifo").with("qdisc.limit", 20).with("nic.rx_usecs", 50));
  const bool same = own.at("fingerprint") == built_in.at("fingerprint");
  std::cout << own.number("drops.qdisc") << " drops, " << (same ? "the same" : "not the same")
            << " fingerprint\n";
  return same && own.number("drops.qdisc") > 0 ? 0 : 1;
} catch (const nicsim::InputError& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
