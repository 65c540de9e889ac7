#include "report/trace/chrome_json.hpp"

namespace nicsim {
namespace {

constexpr std::size_t kPieceBytes = 1U << 16U;

std::string name_argument(std::string_view name) { return R"("name":")" + std::string(name) + '"'; }

}  // namespace

// The format counts microseconds. Six decimals keep every picosecond.
void ChromeJson::open(char phase, Track track, Time time) {
  constexpr std::int64_t kPsPerUs = 1'000'000;
  const std::int64_t ps = time.time_since_epoch().count();
  text_ += events_++ == 0 ? "\n" : ",\n";
  text_.append(R"({"ph":")").append(1, phase);
  text_.append(R"(","pid":)").append(std::to_string(track.process));
  text_.append(R"(,"tid":)").append(std::to_string(track.thread));
  text_.append(R"(,"ts":)").append(std::to_string(ps / kPsPerUs));
  text_.append(1, '.').append(std::to_string(kPsPerUs + (ps % kPsPerUs)), 1);
}

void ChromeJson::label(std::string_view category, std::string_view name) {
  if (!category.empty()) text_.append(R"(,"cat":")").append(category).append(1, '"');
  text_.append(R"(,"name":")").append(name).append(1, '"');
}

void ChromeJson::close(std::string_view arguments) {
  if (!arguments.empty()) text_.append(R"(,"args":{)").append(arguments).append(1, '}');
  text_ += '}';
}

void ChromeJson::name_process(int process, std::string_view name) {
  open('M', {process, process}, Time{});
  label({}, "process_name");
  close(name_argument(name));
}

void ChromeJson::name_track(Track track, std::string_view name) {
  open('M', track, Time{});
  label({}, "thread_name");
  close(name_argument(name));
}

void ChromeJson::begin(Track track, Time time, std::string_view category, std::string_view name,
                       std::string_view arguments) {
  open('B', track, time);
  label(category, name);
  close(arguments);
}

void ChromeJson::end(Track track, Time time, std::string_view arguments) {
  open('E', track, time);
  close(arguments);
}

void ChromeJson::instant(Track track, Time time, std::string_view category, std::string_view name,
                         std::string_view arguments) {
  open('i', track, time);
  label(category, name);
  close(arguments);
}

void ChromeJson::counter(int process, Time time, std::string_view name, std::string_view unit,
                         std::int64_t value) {
  open('C', {process, process}, time);
  label({}, name);
  close('"' + std::string(unit) + "\":" + std::to_string(value));
}

std::int64_t ChromeJson::begin_arrow(Track track, Time time) {
  open('s', track, time);
  label("wake", "wake");
  text_.append(R"(,"id":)").append(std::to_string(events_));
  close();
  return events_;
}

void ChromeJson::end_arrow(Track track, Time time, std::int64_t id) {
  open('f', track, time);
  label("wake", "wake");
  text_.append(R"(,"bp":"e","id":)").append(std::to_string(id));
  close();
}

void ChromeJson::mark(Time time, std::string_view name) {
  open('i', {1, 1}, time);
  label("note", name);
  text_ += R"(,"s":"g")";
  close();
}

void ChromeJson::flush_if_full() {
  if (text_.size() < kPieceBytes) return;
  options_.write(text_);
  text_.clear();
}

void ChromeJson::finish() { options_.write(text_.append("\n]}\n")); }

}  // namespace nicsim
