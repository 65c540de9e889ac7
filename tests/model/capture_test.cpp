#include <unistd.h>
#include <catch2/catch.hpp>

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "nicsim/error.hpp"
#include "run/capture/replay.hpp"

namespace nicsim {
namespace {

using capture::LinkLayer;
using Catch::Contains;
using Bytes = std::vector<std::uint8_t>;

Bytes operator+(Bytes a, const Bytes& b) {
  for (const std::uint8_t byte : b) a.push_back(byte);
  return a;
}

constexpr std::uint8_t kTcp = 6;
constexpr std::uint8_t kUdp = 17;

Bytes ports() { return {0x12, 0x34, 0x00, 0x35}; }
Bytes addresses4() { return {192, 0, 2, 1, 198, 51, 100, 2}; }
Bytes addresses6() { return Bytes(16, 0xaa) + Bytes(16, 0xbb); }
Bytes ethernet(const Bytes& type) { return Bytes(12, 2) + type; }

Bytes ipv4(std::uint8_t protocol, std::uint8_t flags = 0x40, std::uint8_t offset = 0) {
  return Bytes{0x45, 0, 0, 28, 0, 0, flags, offset, 64, protocol, 0, 0} + addresses4();
}
Bytes ipv6(std::uint8_t next) { return Bytes{0x60, 0, 0, 0, 0, 8, next, 64} + addresses6(); }

/// 28 bytes.
Bytes datagram() { return ipv4(kUdp) + ports() + Bytes(4); }
/// 42 bytes.
Bytes udp_frame() { return ethernet({8, 0}) + datagram(); }

Tuple tuple_of(LinkLayer link, const Bytes& frame) {
  return capture::dissect(link, frame, static_cast<int>(frame.size())).tuple;
}
Bytes hashed(const Tuple& tuple) { return {tuple.with_ports().begin(), tuple.with_ports().end()}; }
Bytes hashed_ip(const Bytes& packet) { return hashed(tuple_of(LinkLayer::raw_ip, packet)); }

capture::Survey survey_of(const std::string& path) { return {path, capture::Direction::in, 0}; }

}  // namespace

TEST_CASE("TCP and UDP give addresses and ports", "[capture]") {
  CHECK(hashed_ip(ipv4(kTcp) + ports()) == addresses4() + ports());
  CHECK(hashed_ip(ipv6(kUdp) + ports()) == addresses6() + ports());
  CHECK(tuple_of(LinkLayer::raw_ip, ipv6(kTcp) + ports()).tcp);
  CHECK_FALSE(tuple_of(LinkLayer::raw_ip, datagram()).tcp);
}

TEST_CASE("VLAN tags, IPv4 options and IPv6 extension headers are skipped", "[capture]") {
  const Bytes tagged = ethernet({0x88, 0xa8, 0, 1, 0x81, 0, 0, 2, 8, 0}) + datagram();
  CHECK(hashed(tuple_of(LinkLayer::ethernet, tagged)) == addresses4() + ports());

  Bytes with_options = ipv4(kUdp) + Bytes(4, 1) + ports();
  with_options[0] = 0x46;
  CHECK(hashed_ip(with_options) == addresses4() + ports());

  const Bytes extensions = Bytes{60, 0} + Bytes(6) + Bytes{kUdp, 1} + Bytes(14);
  CHECK(hashed_ip(ipv6(0) + extensions + ports()) == addresses6() + ports());
}

TEST_CASE("later fragments and other protocols have no ports", "[capture]") {
  CHECK(hashed_ip(ipv4(kUdp, 0, 185) + ports()) == addresses4());
  CHECK(hashed_ip(ipv6(44) + Bytes{kUdp, 0, 0, 9, 0, 0, 0, 0} + ports()) == addresses6());
  CHECK(hashed_ip(ipv4(1) + ports()) == addresses4());
  CHECK(hashed(tuple_of(LinkLayer::ethernet, ethernet({8, 6}) + datagram())) == Bytes(8));
}

TEST_CASE("a frame snapped anywhere gives the fields that are whole", "[capture]") {
  const bool v6 = GENERATE(false, true);
  const Bytes addresses = v6 ? addresses6() : addresses4();
  const Bytes frame = v6 ? ethernet({0x81, 0, 0, 1, 0x86, 0xdd}) + ipv6(kUdp) + ports()
                         : ethernet({8, 0}) + ipv4(kUdp) + ports();
  for (auto end = frame.begin(); end != frame.end(); ++end) {
    const bool has_ip_header = frame.end() - end <= 4;
    CHECK(hashed(tuple_of(LinkLayer::ethernet, Bytes(frame.begin(), end))) ==
          (has_ip_header ? addresses : Bytes(8)));
  }
}

#ifdef NICSIM_HAVE_PCAP

namespace {

constexpr std::uint32_t kMicroseconds = 0xa1b2c3d4;
constexpr std::uint32_t kNanoseconds = 0xa1b23c4d;

/// Little-endian.
Bytes words(std::initializer_list<std::size_t> values) {
  Bytes bytes;
  for (const std::size_t value : values) {
    for (const int shift : {0, 8, 16, 24}) bytes.push_back(value >> shift);
  }
  return bytes;
}

Bytes pcap(std::uint32_t link = 1, std::uint32_t magic = kNanoseconds) {
  return words({magic, 0x00040002, 0, 0, 65535, link});
}

Bytes record(std::uint32_t seconds, std::uint32_t fraction, const Bytes& frame = udp_frame(),
             std::size_t original = 0) {
  return words({seconds, fraction, frame.size(), std::max(original, frame.size())}) + frame;
}

Bytes block(std::uint32_t type, Bytes body) {
  body.resize((body.size() + 3) / 4 * 4);
  return words({type, body.size() + 12}) + body + words({body.size() + 12});
}

/// A section with one Ethernet interface, whose option 9 asks for nanoseconds.
Bytes pcapng() {
  return block(0x0a0d0d0a, words({0x1a2b3c4d, 1, 0xffffffff, 0xffffffff})) +
         block(1, words({1, 65535, 0x00010009, 9, 0}));
}

Bytes enhanced_packet(std::uint64_t ns, std::size_t original) {
  return block(6, words({0, ns >> 32, ns, udp_frame().size(), original}) + udp_frame());
}

class CaptureFile {
 public:
  explicit CaptureFile(const Bytes& content) {
    std::ofstream(path, std::ios::binary) << std::string(content.begin(), content.end());
  }
  CaptureFile(const CaptureFile&) = delete;
  CaptureFile& operator=(const CaptureFile&) = delete;
  ~CaptureFile() { std::filesystem::remove(path); }

  const std::string path =
      std::filesystem::temp_directory_path() / ("nicsim-" + std::to_string(getpid()) + ".pcap");
};

struct Replayed {
  std::vector<std::int64_t> ns;
  std::vector<int> lengths;
  Tuple last;
  bool truncated = false;
};

Replayed replay(const Bytes& content) {
  const CaptureFile file(content);
  const capture::Survey survey = survey_of(file.path);
  capture::Replay capture(file.path, survey, 1500);
  Replayed result;
  RecordedFrame frame;
  while (capture.next(frame)) {
    result.ns.push_back(frame.at / 1ns);
    result.lengths.push_back(frame.length);
    result.last = frame.tuple;
  }
  CHECK_FALSE(capture.next(frame));
  result.truncated = capture.file().truncated();
  return result;
}

using Times = std::vector<std::int64_t>;

}  // namespace

TEST_CASE("times count from the first frame, to the nanosecond", "[capture]") {
  constexpr std::uint32_t kEpoch = 1'700'000'000;
  CHECK(replay(pcap() + record(kEpoch, 999'999'999) + record(kEpoch + 1, 6)).ns == Times{0, 7});
  CHECK(replay(pcap(1, kMicroseconds) + record(kEpoch, 5) + record(kEpoch + 2, 4)).ns ==
        Times{0, 1'999'999'000});
}

TEST_CASE("frames are sorted by their stamps", "[capture]") {
  const Bytes file =
      pcap() + record(9, 10) + record(9, 50) + record(9, 30) + record(9, 0) + record(9, 60);
  CHECK(replay(file).ns == Times{0, 10, 30, 50, 60});
}

TEST_CASE("pcapng is read like pcap", "[capture]") {
  constexpr std::uint64_t kStart = 1'700'000'000'000'000'001;
  const Replayed read =
      replay(pcapng() + enhanced_packet(kStart, 42) + enhanced_packet(kStart + 67, 1514));
  CHECK(read.ns == Times{0, 67});
  CHECK(read.lengths == std::vector{42, 1514});
  CHECK(hashed(read.last) == addresses4() + ports());
  CHECK_FALSE(read.truncated);
}

TEST_CASE("every link type gives the length on Ethernet, snapped or not", "[capture]") {
  const auto [link, header] = GENERATE(table<std::uint32_t, Bytes>({
      {1, ethernet({8, 0})},
      {113, Bytes(14) + Bytes{8, 0}},  // Linux cooked
      {276, Bytes{8, 0} + Bytes(18)},  // and its second version
      {101, Bytes{}},                  // raw IP
      {228, Bytes{}},                  // raw IPv4
      {0, {2, 0, 0, 0}},               // BSD loopback
      {108, {0, 0, 0, 2}},             // OpenBSD's
  }));
  CAPTURE(link);
  const Bytes frame = header + datagram();
  const Replayed read =
      replay(pcap(link) + record(0, 0, frame) + record(0, 1, frame, header.size() + 1500));
  CHECK(read.lengths == std::vector{42, 1514});
  CHECK(hashed(read.last) == addresses4() + ports());
}

TEST_CASE("an FCS that the file declares is not counted", "[capture]") {
  CHECK(replay(pcap(0x24000001) + record(0, 0, ethernet({8, 6}), 64)).lengths == std::vector{60});
}

TEST_CASE("a file cut off in its last record ends there", "[capture]") {
  const bool ng = GENERATE(false, true);
  Bytes file = ng ? pcapng() + enhanced_packet(0, 42) : pcap() + record(0, 0);
  const std::size_t whole = file.size();
  file = file + (ng ? enhanced_packet(1, 42) : record(0, 1));
  for (file.pop_back(); file.size() >= whole; file.pop_back()) {
    const Replayed read = replay(file);
    CHECK(read.ns == Times{0});
    CHECK(read.truncated == (file.size() > whole));
  }
}

TEST_CASE("a bad capture is refused with its name and the cause", "[capture]") {
  const Bytes good = pcap() + record(0, 0);
  const auto [content, cause] = GENERATE_COPY(table<Bytes, std::string>({
      {Bytes{}, "the file is empty"},
      {Bytes(100, 'x'), "not a pcap or pcapng file"},
      {pcap(), "no frames"},
      {pcap() + Bytes(5), "cut off before its first frame ends"},
      {pcap(105) + record(0, 0), "link type is 802.11"},
      {good + words({0, 0, 0x7fffffff, 60}) + Bytes(100), "frame 2"},
      {good + record(0, 0, udp_frame(), 0xffffffff), "frame 2: its length of 4294967295"},
      {good + record(1'700'000'000, 0), "frame 2: it comes over 100 days"},
  }));
  CHECK_THROWS_AS(replay(content), InputError);
  CHECK_THROWS_WITH(replay(content), Contains(".pcap: ") && Contains(cause));
}

TEST_CASE("a path that is not a file is refused", "[capture]") {
  CHECK_THROWS_WITH(survey_of("absent.pcap"), Contains("absent.pcap") && Contains("No such file"));
  CHECK_THROWS_WITH(survey_of("."), Contains("Is a directory"));
}

#else

TEST_CASE("without libpcap a capture is refused with what to install", "[capture]") {
  CHECK_THROWS_AS(survey_of("any.pcap"), InputError);
  CHECK_THROWS_WITH(survey_of("any.pcap"), Contains("libpcap-dev"));
}

#endif

}  // namespace nicsim
