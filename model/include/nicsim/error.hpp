#pragma once

#include <stdexcept>

namespace nicsim {

/// Input that the user can correct. The message names the file, the key and what is allowed.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace nicsim
