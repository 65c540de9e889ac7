#include "tap.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/ethtool.h>
#include <linux/if_tun.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>

#include <array>
#include <cstring>
#include <future>
#include <sstream>

#include "nicsim/error.hpp"

namespace nicsim::emulator {
namespace {

/// Rides out a pause of 0.3 s at 100 kpps. Some kernels allow no more than 32767.
constexpr int kQueueLength = 30000;

int checked(int result, const std::string& what) {
  if (result >= 0) return result;
  const int error = errno;
  std::string message = "cannot " + what + ": " + std::strerror(error);
  if (error == EPERM || error == EACCES) {
    message +=
        ". The emulator needs root (CAP_SYS_ADMIN, CAP_NET_ADMIN and /dev/net/tun), or two TAP "
        "devices that you own, given as --host-tap and --peer-tap";
  }
  throw std::runtime_error(message);
}

Descriptor open_file(const std::string& path, int flags = O_RDONLY) {
  return Descriptor(checked(open(path.c_str(), flags | O_CLOEXEC), "open " + path));
}

Descriptor control_socket() {
  return Descriptor(checked(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "open a socket"));
}

ifreq request_for(const std::string& name) {
  ifreq request{};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  return request;
}

int bind_device(int fd, const std::string& name) {
  ifreq request = request_for(name);
  request.ifr_flags = IFF_TAP | IFF_NO_PI;
  return ioctl(fd, TUNSETIFF, &request);
}

void configure(const std::string& name, const std::string& address, int mtu) {
  const Descriptor control = control_socket();
  ifreq request = request_for(name);
  const auto apply = [&](unsigned long command) {
    checked(ioctl(control.get(), command, &request), "configure " + name);
  };
  const auto apply_address = [&](unsigned long command, const char* text) {
    const sockaddr_in ip{.sin_family = AF_INET, .sin_addr = {inet_addr(text)}};
    std::memcpy(&request.ifr_addr, &ip, sizeof ip);
    apply(command);
  };
  request.ifr_mtu = mtu;
  apply(SIOCSIFMTU);
  request.ifr_qlen = kQueueLength;
  apply(SIOCSIFTXQLEN);
  apply_address(SIOCSIFADDR, address.c_str());
  apply_address(SIOCSIFNETMASK, "255.255.255.0");
  for (const std::string& device : {name, std::string("lo")}) {
    request = request_for(device);
    apply(SIOCGIFFLAGS);
    request.ifr_flags |= IFF_UP;
    apply(SIOCSIFFLAGS);
  }
}

/// Only looks. Binding first would make a device of a name that has none.
void require_tap(const std::string& name, const std::string& given) {
  if (name.size() >= IFNAMSIZ || name.find(':') != std::string::npos ||
      if_nametoindex(name.c_str()) == 0) {
    throw InputError(given + ": there is no such device; make one with: ip tuntap add mode tap");
  }
  ethtool_drvinfo driver{.cmd = ETHTOOL_GDRVINFO};
  ifreq request = request_for(name);
  request.ifr_data = reinterpret_cast<char*>(&driver);
  if (ioctl(control_socket().get(), SIOCETHTOOL, &request) < 0 ||
      std::string_view(driver.driver) != "tun" || std::string_view(driver.bus_info) != "tap") {
    throw InputError(given + ": is not a TAP device, and the emulator touches no other kind");
  }
}

void enter_namespace(const std::string& name) {
  const Descriptor space(open(("/run/netns/" + name).c_str(), O_RDONLY | O_CLOEXEC));
  if (name.empty() || name[0] == '.' || (space.get() < 0 && errno == ENOENT)) {
    throw InputError(name + ": there is no such network namespace; see: ip netns list");
  }
  checked(space.get(), "open the network namespace " + name);
  checked(setns(space.get(), CLONE_NEWNET), "enter the network namespace " + name);
}

/// A thread can change its namespace, and need not find its way back.
template <class Work>
Tap on_own_thread(Work work) {
  return std::async(std::launch::async, work).get();
}

}  // namespace

Tap::Tap(std::string name)
    : name_(std::move(name)),
      device_(open_file("/dev/net/tun", O_RDWR | O_NONBLOCK)),
      counters_(open_file("/proc/thread-self/net/dev")) {}

Tap Tap::make(const std::string& address, int mtu) {
  return on_own_thread([&] {
    checked(unshare(CLONE_NEWNET), "make a network namespace");
    Tap tap("nicsim0");
    tap.namespace_ = open_file("/proc/thread-self/ns/net");
    checked(bind_device(tap.fd(), tap.name_), "make a TAP device");
    configure(tap.name_, address, mtu);
    return tap;
  });
}

Tap Tap::attach(const std::string& given) {
  return on_own_thread([&] {
    const std::size_t slash = given.find('/');
    if (slash != std::string::npos) enter_namespace(given.substr(0, slash));
    const std::string name = slash == std::string::npos ? given : given.substr(slash + 1);
    require_tap(name, given);
    Tap tap(name);
    const int bound = bind_device(tap.fd(), name);
    if (bound < 0 && errno == EBUSY) throw InputError(given + ": is already in use");
    if (bound < 0 && errno == EINVAL) throw InputError(given + ": must not be multi_queue");
    checked(bound, "attach to " + given);
    // An earlier user may have left offloads on, and then frames would lack their checksums.
    checked(ioctl(tap.fd(), TUNSETOFFLOAD, 0UL), "turn off the offloads of " + given);
    tap.earlier_overflows_ = tap.overflows().value_or(0);
    return tap;
  });
}

std::string Tap::namespace_path() const {
  if (namespace_.get() < 0) return {};
  return "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(namespace_.get());
}

std::span<const std::uint8_t> Tap::read(std::span<std::uint8_t> buffer) const {
  const ssize_t size = ::read(fd(), buffer.data(), buffer.size());
  if (size >= 0) return buffer.first(static_cast<std::size_t>(size));
  if (errno == EAGAIN || errno == EINTR) return {};
  throw std::runtime_error(name_ + ": " +
                           (errno == EBADFD ? "the device was deleted" : std::strerror(errno)));
}

bool Tap::write(std::span<const std::uint8_t> frame) const {
  return ::write(fd(), frame.data(), frame.size()) >= 0;
}

std::optional<std::int64_t> Tap::overflows() const {
  constexpr int kTxDropColumn = 12;
  std::string table;
  std::array<char, 4096> block{};
  for (ssize_t size = 0;
       (size = pread(counters_.get(), block.data(), block.size(), std::ssize(table))) > 0;) {
    table.append(block.data(), static_cast<std::size_t>(size));
  }
  std::istringstream words(table);
  for (std::string word; words >> word;) {
    if (word != name_ + ":") continue;
    std::int64_t count = 0;
    for (int column = 0; column < kTxDropColumn; ++column) words >> count;
    return count - earlier_overflows_;
  }
  return std::nullopt;
}

}  // namespace nicsim::emulator
