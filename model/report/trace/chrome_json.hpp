// Writes events in Chrome's JSON trace format, a line each. Names come from the model or have
// passed a scenario's check on names, so none needs escaping.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "nicsim/trace.hpp"

namespace nicsim {

struct Track {
  int process = 0;
  int thread = 0;  ///< Unique among all processes.
};

/// `arguments` are the members of a JSON object, without its braces.
class ChromeJson {
 public:
  explicit ChromeJson(const TraceOptions& options) : options_(options) {}

  void name_process(int process, std::string_view name);
  void name_track(Track track, std::string_view name);

  void begin(Track track, Time time, std::string_view category, std::string_view name,
             std::string_view arguments = {});
  void end(Track track, Time time, std::string_view arguments = {});
  void instant(Track track, Time time, std::string_view category, std::string_view name,
               std::string_view arguments = {});
  void counter(int process, Time time, std::string_view name, std::string_view unit,
               std::int64_t value);
  /// An arrow between the slices that are open on two tracks. Returns its id.
  std::int64_t begin_arrow(Track track, Time time);
  void end_arrow(Track track, Time time, std::int64_t id);
  /// A line across every track.
  void mark(Time time, std::string_view name);

  [[nodiscard]] std::int64_t events() const { return events_; }
  // Only these two call the sink, which may throw.
  void flush_if_full();
  void finish();

 private:
  void open(char phase, Track track, Time time);
  void label(std::string_view category, std::string_view name);
  void close(std::string_view arguments = {});

  const TraceOptions& options_;
  std::string text_ = R"({"displayTimeUnit":"ns","traceEvents":[)";
  std::int64_t events_ = 0;
};

}  // namespace nicsim
