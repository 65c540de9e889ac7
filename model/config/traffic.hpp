#pragma once

#include <memory>
#include <string>

#include "config/nic.hpp"
#include "nicsim/arrivals.hpp"

namespace nicsim {

enum class Pattern { constant, poisson, burst, closed_loop, pcap, array, injected };

/// What the host does with a stream's packets.
enum class Action : std::uint8_t {
  deliver,
  xdp_pass,
  xdp_drop,
  xdp_tx,
  xdp_redirect,
  filter_drop,
  ip_forward,
  input_drop
};

struct TrafficConfig : Section {
  Pattern pattern{};
  Rate rate;
  SizeMix frame;
  SizeMix payload;
  int burst = 1;
  double burst_cv = 0;
  int outstanding = kAutoCount;
  Duration retry{};
  std::int64_t count = 0;
  Duration start{};
  Duration stop = kNever - Time{};
  Duration ramp{};
  Duration on_time{};
  Duration off_time{};
  double on_off_cv = 0;
  std::string capture;
  double speedup = 1;
  std::shared_ptr<const Arrivals> arrivals;  ///< For Pattern::array.
  SizeMix array_payloads;                    ///< The least and the most of those, if they have any.

  int flows = 1;
  double zipf = 0;
  int requests_per_connection = 0;
  int sources = kAutoCount;
  int destinations = 1;

  std::string nic;
  std::string app;
  int queue = kAutoCount;
  Action action{};
  std::string out_nic;
  int priority = 0;
  std::string htb_class;

  // Filled in by settle(), which also turns `frame` into `payload`.
  int nic_index = 0;
  int app_index = -1;  ///< Negative if the kernel or XDP disposes of the stream.
  int out_nic_index = 0;
  int htb_class_index = -1;
  int max_payload = 0;    ///< That its sender can send.
  int encapsulation = 0;  ///< Bytes that a tunnel adds to each frame.
  int mtu_cut = 0;        ///< By which its ends' MTU is below the NIC's.
  bool tcp = false;
  bool host_sends = false;   ///< Its app is a source.
  bool replied = false;      ///< Its app is an echo or a proxy.
  bool transmitted = false;  ///< The host sends it, replies to it or passes it on.

  [[nodiscard]] bool has_rate() const {
    return pattern == Pattern::constant || pattern == Pattern::poisson || pattern == Pattern::burst;
  }
  [[nodiscard]] bool needs_xdp() const {
    return action >= Action::xdp_pass && action <= Action::xdp_redirect;
  }
};

/// Of a stream that has a rate, on this port.
double messages_per_s(const TrafficConfig& traffic, const NicConfig& nic);
/// The share of the link that a stream with a rate asks for.
double line_share(const TrafficConfig& traffic, const NicConfig& nic);

enum class PeerModel { ideal, mirror };

struct PeerConfig : Section {
  PeerModel model{};
  bool quickack = false;
  int threads = 1;
  Duration work{};
  double work_cv = 0;
};

void declare(Schema& schema, TrafficConfig& traffic);
void declare(Schema& schema, PeerConfig& peer);

}  // namespace nicsim
