#include "run/capture.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <system_error>
#include <utility>

#ifdef NICSIM_HAVE_PCAP
#include <pcap/pcap.h>
#endif

#include "nicsim/error.hpp"
#include "run/dissect.hpp"

namespace nicsim {

#ifdef NICSIM_HAVE_PCAP

namespace {

/// Beyond the largest packet that BIG TCP builds.
constexpr std::uint32_t kMaxLength = 1 << 20;
/// Within the 106 days that a Duration can hold.
constexpr std::chrono::days kMaxSpan{100};

std::optional<LinkLayer> link_layer_of(int datalink) {
  switch (datalink) {
    case DLT_EN10MB:
      return LinkLayer::ethernet;
    case DLT_LINUX_SLL:
      return LinkLayer::cooked_v1;
    case DLT_LINUX_SLL2:
      return LinkLayer::cooked_v2;
    case DLT_RAW:
    case DLT_IPV4:
    case DLT_IPV6:
      return LinkLayer::raw_ip;
    case DLT_NULL:
    case DLT_LOOP:
      return LinkLayer::loopback;
    default:
      return std::nullopt;
  }
}

}  // namespace

class Capture::Reader {
 public:
  explicit Reader(std::string path) : path_(std::move(path)) {
    open();
    const int datalink = pcap_datalink(pcap_.get());
    const std::optional<LinkLayer> link = link_layer_of(datalink);
    if (!link) {
      fail(std::string("its link type is ") + pcap_datalink_val_to_description_or_dlt(datalink) +
           "; only Ethernet, Linux cooked, raw IP and loopback captures can be replayed");
    }
    link_ = *link;
    // Only a pcap header says so, in 16-bit words.
    const auto extension = static_cast<std::uint32_t>(pcap_datalink_ext(pcap_.get()));
    if (LT_FCS_LENGTH_PRESENT(extension) != 0) fcs_ = 2 * LT_FCS_LENGTH(extension);

    first_ = read();
    if (!first_)
      fail(truncated_ ? "it is cut off before its first frame ends" : "it has no frames");
  }

  std::optional<Frame> next() { return first_ ? std::exchange(first_, std::nullopt) : read(); }
  [[nodiscard]] bool truncated() const { return truncated_; }

 private:
  [[noreturn]] void fail(const std::string& why) const {
    throw InputError(path_ + ": cannot replay this capture: " + why);
  }

  [[noreturn]] void fail_at_frame(const std::string& why) const {
    fail("frame " + std::to_string(frames_ + 1) + ": " + why);
  }

  /// Not by name, as libpcap would take "-" for standard input.
  void open() {
    std::error_code ignored;
    if (std::filesystem::is_other(path_, ignored)) {
      fail("it is not a regular file, and may have to be read twice; save it to one first");
    }
    std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path_.c_str(), "rb"),
                                                         std::fclose);
    const int first_byte = file ? std::fgetc(file.get()) : EOF;
    if (first_byte == EOF) {
      const bool empty = file && std::feof(file.get()) != 0;
      fail(empty ? "the file is empty" : std::generic_category().message(errno));
    }
    static_cast<void>(std::ungetc(first_byte, file.get()));

    std::array<char, PCAP_ERRBUF_SIZE> error{};
    pcap_.reset(pcap_fopen_offline_with_tstamp_precision(file.get(), PCAP_TSTAMP_PRECISION_NANO,
                                                         error.data()));
    if (!pcap_) fail(std::string("it is not a pcap or pcapng file (") + error.data() + ")");
    file_ = file.release();
  }

  std::optional<Frame> read() {
    if (truncated_) return std::nullopt;
    pcap_pkthdr* header = nullptr;
    const std::uint8_t* data = nullptr;
    const int status = pcap_next_ex(pcap_.get(), &header, &data);
    if (status == PCAP_ERROR_BREAK) return std::nullopt;
    if (status != 1) {
      truncated_ = std::feof(file_) != 0;
      if (truncated_) return std::nullopt;
      fail_at_frame(pcap_geterr(pcap_.get()));
    }
    if (header->len > kMaxLength) {
      fail_at_frame("its length of " + std::to_string(header->len) + " bytes is impossible");
    }
    advance_to(header->ts);
    ++frames_;
    const int length = static_cast<int>(std::max(header->len, header->caplen)) - fcs_;
    return Frame{.at = at_,
                 .length = std::max(length - header_size(link_), 0) + kEthernetHeader,
                 .tuple = tuple_of(link_, {data, header->caplen})};
  }

  /// Frames from several CPUs or interfaces are often a little out of order.
  void advance_to(const timeval& stamp) {
    if (frames_ == 0) origin_ = stamp;
    if (stamp.tv_sec < origin_.tv_sec) return;
    const std::chrono::duration<std::uint64_t> seconds{static_cast<std::uint64_t>(stamp.tv_sec) -
                                                       static_cast<std::uint64_t>(origin_.tv_sec)};
    if (seconds > kMaxSpan) fail_at_frame("it comes over 100 days after the first");
    // At the precision asked for, tv_usec holds nanoseconds.
    const std::chrono::nanoseconds fraction{stamp.tv_usec - origin_.tv_usec};
    at_ = std::max<Duration>(at_, std::chrono::seconds{seconds} + fraction);
  }

  std::string path_;
  std::unique_ptr<pcap_t, void (*)(pcap_t*)> pcap_{nullptr, pcap_close};
  std::FILE* file_ = nullptr;  ///< Belongs to `pcap_`.
  LinkLayer link_{};
  int fcs_ = 0;
  std::optional<Frame> first_;  ///< Read ahead, to refuse a file without frames at once.
  timeval origin_{};
  Duration at_{};
  std::int64_t frames_ = 0;
  bool truncated_ = false;
};

#else

class Capture::Reader {
 public:
  explicit Reader(const std::string& path) {
    throw InputError(path +
                     ": this build of nicsim cannot read captures; install libpcap's headers "
                     "(libpcap-dev on Debian) and build it again");
  }
  static std::optional<Frame> next() { return std::nullopt; }
  static bool truncated() { return false; }
};

#endif

Capture::Capture(const std::string& path) : reader_(std::make_unique<Reader>(path)) {}
Capture::Capture(Capture&&) noexcept = default;
Capture& Capture::operator=(Capture&&) noexcept = default;
Capture::~Capture() = default;

bool Capture::next(Frame& frame) {
  const std::optional<Frame> read = reader_->next();
  if (read) frame = *read;
  return read.has_value();
}

bool Capture::truncated() const { return reader_->truncated(); }

}  // namespace nicsim
