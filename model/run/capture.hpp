// Reads a pcap or pcapng file one frame at a time, so that memory does not grow with its length.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "wire/schedule.hpp"

namespace nicsim {

class Capture {
 public:
  using Frame = RecordedFrame;

  /// Throws InputError if the file is missing, has no frames or is of an unsupported kind.
  explicit Capture(const std::string& path);
  Capture(Capture&&) noexcept;
  Capture& operator=(Capture&&) noexcept;
  ~Capture();

  /// False at the end. Throws InputError at a corrupt record.
  bool next(Frame& frame);
  /// Whether the end, once reached, came in the middle of a record.
  [[nodiscard]] bool truncated() const;

 private:
  class Reader;
  std::unique_ptr<Reader> reader_;
};

}  // namespace nicsim
