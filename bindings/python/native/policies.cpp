// A run with such policies keeps the GIL throughout.
#include "policies.hpp"

#include <algorithm>
#include <cmath>

#include "simulation.hpp"

namespace nicsim::python {
namespace {

struct Raised : std::runtime_error {
  Raised(const std::string& what, nb::handle exception)
      : std::runtime_error(what), exception(nb::borrow(exception)) {}

  nb::object exception;
};

template <class... Arguments>
nb::object call(nb::handle function, Arguments... arguments) {
  try {
    return function(arguments...);
  } catch (const nb::python_error& error) {
    const nb::object describe = nb::module_::import_("nicsim.core.policy_adapter").attr("describe");
    const nb::object fault = describe(error.value());
    if (fault.is_none()) {
      throw Interruption{std::current_exception()};  // NOLINT(*-exception-baseclass)
    }
    throw Raised(to_text(fault), error.value());
  }
}

double us_of(Time time) { return to_us(time - Time{}); }

/// Far beyond any run, and far from overflow.
constexpr double kEndOfTimeUs = 4e12;
double ps_of(nb::handle us) {
  return std::clamp(nb::cast<double>(us), -kEndOfTimeUs, kEndOfTimeUs) * 1e6;
}

nb::object instance_for(nb::handle adapter, const PolicySetup& setup) {
  nb::dict parameters;
  for (const auto& [name, value] : setup.parameters)
    parameters[from_text(name)] = from_value(value);
  return call(adapter, parameters, setup.seed, setup.queue);
}

class PythonModeration final : public ModerationPolicy {
 public:
  explicit PythonModeration(const nb::object& instance)
      : start_(instance.attr("start")), update_(instance.attr("update")) {}

  Coalescing start(const Coalescing& configured) override {
    return to_setting(call(start_, to_us(configured.usecs), configured.frames));
  }

  Coalescing update(const QueueActivity& seen) override {
    return to_setting(call(update_, us_of(seen.now), to_us(seen.elapsed), seen.packets, seen.bytes,
                           seen.tx_packets, seen.tx_bytes));
  }

 private:
  static Coalescing to_setting(const nb::object& pair) {
    return {Duration{std::llround(ps_of(pair[0]))}, nb::cast<int>(pair[1])};
  }

  nb::object start_;
  nb::object update_;
};

class PythonQdisc final : public QdiscPolicy {
 public:
  explicit PythonQdisc(const nb::object& instance)
      : enqueue_(instance.attr("enqueue")),
        dequeue_(instance.attr("dequeue")),
        can_bypass_(nb::cast<bool>(instance.attr("can_bypass"))) {}

  void enqueue(const QueuedPacket& p, Time now) override {
    apply(call(enqueue_, p.id, p.bytes, p.stream, p.flow, p.priority, p.hash, us_of(now)));
  }
  std::optional<QueuedPacket> dequeue(Time now) override {
    return apply(call(dequeue_, us_of(now)));
  }
  [[nodiscard]] std::size_t size() const override { return size_; }
  [[nodiscard]] bool can_bypass() const override { return can_bypass_; }

 private:
  /// Takes (the id sent, the ids dropped, when to wake, the size).
  std::optional<QueuedPacket> apply(const nb::object& answer) {
    const nb::object dropped = answer[1];
    for (const nb::handle id : dropped) drop({.id = nb::cast<std::uint64_t>(id)});
    if (const nb::object wake = answer[2]; !wake.is_none()) {
      const bool never = nb::cast<double>(wake) >= kEndOfTimeUs;
      wake_at(never ? kNever : Time{Duration{std::llround(std::ceil(ps_of(wake)))}});
    }
    size_ = nb::cast<std::size_t>(answer[3]);
    if (answer[0].is_none()) return std::nullopt;
    return QueuedPacket{.id = nb::cast<std::uint64_t>(answer[0])};
  }

  nb::object enqueue_;
  nb::object dequeue_;
  bool can_bypass_;
  std::size_t size_ = 0;
};

class PythonCongestion final : public CongestionPolicy {
 public:
  explicit PythonCongestion(const nb::object& instance)
      : cong_avoid_(instance.attr("cong_avoid")),
        ssthresh_(instance.attr("ssthresh")),
        pacing_rate_(instance.attr("pacing_rate")) {}

  double cong_avoid(const TcpFlow& flow) override { return ask(cong_avoid_, flow); }
  double ssthresh(const TcpFlow& flow) override { return ask(ssthresh_, flow); }
  BitRate pacing_rate(const TcpFlow& flow) override {
    return {pacing_rate_.is_none() ? 0 : ask(pacing_rate_, flow)};
  }

 private:
  static double ask(nb::handle hook, const TcpFlow& f) {
    return nb::cast<double>(call(hook, us_of(f.now), f.mss, f.cwnd, f.ssthresh, f.in_flight,
                                 f.cwnd_limited, f.acked, f.marked, to_us(f.rtt), to_us(f.min_rtt),
                                 f.delivery_rate.bits_per_s));
  }

  nb::object cong_avoid_;
  nb::object ssthresh_;
  nb::object pacing_rate_;
};

class PythonController final : public Controller {
 public:
  explicit PythonController(const nb::object& instance) : update_(instance.attr("update")) {}

  Settings update(const Sample& sample) override {
    const nb::object settings = call(update_, sample);
    return settings.is_none() ? Settings{} : to_settings(nb::cast<nb::dict>(settings), "update");
  }

 private:
  nb::object update_;
};

// The adapter is borrowed from the Python Scenario. Owning it here would hide a cycle, through the
// globals of the policy's module, from the garbage collector.
Scenario with_policy(const Scenario& self, const nb::str& name, const nb::str& kind,
                     nb::handle adapter, const nb::dict& defaults) {
  const std::string text = to_text(name);
  PolicyParameters declared;
  for (const auto [key, value] : defaults) {
    declared[to_text(key)] = to_value(value, "with_policy: policy." + text + '.' + to_text(key));
  }
  const auto with = [&]<class Policy>(std::type_identity<Policy> /*unused*/) {
    const auto make = [adapter](const PolicySetup& setup) {
      return std::make_unique<Policy>(instance_for(adapter, setup));
    };
    return self.with_policy(text, make, declared);
  };
  if (to_text(kind) == "Controller") return with(std::type_identity<PythonController>{});
  if (to_text(kind) == "QdiscPolicy") return with(std::type_identity<PythonQdisc>{});
  if (to_text(kind) == "CongestionPolicy") return with(std::type_identity<PythonCongestion>{});
  return with(std::type_identity<PythonModeration>{});
}

}  // namespace

void bind_policies(nb::class_<Scenario>& type) { type.def("with_policy", with_policy); }

nb::object python_cause(const InputError& error) {
  try {
    std::rethrow_if_nested(error);
  } catch (const Raised& raised) {
    return raised.exception;
  } catch (const std::exception&) {
    return {};
  }
  return {};
}

}  // namespace nicsim::python
