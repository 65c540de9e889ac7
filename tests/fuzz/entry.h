// The one function of a fuzzer, under libFuzzer's name. It aborts on a finding.
#pragma once

#include <stddef.h>  // NOLINT(modernize-deprecated-headers): C reads this too.
#include <stdint.h>  // NOLINT(modernize-deprecated-headers)

#ifdef __cplusplus
extern "C" {
#endif

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);  // NOLINT(*-identifier-naming)

#ifdef __cplusplus
}
#endif
