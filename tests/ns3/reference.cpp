#include "reference.hpp"

#include <ns3/dynamic-queue-limits.h>
#include <ns3/fq-codel-queue-disc.h>
#include <ns3/net-device-queue-interface.h>
#include <ns3/pfifo-fast-queue-disc.h>
#include <ns3/simulator.h>
#include <ns3/socket.h>
#include <ns3/string.h>
#include <ns3/tbf-queue-disc.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "packet/packet.hpp"
#include "wire/schedule.hpp"

namespace nicsim::test {
namespace {

using ns3::Ptr;
using ns3::Simulator;

ns3::Time in_ns3(Duration d) { return ns3::PicoSeconds(d.count()); }

/// As long as the frame without its FCS, which is what Linux's qdiscs and BQL count.
class Item final : public ns3::QueueDiscItem {
 public:
  Item(int length, int stream)
      : QueueDiscItem(ns3::Create<ns3::Packet>(length), ns3::Address(), 0), stream(stream) {}

  void AddHeader() override {}
  bool Mark() override { return false; }
  [[nodiscard]] std::uint32_t Hash(std::uint32_t /*perturbation*/) const override { return stream; }

  static const Item& of(const QueueDiscItem& item) { return dynamic_cast<const Item&>(item); }

  const int stream;
  const ns3::Time due = Simulator::Now();
};

/// Only what a case sets is passed on, so each side's defaults are checked too.
Ptr<ns3::QueueDisc> make_queue_disc(const QdiscConfig& config) {
  Ptr<ns3::QueueDisc> disc;
  if (config.kind == QdiscKind::pfifo_fast) {
    disc = ns3::CreateObject<ns3::PfifoFastQueueDisc>();
  } else if (config.kind == QdiscKind::fq_codel) {
    const auto fq_codel = ns3::CreateObject<ns3::FqCoDelQueueDisc>();
    fq_codel->SetQuantum(1514);  // It would ask a device for this.
    const auto target_us = std::to_string(config.target / 1us) + "us";
    if (config.sets("target")) fq_codel->SetAttribute("Target", ns3::StringValue(target_us));
    disc = fq_codel;
  } else if (config.kind == QdiscKind::tbf) {
    const auto tbf = ns3::CreateObject<ns3::TbfQueueDisc>();
    tbf->SetRate(ns3::DataRate(static_cast<std::uint64_t>(config.rate.bits_per_s)));
    tbf->SetBurst(static_cast<std::uint32_t>(config.burst));
    disc = tbf;
  } else {
    throw std::invalid_argument("ns-3 is compared for pfifo_fast, fq_codel and tbf");
  }
  if (config.limit > 0) {
    const auto unit = config.kind == QdiscKind::tbf ? ns3::BYTES : ns3::PACKETS;
    disc->SetMaxSize(ns3::QueueSize(unit, static_cast<std::uint32_t>(config.limit)));
  }
  // Linux goes on in a softirq when its quota is spent; ns-3 would wait for the next packet.
  disc->SetQuota(UINT32_MAX);
  return disc;
}

/// A queue disc over an Ethernet port. ns-3's own devices will not do: they tell BQL that a packet
/// is done as its first bit leaves, where a driver learns of it at an interrupt after the last.
class Port {
 public:
  explicit Port(const Config& config)
      : config_(config),
        nic_(config.host.nics.at(0)),
        disc_(make_queue_disc(config.host.qdisc)),
        outcomes_(config.traffic.size()) {
    const auto queues = ns3::CreateObject<ns3::NetDeviceQueueInterface>();
    queue_ = queues->GetTxQueue(0);
    queue_->SetQueueLimits(ns3::CreateObject<ns3::DynamicQueueLimits>());
    queue_->SetWakeCallback(ns3::MakeCallback(&ns3::QueueDisc::Run, ns3::PeekPointer(disc_)));
    disc_->SetNetDeviceQueueInterface(queues);
    disc_->SetSendCallback([this](const Ptr<ns3::QueueDiscItem>& item) { transmit(*item); });
    disc_->TraceConnectWithoutContext("Drop", ns3::MakeCallback(&Port::on_drop, this));
    disc_->Initialize();
  }

  void send(int stream, int length) {
    ++outcomes_[stream].offered;
    const auto item = ns3::Create<Item>(length, stream);
    ns3::SocketPriorityTag priority;
    priority.SetPriority(static_cast<std::uint8_t>(config_.traffic[stream].priority));
    item->GetPacket()->AddPacketTag(priority);
    disc_->Enqueue(item);
    disc_->Run();
  }

  [[nodiscard]] const std::vector<Outcome>& outcomes() const { return outcomes_; }

 private:
  void on_drop(Ptr<const ns3::QueueDiscItem> item) {  // NOLINT(*-unnecessary-value-param)
    ++outcomes_[Item::of(*item).stream].dropped;
  }

  void transmit(const ns3::QueueDiscItem& item) {
    const int length = static_cast<int>(item.GetSize());
    queue_->NotifyQueuedBytes(length);
    line_free_ = std::max(line_free_, Simulator::Now());
    line_free_ += in_ns3(nic_.speed.time_for(wire_bytes(length)));
    Simulator::Schedule(line_free_ - Simulator::Now(), &Port::on_last_bit, this,
                        Item::of(item).stream, length, Item::of(item).due);
  }

  void on_last_bit(int stream, int length, const ns3::Time& due) {
    Outcome& outcome = outcomes_[stream];
    const double delay_us = (Simulator::Now() - due).GetSeconds() * 1e6;
    ++outcome.delivered;
    outcome.mean_delay_us += (delay_us - outcome.mean_delay_us) / outcome.delivered;
    if (unreported_bytes_ == 0) {
      Simulator::Schedule(in_ns3(std::max(nic_.tx_usecs, Duration{})), &Port::on_interrupt, this);
    }
    unreported_bytes_ += length;
  }

  void on_interrupt() { queue_->NotifyTransmittedBytes(std::exchange(unreported_bytes_, 0)); }

  const Config& config_;
  const NicConfig& nic_;
  Ptr<ns3::QueueDisc> disc_;
  Ptr<ns3::NetDeviceQueue> queue_;
  std::vector<Outcome> outcomes_;
  ns3::Time line_free_;
  int unreported_bytes_ = 0;
};

}  // namespace

std::vector<Outcome> run_in_ns3(const Config& config) {
  if (ns3::Time::GetResolution() != ns3::Time::PS) ns3::Time::SetResolution(ns3::Time::PS);
  Port port(config);
  for (int stream = 0; const TrafficConfig& traffic : config.traffic) {
    Schedule schedule(config, traffic, {});
    for (; schedule.next().at < Time{config.run.duration}; schedule.advance()) {
      Simulator::Schedule(in_ns3(schedule.next().at.time_since_epoch()), &Port::send, &port, stream,
                          schedule.next().payload + kUdpHeaders);
    }
    ++stream;
  }
  Simulator::Stop(in_ns3(config.run.duration));
  Simulator::Run();
  Simulator::Destroy();
  return port.outcomes();
}

}  // namespace nicsim::test
