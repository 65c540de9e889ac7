#include "host/btf.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char kPath[] = "/sys/kernel/btf/vmlinux";

/// The 32-bit words that follow a type's header, or -1 for a kind that is newer than this code.
static int trailing_words(const struct btf_type* type) {
  // By kind, from INT (1) to ENUM64 (19): words for the type itself, and for each of its members.
  static const int kOwn[] = {0, 1, 0, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 1, 0, 0};
  static const int kEach[] = {0, 0, 0, 0, 3, 3, 2, 0, 0, 0, 0, 0, 0, 2, 0, 3, 0, 0, 0, 3};
  const uint32_t kind = BTF_INFO_KIND(type->info);
  if (kind >= sizeof kOwn / sizeof kOwn[0]) return -1;
  return kOwn[kind] + (kEach[kind] * (int)BTF_INFO_VLEN(type->info));
}

static bool read_file(struct btf* btf, struct error* error) {
  FILE* file = fopen(kPath, "re");
  if (!file) return fail_errno(error, "cannot read %s", kPath);
  struct stat status;
  const bool ok = fstat(fileno(file), &status) == 0 &&
                  (btf->data = malloc((size_t)status.st_size)) != NULL &&
                  fread(btf->data, (size_t)status.st_size, 1, file) == 1;
  fclose(file);
  return ok || fail(error, "cannot read %s", kPath);
}

bool btf_load(struct btf* btf, struct error* error) {
  *btf = (struct btf){.count = 1};
  if (!read_file(btf, error)) return false;
  const struct btf_header* header = (const struct btf_header*)btf->data;
  if (header->magic != BTF_MAGIC) return fail(error, "%s is not BTF", kPath);
  btf->strings = btf->data + header->hdr_len + header->str_off;
  const size_t most = (header->type_len / sizeof(struct btf_type)) + 1;
  btf->types = (const struct btf_type**)calloc(most, sizeof(struct btf_type*));
  if (!btf->types) return fail(error, "out of memory");

  const char* next = btf->data + header->hdr_len + header->type_off;
  for (const char* end = next + header->type_len; next < end;) {
    const struct btf_type* type = (const struct btf_type*)next;
    const int words = trailing_words(type);
    if (words < 0) return fail(error, "%s has an unknown kind of type", kPath);
    btf->types[btf->count++] = type;
    next += sizeof *type + ((size_t)words * sizeof(uint32_t));
  }
  return true;
}

void btf_free(struct btf* btf) {
  free(btf->data);
  free((void*)btf->types);
  *btf = (struct btf){0};
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the kernel nests its anonymous members.
static int find_member(const struct btf* btf, const struct btf_type* type, const char* name) {
  const uint32_t kind = BTF_INFO_KIND(type->info);
  if (kind != BTF_KIND_STRUCT && kind != BTF_KIND_UNION) return -1;
  const struct btf_member* members = (const struct btf_member*)(type + 1);
  for (uint32_t i = 0; i < BTF_INFO_VLEN(type->info); i++) {
    const int offset = (int)(BTF_MEMBER_BIT_OFFSET(members[i].offset) / 8);
    if (strcmp(btf->strings + members[i].name_off, name) == 0) return offset;
    if (members[i].name_off != 0) continue;
    const int inner = find_member(btf, btf->types[members[i].type], name);
    if (inner >= 0) return offset + inner;
  }
  return -1;
}

int btf_offset(const struct btf* btf, const char* structure, const char* member) {
  for (uint32_t id = 1; id < btf->count; id++) {
    const struct btf_type* type = btf->types[id];
    if (BTF_INFO_KIND(type->info) == BTF_KIND_STRUCT &&
        strcmp(btf->strings + type->name_off, structure) == 0) {
      return find_member(btf, type, member);
    }
  }
  return -1;
}
