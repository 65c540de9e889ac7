// A user's policy as a NIC or a qdisc has chosen it, and how its faults are reported.
#pragma once

#include <exception>
#include <string>

#include "nicsim/error.hpp"
#include "nicsim/policy.hpp"

namespace nicsim {

inline constexpr std::string_view kNoPolicy = "none";

template <class Policy>
struct PolicyChoice {
  std::string name;
  // Filled in from the scenario's policies.
  std::string label;  ///< For messages: "qdisc.policy red".
  std::function<std::unique_ptr<Policy>(const PolicySetup&)> make;
  PolicyParameters parameters;

  [[nodiscard]] bool chosen() const { return !name.empty() && name != kNoPolicy; }

  [[nodiscard]] std::unique_ptr<Policy> instance(std::uint64_t seed, int queue) const {
    auto policy = guarded(Time{}, [&] { return make({parameters, seed, queue}); });
    if (!policy) refuse(Time{}, "its factory returned null");
    return policy;
  }

  /// Calls the user's code. What that throws is nested in the InputError.
  template <class Call>
  auto guarded(Time now, Call call) const {  // NOLINT(*-use-nodiscard)
    try {
      return call();
    } catch (const std::exception& error) {
      std::throw_with_nested(fault(now, error.what()));
    }
  }

  [[noreturn]] void refuse(Time now, const std::string& why) const { throw fault(now, why); }

 private:
  [[nodiscard]] InputError fault(Time now, const std::string& why) const {
    return InputError(label + ", at " + std::to_string(to_us(now - Time{})) + " us: " + why);
  }
};

}  // namespace nicsim
