// One end of the emulator: a TAP device, and perhaps a namespace of its own. Whatever is made here
// is held by descriptors alone, so the kernel removes it however the process ends.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>

namespace nicsim::emulator {

class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }

  [[nodiscard]] int get() const { return fd_; }

 private:
  int fd_;
};

class Tap {
 public:
  /// A new namespace, with a device that is up and has this IPv4 address in a /24.
  static Tap make(const std::string& address, int mtu);
  /// The existing TAP device NAME, or NETNS/NAME. Throws InputError for anything else.
  static Tap attach(const std::string& given);

  [[nodiscard]] int fd() const { return device_.get(); }
  [[nodiscard]] const std::string& name() const { return name_; }
  /// What `nsenter --net` takes, or empty for a device that was given.
  [[nodiscard]] std::string namespace_path() const;

  /// The next frame, or nothing if none waits. Throws if the device has gone.
  [[nodiscard]] std::span<const std::uint8_t> read(std::span<std::uint8_t> buffer) const;
  /// False if the kernel refuses the frame, as it does while the device is down.
  [[nodiscard]] bool write(std::span<const std::uint8_t> frame) const;
  /// Frames that found the device's queue full. Unknown once it is renamed, moved or deleted.
  [[nodiscard]] std::optional<std::int64_t> overflows() const;

 private:
  explicit Tap(std::string name);

  std::string name_;
  Descriptor device_;
  Descriptor namespace_;
  Descriptor counters_;
  std::int64_t earlier_overflows_ = 0;
};

}  // namespace nicsim::emulator
