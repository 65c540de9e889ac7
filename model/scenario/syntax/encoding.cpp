#include "scenario/syntax/encoding.hpp"

#include <iconv.h>

#include <cstdint>
#include <optional>

#include "base/text.hpp"

namespace nicsim::scenario {
namespace {

std::optional<std::string> to_utf8(std::string input, const char* encoding) {
  // No byte of these encodings takes more than three in UTF-8.
  std::string output(3 * input.size(), '\0');
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return std::nullopt;
  char* from = input.data();
  char* to = output.data();
  std::size_t unread = input.size();
  std::size_t room = output.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  if (unread != 0) return std::nullopt;
  output.resize(output.size() - room);
  return output;
}

/// TOML starts with an ASCII character, so a zero byte gives UTF-16 away even without a mark.
const char* utf16_kind(std::string_view bytes) {
  if (bytes.size() < 2) return nullptr;
  if (bytes.starts_with("\xFF\xFE") || bytes[1] == '\0') return "UTF-16LE";
  if (bytes.starts_with("\xFE\xFF") || bytes[0] == '\0') return "UTF-16BE";
  return nullptr;
}

}  // namespace

std::string decoded(std::string_view bytes, std::string_view source) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  std::optional<std::string> text;
  if (const char* utf16 = utf16_kind(bytes)) {
    text = to_utf8(std::string(bytes), utf16);
  } else {
    text = to_utf8(std::string(bytes), "UTF-8");
    if (!text) text = to_utf8(std::string(bytes), "WINDOWS-1252");
  }
  if (!text || text->find('\0') != std::string::npos) {
    refuse(source, "", "not text in UTF-8, UTF-16 or Windows-1252.");
  }
  // A CR alone ends a line too, though TOML does not take it.
  for (std::size_t at = 0; (at = text->find('\r', at)) != std::string::npos; ++at) {
    if ((*text)[at + 1] != '\n') (*text)[at] = '\n';
  }
  return text->starts_with(kMark) ? text->substr(kMark.size()) : *text;
}

}  // namespace nicsim::scenario
