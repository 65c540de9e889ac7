#include "curve.hpp"

#include "convert.hpp"
#include "nicsim/message_curve.hpp"

namespace nicsim::python {
namespace {

nb::tuple message_curve(const Scenario& scenario, int envelope_bytes, const nb::object& progress) {
  const auto report = [&](double done) {
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (!progress.is_none()) progress(done);
  };
  MessageCurve curve;
  {
    const nb::gil_scoped_release released;
    curve = measure_curve(scenario, {envelope_bytes, report});
  }
  const nb::list pieces = list_of(curve.pieces, [](const MessageCurve::Piece& piece) {
    return nb::make_tuple(piece.above, piece.latency_s, piece.bytes_per_s);
  });
  return nb::make_tuple(pieces, curve.link_bytes_per_s, curve.clock_hz, curve.cores,
                        list_of(curve.warnings, from_text));
}

}  // namespace

void bind_curve(nb::module_& module) {
  using namespace nb::literals;
  module.def("message_curve", message_curve, "scenario"_a, "envelope_bytes"_a, "progress"_a.none());
}

}  // namespace nicsim::python
