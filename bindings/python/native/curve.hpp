#pragma once

#include <nanobind/nanobind.h>

namespace nicsim::python {

/// Adds `message_curve`, from which the export to SimGrid is written.
void bind_curve(nanobind::module_& module);

}  // namespace nicsim::python
