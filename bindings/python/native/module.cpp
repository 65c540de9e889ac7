// nicsim._core. It deals in plain tuples and dicts; the Python package gives them names.
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include <cstring>
#include <exception>

#include "arrays.hpp"
#include "config/config.hpp"
#include "config/frames.hpp"
#include "convert.hpp"
#include "curve.hpp"
#include "nicsim/bundle.hpp"
#include "nicsim/scenario.hpp"
#include "policies.hpp"
#include "run/slow_things.hpp"
#include "simulation.hpp"
#include "text.hpp"

namespace nicsim::python {
namespace {

using namespace nb::literals;

void bind_input_error(nb::module_& module) {
  const nb::object type = nb::steal(PyErr_NewExceptionWithDoc(
      "nicsim.InputError", "Input that the user can correct.", PyExc_ValueError, nullptr));
  module.attr("InputError") = type;
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* python_type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const InputError& error) {
          // A message must be printable, even if it quotes a file name that is not UTF-8.
          const auto size = static_cast<Py_ssize_t>(std::strlen(error.what()));
          const nb::object text = nb::steal(PyUnicode_DecodeUTF8(error.what(), size, "replace"));
          const nb::object raised = nb::handle(static_cast<PyObject*>(python_type))(text);
          if (const nb::object cause = python_cause(error)) raised.attr("__cause__") = cause;
          PyErr_SetObject(static_cast<PyObject*>(python_type), raised.ptr());
        }
      },
      type.inc_ref().ptr());
}

void bind_making(nb::class_<Scenario>& type) {
  type.def_static("load",
                  [](const nb::str& path_or_name, const nb::str& profile) {
                    return Scenario::load(to_text(path_or_name), to_text(profile));
                  })
      .def_static("parse",
                  [](const nb::str& text, const nb::str& source, const nb::str& directory) {
                    return Scenario::parse(to_text(text), to_text(source), to_text(directory));
                  })
      .def_static(
          "restore",
          [](nb::handle snapshot) { return Scenario::restore(to_value(snapshot, "pickle")); })
      .def("with_table",
           [](const Scenario& self, const nb::str& table, const nb::str& name) {
             return self.with_table(to_text(table), to_text(name));
           })
      .def("with_extensions_of", &Scenario::with_extensions_of)
      .def("snapshot", [](const Scenario& self) { return from_value(self.snapshot()); })
      .def(
          "with_value",
          [](const Scenario& self, const nb::str& key, nb::handle value, const nb::str& source) {
            const std::string name = to_text(key);
            const std::string from = to_text(source);
            return self.with(name, to_value(value, from + ": " + name), from);
          },
          "key"_a, "value"_a.none(), "source"_a)
      .def("with_profile", [](const Scenario& self,
                              const nb::str& name) { return self.with_profile(to_text(name)); })
      .def(
          "with_profile_value",
          [](const Scenario& self, const nb::str& key, nb::handle value) {
            const std::string name = to_text(key);
            return self.with_profile_value(name, to_value(value, name));
          },
          "key"_a, "value"_a.none());
}

nb::tuple from_quantity(const Quantity& quantity) {
  const nb::list terms = list_of(quantity.terms, [](const Quantity::Term& term) {
    return nb::make_tuple(term.cycles, term.seconds, term.weight);
  });
  return nb::make_tuple(from_text(quantity.kind), quantity.number, terms, quantity.range);
}

nb::tuple from_setting(const Setting& setting) {
  return nb::make_tuple(from_text(setting.key), from_value(setting.value),
                        from_text(setting.origin), from_text(setting.note));
}

nb::tuple from_parameter(const Parameter& p) {
  return nb::make_tuple(from_text(p.key), from_text(p.kind), from_text(p.unit),
                        from_text(p.allowed), from_text(p.default_value), from_text(p.help),
                        from_text(p.in_linux), list_of(p.choices, from_text));
}

nb::tuple from_profile_file(const ProfileFile& file) {
  return nb::make_tuple(from_text(file.name), from_text(file.text));
}

nb::dict frame_overheads(const Scenario& scenario) {
  nb::dict streams;
  for (const TrafficConfig& traffic : scenario.config().traffic) {
    streams[from_text(traffic.name)] = kFcs + (traffic.tcp ? kTcpHeaders : kUdpHeaders);
  }
  return streams;
}

nb::dict settings_of(const Scenario& scenario) {
  nb::dict settings;
  for (const auto& [key, value] : scenario.settings()) settings[from_text(key)] = from_text(value);
  return settings;
}

nb::list event_keys(const Scenario& scenario) {
  nb::list keys;
  for (const Event& event : scenario.events()) {
    for (const auto& [key, value] : event.set) keys.append(from_text(key));
  }
  return keys;
}

nb::dict sweep_of(const Scenario& scenario) {
  nb::dict axes;
  for (const auto& [key, values] : scenario.sweep())
    axes[from_text(key)] = list_of(values, from_value);
  return axes;
}

nb::dict fit_of(const Scenario& scenario) {
  nb::dict entries;
  for (const auto& [key, options] : scenario.fit()) {
    nb::dict table;
    for (const auto& [name, value] : options) table[from_text(name)] = from_value(value);
    entries[from_text(key)] = table;
  }
  return entries;
}

void bind_reading(nb::class_<Scenario>& type) {
  type.def("check", [](const Scenario& self) { return list_of(self.check(), from_text); })
      .def("canonical_key",
           [](const Scenario& self, const nb::str& key) {
             return from_text(self.canonical_key(to_text(key)));
           })
      .def("value", [](const Scenario& self,
                       const nb::str& key) { return from_value(self.value(to_text(key))); })
      .def("quantity",
           [](const Scenario& self, const nb::str& key) {
             return from_quantity(self.quantity(to_text(key)));
           })
      .def("source", [](const Scenario& self) { return from_text(self.source()); })
      .def("profile_name", [](const Scenario& self) { return from_text(self.profile_name()); })
      .def("profile_settings",
           [](const Scenario& self) { return list_of(self.profile_settings(), from_setting); })
      .def("driver_facts",
           [](const Scenario& self, const nb::str& key) {
             return list_of(self.driver_facts(to_text(key)), from_setting);
           })
      .def("profile_chain",
           [](const Scenario& self) { return list_of(self.profile_chain(), from_profile_file); })
      .def("frame_overheads", frame_overheads)
      .def("settings", settings_of)
      .def("event_keys", event_keys)
      .def("planned_s", planned_seconds)
      .def("sweep", sweep_of)
      .def("fit", fit_of);
}

void bind(nb::module_& module) {
  module.attr("__version__") = NICSIM_VERSION;
  bind_input_error(module);
  nb::class_<Scenario> scenario(module, "Scenario", nb::is_final());
  bind_making(scenario);
  bind_reading(scenario);
  bind_curve(module);
  bind_text(module);
  bind_policies(scenario);
  bind_arrivals(scenario);
  bind_simulation(module);
  module.def("parameters", [] { return list_of(parameters(), from_parameter); });
  module.def(
      "bundled_files",
      [] {
        return list_of(bundled_files(), [](const BundledFile& f) { return from_text(f.path); });
      },
      "The bundled scenarios, profiles and measurements, by their paths in the repository.");
  module.def(
      "bundled_text", [](const nb::str& path) { return from_text(bundled_text(to_text(path))); },
      "path"_a, "The text of one of bundled_files().");
}

}  // namespace
}  // namespace nicsim::python

NB_MODULE(_core, module) { nicsim::python::bind(module); }
