#include "run/capture/file.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>

#ifdef NICSIM_HAVE_PCAP
#include <pcap/pcap.h>
#include <zlib.h>
#endif

#include "nicsim/error.hpp"
#include "run/capture/pcapng.hpp"

namespace nicsim::capture {

void refuse(const std::string& path, const std::string& why) {
  throw InputError(path + ": cannot replay this capture: " + why);
}

std::optional<LinkLayer> link_layer_of(int link_type) {
  switch (link_type) {
    case 1:
      return LinkLayer::ethernet;
    case 113:
      return LinkLayer::cooked_v1;
    case 276:
      return LinkLayer::cooked_v2;
    case 12:  // libpcap's own numbers for 101.
    case 14:
    case 101:
    case 228:
    case 229:
      return LinkLayer::raw_ip;
    case 0:
    case 108:
      return LinkLayer::loopback;
    default:
      return std::nullopt;
  }
}

#ifdef NICSIM_HAVE_PCAP

namespace {

/// Beyond the largest packet that BIG TCP builds.
constexpr std::uint32_t kMaxLength = 1 << 20;
constexpr std::int64_t kMaxPassedOver = 256 << 20;

}  // namespace

std::string link_type_name(int link_type) {
  return pcap_datalink_val_to_description_or_dlt(link_type);
}

class File::Reader {
 public:
  explicit Reader(std::string path) : path_(std::move(path)) {
    std::error_code ignored;
    if (std::filesystem::is_other(path_, ignored)) {
      refuse(path_, "it is not a regular file, and has to be read twice; save it to one first");
    }
    size_ = std::filesystem::file_size(path_, ignored);
    // zlib passes a plain file through.
    unpacked_.reset(gzopen(path_.c_str(), "rbe"));
    if (!unpacked_) refuse(path_, std::generic_category().message(errno));
#ifdef __APPLE__
    const auto read = [](void* self, char* to, int size) -> int { return unpack(self, to, size); };
    stream_.reset(fropen(this, read));
#else
    stream_.reset(fopencookie(this, "rb", {.read = unpack}));
#endif
    if (!stream_) throw std::bad_alloc();
    const int first_byte = std::ungetc(std::fgetc(stream_.get()), stream_.get());
    if (first_byte == EOF) refuse(path_, fault_.empty() ? "the file is empty" : fault_);
    if (first_byte == Pcapng::kFirstByte) return;

    std::array<char, PCAP_ERRBUF_SIZE> error{};
    pcap_.reset(pcap_fopen_offline_with_tstamp_precision(stream_.get(), PCAP_TSTAMP_PRECISION_NANO,
                                                         error.data()));
    if (!pcap_) {
      refuse(path_, std::string("it is not a pcap or pcapng file, plain or gzipped (") +
                        error.data() + "); unpack any other compression first");
    }
    stream_.get_deleter() = [](std::FILE*) { return 0; };  // pcap_close does it.
  }

  std::optional<Record> next() {
    if (truncated) return std::nullopt;
    try {
      const std::optional<Record> record = pcap_ ? read_pcap() : pcapng_.next(stream_.get());
      if (!fault_.empty() && !record) throw Damage(fault_);
      if (record && record->length > kMaxLength) {
        throw Damage("its length of " + std::to_string(record->length) + " bytes is impossible");
      }
      if (record) ++records;
      return record;
    } catch (const CutShort&) {
      truncated = fault_.empty();
      if (truncated) return std::nullopt;
      refuse(path_, fault_);
    } catch (const Damage& damage) {
      refuse(path_, fault_.empty() ? "frame " + std::to_string(records + 1) + ": " + damage.what()
                                   : fault_);
    }
  }

  [[nodiscard]] double share_read() const {
    return static_cast<double>(gzoffset(unpacked_.get())) / static_cast<double>(size_);
  }

  bool truncated = false;
  bool gzip_cut_short = false;
  std::int64_t records = 0;
  std::int64_t bytes = 0;
  std::int64_t allowed = kMaxPassedOver;

 private:
  static ssize_t unpack(void* cookie, char* buffer, std::size_t size) {
    Reader& self = *static_cast<Reader*>(cookie);
    if (self.bytes > self.allowed) {
      self.fault_ = "it unpacks to more than the limit of 256 MiB without frames to replay";
      return -1;
    }
    const int count = gzread(self.unpacked_.get(), buffer, static_cast<unsigned>(size));
    int status = Z_OK;
    gzerror(self.unpacked_.get(), &status);
    if (count < 0) {
      self.fault_ = status == Z_ERRNO ? std::generic_category().message(errno)
                                      : "its gzip compression is damaged";
    }
    self.gzip_cut_short |= count == 0 && status == Z_BUF_ERROR;
    self.bytes += std::max(count, 0);
    return count;
  }

  std::optional<Record> read_pcap() {
    pcap_pkthdr* header = nullptr;
    const std::uint8_t* data = nullptr;
    const int status = pcap_next_ex(pcap_.get(), &header, &data);
    if (status == PCAP_ERROR_BREAK) return std::nullopt;
    if (status != 1 && std::feof(stream_.get()) == 0) throw Damage(pcap_geterr(pcap_.get()));
    // A crash can leave zeros where the last writes should be.
    if (status != 1 || (header->len == 0 && header->ts.tv_sec == 0)) throw CutShort();
    // The file's header gives it, in 16-bit words.
    const auto extension = static_cast<std::uint32_t>(pcap_datalink_ext(pcap_.get()));
    const std::uint32_t fcs = LT_FCS_LENGTH_PRESENT(extension) ? 2 * LT_FCS_LENGTH(extension) : 0;
    // At the precision asked for, tv_usec holds nanoseconds.
    return Record{.stamp = std::chrono::seconds{header->ts.tv_sec} +
                           std::chrono::nanoseconds{header->ts.tv_usec},
                  .link_type = pcap_datalink(pcap_.get()),
                  .length = std::max({header->len, header->caplen, fcs}) - fcs,
                  .bytes = {data, header->caplen}};
  }

  std::string path_;
  std::uintmax_t size_ = 0;
  std::string fault_;  ///< Why `unpack` failed.
  std::unique_ptr<gzFile_s, int (*)(gzFile)> unpacked_{nullptr, gzclose};
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream_{nullptr, std::fclose};
  std::unique_ptr<pcap_t, void (*)(pcap_t*)> pcap_{nullptr, pcap_close};
  Pcapng pcapng_;
};

void File::credit() { reader_->allowed += kMaxLength; }

#else

std::string link_type_name(int link_type) { return std::to_string(link_type); }

class File::Reader {
 public:
  explicit Reader(const std::string& path) {
    throw InputError(path +
                     ": this build of nicsim cannot read captures; install the headers of libpcap "
                     "and zlib (libpcap-dev and zlib1g-dev on Debian) and build it again");
  }
  static std::optional<Record> next() { return std::nullopt; }
  static double share_read() { return 0; }

  bool truncated = false;
  bool gzip_cut_short = false;
  std::int64_t records = 0;
  std::int64_t bytes = 0;
};

void File::credit() {}

#endif

File::File(const std::string& path) : reader_(std::make_unique<Reader>(path)) {}
File::~File() = default;

std::optional<Record> File::next() { return reader_->next(); }
bool File::truncated() const { return reader_->truncated || reader_->gzip_cut_short; }
std::int64_t File::records() const { return reader_->records; }
std::int64_t File::bytes_unpacked() const { return reader_->bytes; }
double File::share_read() const { return reader_->share_read(); }

}  // namespace nicsim::capture
