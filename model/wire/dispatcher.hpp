// Hands a stream's messages to whoever sends them, when they are due and their flow has room.
// This serves every stream but an ideal peer's open-loop datagrams, which the wire makes itself.
#pragma once

#include <functional>

#include "base/alarms.hpp"
#include "packet/ledger.hpp"
#include "wire/stream.hpp"

namespace nicsim {

class Dispatcher {
 public:
  using Sender = std::function<void(Message*)>;

  /// With `from_call` a message counts only once its sender is about to get round to it, and its
  /// latency starts at the send call.
  Dispatcher(Engine& engine, Ledger& ledger, Stream& stream, bool from_call, Sender sender);

  /// The sender has got round to one of its messages.
  void on_sent(Message& message);
  /// A message is due now that the schedule knows nothing of.
  void inject(int flow, int payload);

  /// The schedule has changed.
  void reschedule();

  /// Whether messages are due that have not been made, because too many are waiting to be sent.
  [[nodiscard]] bool behind() const { return stream_.schedule.next().at <= engine_.now(); }

  [[nodiscard]] bool counts_from_call() const { return from_call_; }

 private:
  /// Bounds memory when the sender cannot keep up. Later messages keep their due times.
  static constexpr int kMaxUnsent = 16384;
  /// Enough to fill a batch, and too few to matter to the counts.
  static constexpr int kMaxUnsentFromCall = 64;

  void on_timer();
  void offer(Flow& flow, int payload, Time due);
  void free_slot(Flow& flow);
  void next_in_loop(Flow& flow);

  Engine& engine_;
  Ledger& ledger_;
  Stream& stream_;
  const TrafficConfig& traffic_;
  bool from_call_;
  Sender sender_;
  Timer timer_;
  Alarms<Flow> retries_;
  int unsent_ = 0;
  std::int64_t offered_ = 0;
};

}  // namespace nicsim
