#pragma once

#include "host/world.hpp"
#include "nicsim/records.hpp"

namespace nicsim {

/// Writes down every message as the ledger settles it.
class MessageRecorder {
 public:
  /// At time zero. It must last as long as the world runs.
  explicit MessageRecorder(World& world);
  MessageRecorder(const MessageRecorder&) = delete;
  MessageRecorder& operator=(const MessageRecorder&) = delete;
  ~MessageRecorder() = default;

  Records take() &&;

 private:
  void add(const Message& message, Time when, bool lost);

  const Ledger& ledger_;
  Records records_;
  std::array<std::vector<Duration>, kStages> stages_;  ///< Each ends at its last time above zero.
};

}  // namespace nicsim
