// Matching what users write, and wording the messages about it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "nicsim/value.hpp"

namespace nicsim::scenario {

std::string_view trimmed(std::string_view text);
std::string lowered(std::string_view text);
/// The form in which names are compared: `RX-Usecs` and `rx_usecs` fold alike.
std::string folded(std::string_view name);
bool same_name(std::string_view a, std::string_view b);

/// "a.b", or whichever part is not empty.
std::string dotted(std::string_view a, std::string_view b);
/// "a, b or c", cut short if there are very many.
std::string listed(std::span<const std::string> words, std::string_view last = "or");
/// User text cut to a length that suits a message, without control characters.
std::string excerpt(std::string_view text);
/// A value as TOML would spell it, cut likewise.
std::string shown(const Value& value);
std::string shown_number(long double number);

/// The candidate that `word` is most likely a slip for, if any is close.
std::optional<std::string> nearest(std::string_view word, std::span<const std::string> candidates);
/// " Did you mean X?", or nothing.
std::string did_you_mean(const std::optional<std::string>& name);

/// Throws an InputError in the one form that they all have.
[[noreturn]] void refuse(std::string_view source, std::string_view key, const std::string& why);

}  // namespace nicsim::scenario
