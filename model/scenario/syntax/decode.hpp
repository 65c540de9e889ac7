// The one place where bytes become text, for scenarios here and for every other file in Python.
#pragma once

#include <string>
#include <string_view>

namespace nicsim::scenario {

/// UTF-8, UTF-16, UTF-32 or Windows-1252, as UTF-8 with no byte order mark and with lines that end
/// in LF. Throws InputError, naming `source`, if the bytes are not text. At most 1 GiB of them.
std::string decoded(std::string_view bytes, std::string_view source);

}  // namespace nicsim::scenario
