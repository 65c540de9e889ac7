#include <ns3/hash.h>
#include <ns3/rng-seed-manager.h>
#include <ns3/string.h>
#include <ns3/uinteger.h>

#include <sstream>

#include "bridge.hpp"

namespace ns3 {
namespace {

std::string trimmed(const std::string& text) {
  const std::size_t first = text.find_first_not_of(" \t\n");
  if (first == std::string::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\n") + 1 - first);
}

nicsim::Scenario with_settings(nicsim::Scenario scenario, const std::string& settings) {
  const std::string source = "ns3::NicsimHost::Settings";
  std::istringstream list(settings);
  for (std::string setting; std::getline(list, setting, ';');) {
    if (trimmed(setting).empty()) continue;
    const std::size_t equals = setting.find('=');
    if (equals == std::string::npos) {
      throw nicsim::InputError(source + ": \"" + trimmed(setting) + "\" is not KEY=VALUE");
    }
    scenario = scenario.with(trimmed(setting.substr(0, equals)),
                             trimmed(setting.substr(equals + 1)), source);
  }
  return scenario;
}

}  // namespace

NS_OBJECT_ENSURE_REGISTERED(NicsimHost);

TypeId NicsimHost::GetTypeId() {
  const std::string packet = "ns3::Packet::TracedCallback";
  static const TypeId type =
      TypeId("ns3::NicsimHost")
          .SetParent<Object>()
          .SetGroupName("Nicsim")
          .AddConstructor<NicsimHost>()
          .AddAttribute("Scenario", "A scenario's file or bundled name. Empty: the defaults.",
                        StringValue(), MakeStringAccessor(&NicsimHost::scenario_),
                        MakeStringChecker())
          .AddAttribute("Profile", "A profile's file or bundled name. Empty: the scenario's.",
                        StringValue(), MakeStringAccessor(&NicsimHost::profile_),
                        MakeStringChecker())
          .AddAttribute("Settings", "Overrides, as KEY=VALUE with semicolons between them.",
                        StringValue(), MakeStringAccessor(&NicsimHost::settings_),
                        MakeStringChecker())
          .AddAttribute("MaxDatagrams",
                        "A UDP socket's sends fail while so many of its frames have yet to leave.",
                        UintegerValue(4096), MakeUintegerAccessor(&NicsimHost::max_datagrams_),
                        MakeUintegerChecker<std::uint32_t>(1))
          .AddTraceSource("PortRx", "A frame's last bit has reached a port.",
                          MakeTraceSourceAccessor(&NicsimHost::port_rx_), packet)
          .AddTraceSource("ProtocolRx", "The softirq hands a frame to ns-3's IP or ARP.",
                          MakeTraceSourceAccessor(&NicsimHost::protocol_rx_), packet)
          .AddTraceSource("SocketRx", "A thread's receive call returns data.",
                          MakeTraceSourceAccessor(&NicsimHost::socket_rx_), packet)
          .AddTraceSource("PortTx", "A frame goes to the device.",
                          MakeTraceSourceAccessor(&NicsimHost::port_tx_), packet)
          .AddTraceSource("Drop", "The host drops a frame or a datagram, at the place named.",
                          MakeTraceSourceAccessor(&NicsimHost::drop_),
                          "ns3::NicsimHost::DropTracedCallback");
  return type;
}

NicsimHost::NicsimHost() = default;
NicsimHost::~NicsimHost() = default;

nicsim::Scenario NicsimHost::GetScenario() const {
  const bool loads = !recipe_.scenario && !scenario_.empty();
  nicsim::Scenario scenario =
      loads ? nicsim::Scenario::load(scenario_, profile_)
            : (recipe_.scenario ? *recipe_.scenario : nicsim::Scenario::parse("", "NicsimHost"));
  if (!loads && !profile_.empty()) scenario = scenario.with_profile(profile_);
  for (const auto& [key, value] : recipe_.overrides) {
    scenario = scenario.with(key, value, "NicsimHelper::Set");
  }
  scenario = with_settings(scenario, settings_);

  // A RandomVariableStream would renumber those made after it, and so change the rest of the run.
  const Ptr<Node> node = GetObject<Node>();
  std::ostringstream name;
  name << RngSeedManager::GetSeed() << ' ' << RngSeedManager::GetRun() << ' ' << std::hexfloat
       << scenario.quantity("seed").number.value_or(0) << ' ' << stream_ << ' '
       << (stream_ < 0 && node ? node->GetId() : 0);
  return scenario.with("seed", static_cast<std::int64_t>(Hasher().GetHash64(name.str()) >> 2U));
}

nicsim::Result NicsimHost::GetResult() {
  if (!bridge_) throw nicsim::InputError("GetResult: NicsimHelper did not install this host");
  return bridge_->result();
}

std::int64_t NicsimHost::AssignStreams(std::int64_t stream) {
  if (stream < 0 || (bridge_ && bridge_->started())) {
    throw nicsim::InputError("AssignStreams: give a stream from 0 up, before the host starts");
  }
  stream_ = stream;
  return 1;
}

void NicsimHost::DoDispose() {
  if (bridge_) bridge_->dispose();
  Object::DoDispose();
}

NicsimHelper::NicsimHelper() { factory_.SetTypeId(NicsimHost::GetTypeId()); }

NicsimHelper::NicsimHelper(nicsim::Scenario scenario) : NicsimHelper() {
  recipe_.scenario = std::move(scenario);
}

void NicsimHelper::SetAttribute(const std::string& name, const AttributeValue& value) {
  factory_.Set(name, value);
}

void NicsimHelper::Set(const std::string& key, const nicsim::Value& value) {
  recipe_.overrides.emplace_back(key, value);
}

void NicsimHelper::SetApp(std::uint16_t port, const std::string& app) {
  if (port == 0) throw nicsim::InputError("SetApp: the port must be from 1 to 65535");
  recipe_.apps[port] = app;
}

Ptr<NicsimHost> NicsimHelper::Install(const Ptr<Node>& node) const {
  const std::string where = "node " + std::to_string(node->GetId());
  if (!node->GetObject<TrafficControlLayer>()) {
    throw nicsim::InputError(where + " has no Internet stack; install that first");
  }
  if (node->GetObject<NicsimHost>()) throw nicsim::InputError(where + " has a nicsim host already");
  const auto host = factory_.Create<NicsimHost>();
  host->recipe_ = recipe_;
  std::ignore = host->GetScenario();  // A bad key is refused here, and leaves the node as it was.

  host->bridge_ = std::make_unique<nicsim_detail::Bridge>(*host, node);
  node->AggregateObject(host);
  replace_socket_factories(*host->bridge_);
  // By then the node has its devices and addresses, and no application has started.
  Simulator::ScheduleWithContext(node->GetId(), Time(), &nicsim_detail::Bridge::start,
                                 host->bridge_.get());
  return host;
}

void NicsimHelper::Install(const NodeContainer& nodes) const {
  for (auto node = nodes.Begin(); node != nodes.End(); ++node) Install(*node);
}

std::int64_t NicsimHelper::AssignStreams(const NodeContainer& nodes, std::int64_t stream) {
  std::int64_t used = 0;
  for (auto node = nodes.Begin(); node != nodes.End(); ++node) {
    if (const auto host = (*node)->GetObject<NicsimHost>())
      used += host->AssignStreams(stream + used);
  }
  return used;
}

}  // namespace ns3
