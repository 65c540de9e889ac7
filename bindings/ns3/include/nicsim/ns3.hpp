// A nicsim host on an ns-3 node. Bad input throws nicsim::InputError.
#pragma once

#include <ns3/node-container.h>
#include <ns3/object-factory.h>
#include <ns3/packet.h>
#include <ns3/traced-callback.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "nicsim/result.hpp"
#include "nicsim/scenario.hpp"

namespace ns3 {

namespace nicsim_detail {
class Bridge;

/// What a helper passes on that no attribute can hold.
struct Recipe {
  std::optional<nicsim::Scenario> scenario;
  std::vector<std::pair<std::string, nicsim::Value>> overrides;
  std::map<std::uint16_t, std::string> apps;
};
}  // namespace nicsim_detail

/// The model of one node, to which it is aggregated. It reads its attributes, and takes over the
/// node's point-to-point and CSMA devices, when the simulation starts.
class NicsimHost : public Object {
 public:
  using DropTracedCallback = void (*)(Ptr<const Packet> packet, const std::string& place);

  static TypeId GetTypeId();
  NicsimHost();
  ~NicsimHost() override;

  /// With every override and this host's seed.
  [[nodiscard]] nicsim::Scenario GetScenario() const;
  /// The figures from the end of the warm-up until now. Ask before Simulator::Destroy().
  [[nodiscard]] nicsim::Result GetResult();
  /// The seed then follows this stream in place of the node's id. Returns 1, the streams used.
  std::int64_t AssignStreams(std::int64_t stream);

 private:
  friend class NicsimHelper;
  friend class nicsim_detail::Bridge;

  void DoDispose() override;

  std::string scenario_;
  std::string profile_;
  std::string settings_;
  std::uint32_t max_datagrams_ = 0;
  nicsim_detail::Recipe recipe_;
  std::int64_t stream_ = -1;
  std::unique_ptr<nicsim_detail::Bridge> bridge_;

  TracedCallback<Ptr<const Packet>> port_rx_;
  TracedCallback<Ptr<const Packet>> protocol_rx_;
  TracedCallback<Ptr<const Packet>> socket_rx_;
  TracedCallback<Ptr<const Packet>> port_tx_;
  TracedCallback<Ptr<const Packet>, const std::string&> drop_;
};

class NicsimHelper {
 public:
  NicsimHelper();
  /// The scenario takes the place of the attribute Scenario.
  explicit NicsimHelper(nicsim::Scenario scenario);

  /// One of NicsimHost's.
  void SetAttribute(const std::string& name, const AttributeValue& value);
  /// Overrides one of the scenario's keys, as Scenario::with does.
  void Set(const std::string& key, const nicsim::Value& value);
  /// Sockets with this local or remote port belong to this app of the scenario, and not its first.
  void SetApp(std::uint16_t port, const std::string& app);

  /// After InternetStackHelper::Install, and before the node's sockets are made.
  Ptr<NicsimHost> Install(const Ptr<Node>& node) const;  // NOLINT(*-use-nodiscard)
  void Install(const NodeContainer& nodes) const;
  /// Numbers the hosts among these nodes from `stream`. Returns how many there are.
  static std::int64_t AssignStreams(const NodeContainer& nodes, std::int64_t stream);

 private:
  ObjectFactory factory_;
  nicsim_detail::Recipe recipe_;
};

}  // namespace ns3
