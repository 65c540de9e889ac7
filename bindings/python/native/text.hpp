#pragma once

#include <nanobind/nanobind.h>

namespace nicsim::python {

/// The core's reading of text and of units, so that Python needs none of its own.
void bind_text(nanobind::module_& module);

}  // namespace nicsim::python
