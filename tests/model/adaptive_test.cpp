// The adaptive moderation of i40e and net_dim, and the timer that each completion restarts.
#include "nic/adaptive.hpp"

#include "nic/moderator.hpp"
#include "receive_bench.hpp"

namespace nicsim::test {
namespace {

NicConfig nic_at(double bits_per_s) {
  NicConfig nic;
  nic.speed = {bits_per_s};
  nic.adaptive_rx = nic.adaptive_tx = true;
  return nic;
}

Traffic frames(std::int64_t packets, int length = 60) { return {packets, packets * length}; }

class I40e {
 public:
  explicit I40e(double bits_per_s) : rule_(make_i40e_itr(nic_at(bits_per_s))) {}

  /// Returns the receive delay after one interrupt.
  std::int64_t interrupt(Traffic rx = {}, Traffic tx = {}) {
    rule_->update({Time{}, jiffies, rx, tx});
    return rule_->setting().rx.usecs / 1us;
  }
  /// The same, and then the three interrupts for which a change holds.
  std::int64_t change(Traffic rx = {}, Traffic tx = {}) {
    const std::int64_t usecs = interrupt(rx, tx);
    for (int i = 0; i < 3; ++i) CHECK(interrupt(frames(1000, 700)) == usecs);
    return usecs;
  }

  std::int64_t jiffies = 0;

 private:
  std::unique_ptr<AdaptiveModeration> rule_;
};

class Dim {
 public:
  explicit Dim(const NicConfig& nic = {}) : rule_(make_net_dim(nic)) {}

  /// Returns the receive delay after interrupts 10 us apart, each with so many packets.
  std::int64_t after(int packets, int interrupts = 64) {
    for (int i = 0; i < interrupts; ++i) rule_->update({now_ += 10us, 0, frames(packets), {}});
    return rule_->setting().rx.usecs / 1us;
  }

 private:
  std::unique_ptr<AdaptiveModeration> rule_;
  Time now_{};
};

}  // namespace

TEST_CASE("i40e's rule follows the packets of each interrupt", "[adaptive]") {
  I40e nic(10e9);
  // After idling it wants 126 us to send and 2 to receive, and writes one register at a time.
  CHECK(nic.interrupt() == 50);
  CHECK(nic.change() == 2);
  CHECK(nic.change(frames(1)) == 8);            // 2 x ceil(4096 / 2 / 512)
  CHECK(nic.change(frames(300, 1514)) == 118);  // 2 x ceil((5 x 1514 + 22420) / 512)
  CHECK(nic.change(frames(200)) == 58);         // Half, in steps of 2.
  CHECK(nic.interrupt(frames(100)) == 58);
  CHECK(nic.change(frames(10)) == 60);
  nic.jiffies = 2;
  CHECK(nic.interrupt(frames(10)) == 2);
}

TEST_CASE("mlx5 counts each direction's events apart", "[adaptive]") {
  // mlx5e_completion_event. The first decision takes 64 events, and steps down from 8 us.
  NicConfig nic;
  nic.driver.interrupts.counted_apart = true;
  const auto rule = make_net_dim(nic);
  for (int i = 1; i <= 128; ++i) {
    rule->update({Time{i * 10us}, 0, frames(1), frames(1), true, i % 2 == 0});
    if (i == 64) CHECK(rule->setting().rx.usecs == 1us);
    CHECK(rule->setting().tx.usecs == (i < 128 ? 8us : 1us));
  }
}

TEST_CASE("an interrupt is an event of each direction whose timer was running", "[adaptive]") {
  for (const bool received : {false, true}) {
    NicConfig nic;
    nic.moderation = Moderation::cqe;
    Moderator moderator(nic);
    moderator.set({{64us}, {8us}});
    if (received) moderator.on_rx(Time{1us});
    moderator.on_tx(Time{2us});
    REQUIRE(moderator.fire_at() == Time{10us});
    moderator.fire();
    CHECK(moderator.fired_for_tx());
    CHECK(moderator.fired_for_rx() == received);
  }
}

TEST_CASE("ice climbs its own table of transmit delays", "[adaptive]") {
  // ice_tx_dim_work. It steps down, finds that worse, and climbs while the traffic grows.
  NicConfig nic;
  nic.adaptive_rule = AdaptiveRule::ice;
  const auto rule = make_net_dim(nic);
  Time now{};
  std::vector<std::int64_t> delays;
  for (const int packets : {4, 2, 4, 8, 16}) {
    for (int i = 0; i < 64; ++i) rule->update({now += 10us, 0, {}, frames(packets)});
    delays.push_back(rule->setting().tx.usecs / 1us);
  }
  CHECK(delays == std::vector<std::int64_t>{2, 8, 40, 128, 256});
}

TEST_CASE("i40e's delays shrink with the link's speed", "[adaptive]") {
  I40e nic(40e9);
  nic.interrupt();
  nic.change();
  CHECK(nic.change(frames(300, 1514)) == 30);  // 2 x ceil(29990 / 2048)
}

TEST_CASE("i40e does not favour latency while it sends in bulk", "[adaptive]") {
  I40e nic(10e9);
  nic.interrupt();
  nic.change();
  CHECK(nic.interrupt(frames(1), frames(40)) == 2);  // The transmit side changes mode first.
  CHECK(nic.change() == 4);                          // A lone packet only adds 2, and not 6.
  for (int usecs = 6; usecs <= 126; usecs += 2) REQUIRE(nic.change(frames(1)) == usecs);
  // With both delays at the top, the transmit side returns to latency mode.
  CHECK(nic.change(frames(1)) == 8);
}

TEST_CASE("net_dim climbs while the rate grows, and parks on the peak", "[adaptive]") {
  Dim dim;
  CHECK(dim.after(100, 63) == 8);
  CHECK(dim.after(100, 1) == 1);  // Traffic unparks it, leftwards.
  CHECK(dim.after(100) == 8);     // The same: turn round.
  CHECK(dim.after(120) == 64);    // Better: go on.
  CHECK(dim.after(140) == 128);
  CHECK(dim.after(100) == 64);  // Worse: step back.
  CHECK(dim.after(140) == 64);  // Better after a run of three: park.
  CHECK(dim.after(154) == 64);  // 10% is no change.
  CHECK(dim.after(156) == 8);   // 11% is.
}

TEST_CASE("net_dim rests for ten decisions after ten steps", "[adaptive]") {
  Dim dim;
  for (int step = 1; step <= 10; ++step) CHECK(dim.after(100) == (step % 2 == 1 ? 1 : 8));
  for (int rest = 1; rest <= 10; ++rest) CHECK(dim.after(100) == 8);
  CHECK(dim.after(100) == 1);
}

TEST_CASE("net_dim has other profiles for CQE mode and for ice", "[adaptive]") {
  NicConfig cqe;
  cqe.moderation = Moderation::cqe;
  NicConfig ice;
  ice.adaptive_rule = AdaptiveRule::ice;
  for (const auto& [nic, fourth] : {std::pair{cqe, 32}, {ice, 62}}) {
    Dim dim(nic);
    CHECK(dim.after(100) == 2);
    CHECK(dim.after(100) == 8);
    CHECK(dim.after(120) == 16);
    CHECK(dim.after(140) == fourth);
  }
}

TEST_CASE("a queue takes up the delay that its rule picks", "[adaptive]") {
  // Frames 10 us apart interrupt singly: 64 of them wait 8 us, and then net_dim steps left.
  const Outcome run = slow_link("nic.adaptive_rx=on nic.adaptive_rule=net_dim traffic.count=70");
  CHECK(run.latency_us(63) == exactly(8));
  CHECK(run.latency_us(64) == exactly(1));
}

TEST_CASE("in CQE mode each frame restarts the timer", "[adaptive]") {
  // Frames arrive at 1, 11, 21 and 31.
  const std::string four = "traffic.count=4 nic.rx_usecs=15 ";
  CHECK(slow_link(four).time_us(0) == exactly(1 + 15));
  const Outcome run = slow_link(four + "nic.moderation=cqe");
  CHECK(run.time_us(0) == exactly(31 + 15));
  CHECK(run["counters.interrupts"] == 1);
  CHECK(slow_link(four + "nic.moderation=cqe nic.rx_frames=3").time_us(0) == exactly(21));
}

}  // namespace nicsim::test
