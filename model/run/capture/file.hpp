// Reads the records of a pcap or pcapng file, plain or gzipped, one at a time.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "run/capture/dissect.hpp"

namespace nicsim::capture {

struct Record {
  std::optional<std::chrono::nanoseconds> stamp;  ///< pcapng's simple packets have none.
  int link_type = 0;
  std::uint32_t interface = 0;
  Direction direction{};
  std::uint32_t length = 0;  ///< Before any snapping, and without an FCS that the file declares.
  Bytes bytes;               ///< Valid until the next record is read.
};

/// Nothing if frames of this type cannot be replayed.
std::optional<LinkLayer> link_layer_of(int link_type);
std::string link_type_name(int link_type);

/// Every failure is an InputError that names the file.
class File {
 public:
  explicit File(const std::string& path);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  /// Nothing at the end.
  std::optional<Record> next();
  /// The last record was of use. A file is refused if it unpacks to far more than such records.
  void credit();

  /// Whether the end, once reached, came in the middle of a record.
  [[nodiscard]] bool truncated() const;
  [[nodiscard]] std::int64_t records() const;
  [[nodiscard]] std::int64_t bytes_unpacked() const;
  [[nodiscard]] double share_read() const;

 private:
  class Reader;
  std::unique_ptr<Reader> reader_;
};

[[noreturn]] void refuse(const std::string& path, const std::string& why);

}  // namespace nicsim::capture
