#include "scenario/syntax/decode.hpp"

#include <unicode/ucsdet.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <cstdint>
#include <span>

#include "base/text.hpp"

namespace nicsim::scenario {
namespace {

/// ICU's detector is slow, and learns nothing from plain ASCII.
std::string_view sample_of(std::string_view bytes) {
  const auto telling = [](unsigned char byte) { return byte == 0 || byte > 127; };
  const auto first = static_cast<std::size_t>(std::ranges::find_if(bytes, telling) - bytes.begin());
  return bytes.substr(first - first % sizeof(char32_t), std::size_t{1} << 16U);
}

/// ICU ranks legacy encodings by the letters of prose, and may put one above valid UTF-8 in a file
/// of keys and numbers. So only its findings about Unicode count.
const char* encoding_of(std::string_view bytes) {
  // Of 100. Any bytes score 10 as UTF-16, and a stray zero among them makes it 20.
  constexpr int kNoEvidence = 20;
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUCharsetDetectorPointer detector(ucsdet_open(&status));
  ucsdet_setText(detector.getAlias(), bytes.data(), static_cast<int>(bytes.size()), &status);
  std::int32_t count = 0;
  const UCharsetMatch** matches = ucsdet_detectAll(detector.getAlias(), &count, &status);
  for (const UCharsetMatch* match : std::span(matches, count)) {
    const char* name = ucsdet_getName(match, &status);
    const bool unicode = std::string_view(name).starts_with("UTF");
    if (unicode && ucsdet_getConfidence(match, &status) > kNoEvidence) return name;
  }
  return "windows-1252";
}

}  // namespace

std::string decoded(std::string_view bytes, std::string_view source) {
  std::string raw;
  icu::UnicodeString(bytes.data(), static_cast<int>(bytes.size()), encoding_of(sample_of(bytes)))
      .toUTF8String(raw);
  if (raw.find('\0') != std::string::npos) {
    refuse(source, "", "is not text in UTF-8, UTF-16 or Windows-1252.");
  }
  std::string text;
  text.reserve(raw.size());
  for (std::string_view rest = std::string_view(raw).substr(raw.starts_with("\uFEFF") ? 3 : 0);;) {
    const std::size_t end = rest.find('\r');
    text += rest.substr(0, end);
    if (end == std::string_view::npos) return text;
    rest.remove_prefix(end + 1);
    // A CR alone ends a line too, and a terminal's log of CRLF output has it twice.
    if (!rest.starts_with('\n') && !rest.starts_with("\r\n")) text += '\n';
  }
}

}  // namespace nicsim::scenario
