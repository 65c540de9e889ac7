// Finds where a member lies in one of the running kernel's structures (Documentation/bpf/btf.rst).
#pragma once

#include <linux/btf.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct btf {
  char* data;
  const char* strings;
  uint32_t strings_size;
  const struct btf_type** types;  ///< By id. Id 0 is void.
  uint32_t count;
};

/// Call btf_free() even if this fails.
bool btf_load(struct btf* btf, struct error* error);
/// The same for `size` bytes from malloc(), which it takes over.
bool btf_parse(struct btf* btf, char* data, size_t size, struct error* error);
void btf_free(struct btf* btf);

/// In bytes, or -1 if there is no such member.
int btf_offset(const struct btf* btf, const char* structure, const char* member);
