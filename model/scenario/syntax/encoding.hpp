#pragma once

#include <string>
#include <string_view>

namespace nicsim::scenario {

/// Text as editors save it (UTF-8, UTF-16 or Windows-1252), in UTF-8 without a byte order mark.
/// Throws InputError, naming `source`, if the bytes are not text.
std::string decoded(std::string_view bytes, std::string_view source);

}  // namespace nicsim::scenario
