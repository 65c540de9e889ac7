// Runs, whole or in steps.
#pragma once

#include "convert.hpp"

namespace nicsim::python {

void bind_simulation(nb::module_& module);
/// From a dict. `source` opens any message.
Settings to_settings(const nb::dict& settings, const std::string& source);

}  // namespace nicsim::python
