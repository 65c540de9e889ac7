#include "simulation.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include <chrono>

#include "arrays.hpp"
#include "nicsim/scenario.hpp"
#include "nicsim/simulation.hpp"
#include "policies.hpp"

namespace nicsim::python {
namespace {

using namespace nb::literals;

/// From (write, start_ps, end_ps, max_events, on_cut). The tuple must outlive the run.
TraceOptions to_trace(const nb::tuple& fields) {
  const nb::handle write = fields[0];
  const nb::handle on_cut = fields[4];
  TraceOptions trace{.max_events = nb::cast<std::int64_t>(fields[3])};
  if (!fields[1].is_none()) trace.start = Time{Duration{nb::cast<std::int64_t>(fields[1])}};
  if (!fields[2].is_none()) trace.end = Time{Duration{nb::cast<std::int64_t>(fields[2])}};
  trace.write = [write](std::string_view text) {
    const nb::gil_scoped_acquire gil;
    write(nb::bytes(text.data(), text.size()));
  };
  trace.on_cut = [on_cut](Time time) {
    const nb::gil_scoped_acquire gil;
    on_cut(to_us(time - Time{}));
  };
  return trace;
}

/// Lets other threads, signals and a progress bar have their turn during a run. One that calls
/// Python for each packet keeps the GIL otherwise, since it would wait for it each time.
class Turns {
 public:
  Turns(bool keep_gil, nb::handle progress) : keep_gil_(keep_gil), progress_(progress) {}

  void offer(double done) {
    if (Clock::now() < due_) return;
    if (keep_gil_) {
      const nb::gil_scoped_release for_other_threads;
    }
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (!progress_.is_none()) progress_(done);
    due_ = Clock::now() + kPeriod;
  }

  void during(const auto& work) const {
    try {
      std::optional<nb::gil_scoped_release> released;
      if (!keep_gil_) released.emplace();
      work();
    } catch (const Interruption& interruption) {
      std::rethrow_exception(interruption.error);
    }
  }

 private:
  using Clock = std::chrono::steady_clock;
  /// Taking the GIL back can wait for another thread's turn to end, so it is done sparingly.
  static constexpr auto kPeriod = std::chrono::milliseconds(50);

  bool keep_gil_;
  nb::handle progress_;
  Clock::time_point due_ = Clock::now() + kPeriod;
};

nb::dict from_result(const Result& result) {
  nb::dict figures;
  for (const auto& [key, value] : result.figures) figures[from_text(key)] = from_value(value);
  return figures;
}

nb::tuple run_scenario(const Scenario& scenario, bool plain, const nb::object& progress,
                       bool keep_gil, const std::optional<nb::tuple>& trace, bool keep_records,
                       std::optional<std::int64_t> every_ps, int jobs) {
  Turns turns(keep_gil, progress);
  Records records;
  Series series(Duration{every_ps.value_or(0)});
  const RunOptions options{.mode = plain ? Mode::plain : Mode::fast,
                           .progress = [&](double done) { turns.offer(done); },
                           .trace = trace ? to_trace(*trace) : TraceOptions{},
                           .records = keep_records ? &records : nullptr,
                           .series = every_ps ? &series : nullptr,
                           .jobs = jobs};
  Result result;
  turns.during([&] { result = run(scenario, options); });
  if (!progress.is_none()) progress(1.0);
  return nb::make_tuple(from_result(result),
                        keep_records ? from_records(std::move(records)) : nb::dict(),
                        from_series(series));
}

std::int64_t ps_of(Time time) { return time.time_since_epoch().count(); }

void advance_to(Simulation& self, std::int64_t ps, bool keep_gil) {
  Turns turns(keep_gil, nb::handle(Py_None));
  turns.during([&] { self.advance_to(Time{Duration{ps}}, [&] { turns.offer(0); }); });
}

}  // namespace

Settings to_settings(const nb::dict& settings, const std::string& source) {
  Settings converted;
  for (const auto [key, value] : settings) {
    if (!nb::isinstance<nb::str>(key)) throw InputError(source + ": a key must be text");
    const std::string name = to_text(key);
    converted.emplace_back(name, to_value(value, source + ": " + name));
  }
  return converted;
}

void bind_simulation(nb::module_& module) {
  module.def("run", run_scenario, "scenario"_a, "plain"_a, "progress"_a.none(), "keep_gil"_a,
             "trace"_a.none(), "keep_records"_a, "every_ps"_a.none(), "jobs"_a);
  nb::class_<Sample>(module, "Sample", nb::is_final())
      .def("get",
           [](const Sample& self, std::string_view key) {
             return self.has(key) ? from_value(self.at(key)) : nb::borrow(Py_Ellipsis);
           })
      .def("figures", [](const Sample& self) { return from_result(self.figures()); });
  nb::class_<Simulation>(module, "Simulation", nb::is_final())
      .def(nb::init<const Scenario&>())
      .def("now_ps", [](const Simulation& self) { return ps_of(self.now()); })
      .def("end_ps", [](const Simulation& self) { return ps_of(self.end()); })
      .def("advance_to", advance_to)
      .def("sample", &Simulation::sample)
      .def("set", [](Simulation& self,
                     const nb::dict& settings) { self.set(to_settings(settings, "set")); })
      .def("result", [](const Simulation& self) { return from_result(self.result()); });
}

}  // namespace nicsim::python
