#include "report/sampler.hpp"

#include <limits>
#include <stdexcept>
#include <unordered_map>

#include "nicsim/series.hpp"
#include "report/gauges.hpp"

namespace nicsim {

struct SampleData : Interval {
  std::shared_ptr<const SampleKeys> keys;
  std::shared_ptr<const Reading> from;
  std::shared_ptr<const Reading> to;
};

struct SampleKeys {
  using Read = std::function<Value(const SampleData&)>;
  struct Key {
    std::string name;
    Read read;
  };

  SampleKeys(const Config& config, const Reading& reading);

  /// Whether the ports have the same queues and buckets.
  [[nodiscard]] bool suit(const Reading& reading) const {
    return std::ranges::equal(reading.ports, shapes, {}, shape_of);
  }

  std::deque<Key> all;
  std::unordered_map<std::string_view, const Read*> by_name;
  std::size_t before_buckets = 0;

 private:
  using S = const SampleData&;

  static std::pair<std::size_t, std::size_t> shape_of(const Reading::Port& port) {
    return {port.in_use, port.rss_table.size()};
  }
  void add(std::string name, Read read) {
    const Key& key = all.emplace_back(Key{std::move(name), std::move(read)});
    by_name.emplace(key.name, &key.read);
  }
  void add_queue(const std::string& prefix, std::size_t port, std::size_t index);
  void add_cores(const Config& config);
  void add_threads(const Config& config);
  void add_bucket(const std::string& prefix, std::size_t port, std::size_t index);

  std::vector<std::pair<std::size_t, std::size_t>> shapes;
};

SampleKeys::SampleKeys(const Config& config, const Reading& reading) {
  add("time_s",
      [](S s) { return static_cast<double>(s.to->at.time_since_epoch().count()) / 1e12; });
  for (auto& [key, read] : gauges_of(config)) add(std::move(key), std::move(read));
  add_cores(config);
  add_threads(config);
  std::ranges::transform(reading.ports, std::back_inserter(shapes), shape_of);
  const auto each = [&](const std::string& group, auto size, auto add_one) {
    for (std::size_t port = 0, number = 0; port < shapes.size(); ++port) {
      for (std::size_t i = 0; i < shapes[port].*size; ++i) {
        const std::string prefix = group + std::to_string(number++) + '.';
        add(prefix + "nic", [name = config.host.nics[port].name](S) { return name; });
        (this->*add_one)(prefix, port, i);
      }
    }
  };
  each("queues.", &decltype(shapes)::value_type::first, &SampleKeys::add_queue);
  before_buckets = all.size();
  each("buckets.", &decltype(shapes)::value_type::second, &SampleKeys::add_bucket);
}

void SampleKeys::add_queue(const std::string& prefix, std::size_t port, std::size_t index) {
  const auto now = [=](S s) -> const Reading::Queue& { return s.to->ports[port].queues[index]; };
  using Totals = NicQueue::Totals;
  for (const auto& [name, total] : {std::pair{"packets", &Totals::frames},
                                    {"dropped", &Totals::dropped},
                                    {"interrupts", &Totals::interrupts}}) {
    add(prefix + name, [=, count = total](S s) {
      const auto& before = s.from->ports[port].queues;
      return now(s).totals.*count - (index < before.size() ? before[index].totals.*count : 0);
    });
  }
  add(prefix + "backlog", [=](S s) { return std::int64_t{now(s).backlog}; });
  add(prefix + "qdisc_backlog", [=](S s) { return std::int64_t{now(s).qdisc}; });
  add(prefix + "cpu", [=](S s) { return std::int64_t{now(s).cpu}; });
  add(prefix + "rx_usecs", [=](S s) { return to_us(now(s).moderation.usecs); });
  add(prefix + "rx_frames", [=](S s) { return std::int64_t{now(s).moderation.frames}; });
}

void SampleKeys::add_cores(const Config& config) {
  for (int id = 0; id < config.host.cpu.cores; ++id) {
    const std::string prefix = "cpus." + std::to_string(id) + '.';
    add(prefix + "backlog", [id](S s) { return std::int64_t{s.to->cores[id].backlog}; });
    add(prefix + "runnable", [id](S s) { return std::int64_t{s.to->cores[id].runnable}; });
    add(prefix + "clock_ghz", [id](S s) { return s.to->cores[id].clock.hz / 1e9; });
  }
}

void SampleKeys::add_threads(const Config& config) {
  for (std::size_t i = 0; const AppConfig& app : config.host.apps) {
    for (const std::size_t end = i + app.cpus.size(); i < end; ++i) {
      const std::string prefix = "sockets." + std::to_string(i) + '.';
      add(prefix + "app", [name = app.name](S) { return name; });
      add(prefix + "backlog", [i](S s) { return std::int64_t{s.to->threads[i].backlog}; });
      add(prefix + "cpu", [i](S s) { return std::int64_t{s.to->threads[i].cpu}; });
      add(prefix + "cpu_pct",
          [i](S s) { return 100 * s.share(s.to->threads[i].time - s.from->threads[i].time); });
    }
  }
}

void SampleKeys::add_bucket(const std::string& prefix, std::size_t port, std::size_t index) {
  add(prefix + "queue", [=](S s) { return std::int64_t{s.to->ports[port].rss_table[index]}; });
  add(prefix + "packets", [=](S s) {
    const auto& before = s.from->ports[port].buckets;
    return s.to->ports[port].buckets[index + 1] -
           (index + 1 < before.size() ? before[index + 1] : 0);
  });
}

std::size_t Sampler::add_reader() {
  world_.ledger.keep_recent();
  readers_.push_back({std::make_shared<const Reading>(world_.read())});
  return readers_.size() - 1;
}

Sample Sampler::take(std::size_t reader) {
  Reader& own = readers_[reader];
  const auto now = std::make_shared<const Reading>(world_.read());
  if (!keys_ || !keys_->suit(*now)) keys_ = std::make_shared<const SampleKeys>(world_.config, *now);

  auto data = std::make_shared<SampleData>(SampleData{{.span = now->at - own.since->at,
                                                       .usage = now->usage.since(own.since->usage),
                                                       .streams = world_.ledger.take_recent()},
                                                      keys_,
                                                      std::exchange(own.since, now),
                                                      now});
  for (std::size_t i = 0; i < kCounters; ++i) {
    data->counters[i] = now->counters[i] - data->from->counters[i];
  }
  const auto set_growth = [](Tally& tally) {
    const auto [offered, delivered, dropped] = tally.whole = tally.measured;
    const auto piled_up =
        static_cast<double>(std::max<std::int64_t>(offered - delivered - dropped, 0));
    tally.growth_pct = offered > 0 ? 100 * piled_up / static_cast<double>(offered) : 0;
  };
  for (std::size_t i = 0; Tally& tally : data->streams) {
    for (Reader& other : readers_) {
      if (&other == &own) continue;
      other.streams.resize(data->streams.size());
      other.streams[i].merge(tally);
    }
    if (!own.streams.empty()) tally.merge(own.streams[i]);
    tally.measured.offered = now->streams[i].offered - data->from->streams[i].offered;
    tally.in_flight = now->streams[i++].in_flight;
    set_growth(tally);
    data->total.merge(tally);
  }
  set_growth(data->total);
  own.streams.clear();
  return Sample(std::move(data));
}

bool Sample::has(std::string_view key) const { return data_->keys->by_name.contains(key); }

Value Sample::at(std::string_view key) const {
  const auto& known = data_->keys->by_name;
  const auto found = known.find(key);
  if (found == known.end()) throw std::out_of_range("no figure is called " + std::string(key));
  return (*found->second)(*data_);
}

double Sample::number(std::string_view key) const { return number_of(at(key)); }

Result Sample::figures() const {
  Result result;
  for (const auto& [name, read] : data_->keys->all) result.figures.push_back({name, read(*data_)});
  return result;
}

void Series::add(const Sample& sample) {
  const SampleData& data = *sample.data_;
  const double unknown = std::numeric_limits<double>::quiet_NaN();
  ++rows_;
  for (Column& column : columns_) column.values.push_back(unknown);
  for (std::size_t i = 0; i < data.keys->before_buckets; ++i) {
    const auto& [name, read] = data.keys->all[i];
    const Value value = read(data);
    if (std::holds_alternative<std::string>(value)) continue;
    const auto [known, is_new] = index_.try_emplace(name, columns_.size());
    if (is_new) columns_.push_back({name, std::vector(rows_, unknown)});
    columns_[known->second].values.back() = number_of(value);
  }
}

}  // namespace nicsim
