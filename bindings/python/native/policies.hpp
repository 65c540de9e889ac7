// Policies written in Python, behind the library's interfaces. nicsim/policy_adapter.py is the
// other half, and checks what they return.
#pragma once

#include <exception>

#include "convert.hpp"
#include "nicsim/scenario.hpp"

namespace nicsim::python {

/// KeyboardInterrupt and its like, on their way out of a policy. It is no std::exception, so that
/// the library does not take it for the policy's fault.
struct Interruption {
  std::exception_ptr error;
};

void bind_policies(nb::class_<Scenario>& type);
/// The Python exception that led to this error, or a null object.
nb::object python_cause(const InputError& error);

}  // namespace nicsim::python
