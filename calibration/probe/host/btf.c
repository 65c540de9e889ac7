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

bool btf_load(struct btf* btf, struct error* error) {
  *btf = (struct btf){0};
  FILE* file = fopen(kPath, "re");
  if (!file) return fail_errno(error, "cannot read %s", kPath);
  struct stat status;
  const bool ok = fstat(fileno(file), &status) == 0 &&
                  (btf->data = malloc((size_t)status.st_size)) != NULL &&
                  fread(btf->data, (size_t)status.st_size, 1, file) == 1;
  fclose(file);
  if (!ok) return fail(error, "cannot read %s", kPath);
  return btf_parse(btf, btf->data, (size_t)status.st_size, error);
}

/// Whether both sections lie within the data, the types aligned and the last string ended.
static bool is_whole(const char* data, size_t size) {
  if (size < sizeof(struct btf_header)) return false;
  const struct btf_header* header = (const struct btf_header*)data;
  const uint64_t types = (uint64_t)header->hdr_len + header->type_off;
  const uint64_t strings_end = (uint64_t)header->hdr_len + header->str_off + header->str_len;
  return header->magic == BTF_MAGIC && types % sizeof(uint32_t) == 0 &&
         types + header->type_len <= size && header->str_len > 0 && strings_end <= size &&
         data[strings_end - 1] == '\0';
}

bool btf_parse(struct btf* btf, char* data, size_t size, struct error* error) {
  *btf = (struct btf){.data = data, .count = 1};
  if (!is_whole(data, size)) return fail(error, "%s is not BTF", kPath);
  const struct btf_header* header = (const struct btf_header*)data;
  btf->strings = data + header->hdr_len + header->str_off;
  btf->strings_size = header->str_len;
  const size_t most = (header->type_len / sizeof(struct btf_type)) + 1;
  btf->types = (const struct btf_type**)calloc(most, sizeof(struct btf_type*));
  if (!btf->types) return fail(error, "out of memory");

  const char* next = data + header->hdr_len + header->type_off;
  for (size_t left = header->type_len; left > 0;) {
    const struct btf_type* type = (const struct btf_type*)next;
    const int words = left < sizeof *type ? 0 : trailing_words(type);
    if (words < 0) return fail(error, "%s has an unknown kind of type", kPath);
    const size_t length = sizeof *type + ((size_t)words * sizeof(uint32_t));
    if (length > left) return fail(error, "%s is cut short", kPath);
    btf->types[btf->count++] = type;
    next += length;
    left -= length;
  }
  return true;
}

void btf_free(struct btf* btf) {
  free(btf->data);
  free((void*)btf->types);
  *btf = (struct btf){0};
}

static bool is_named(const struct btf* btf, uint32_t name_off, const char* name) {
  return name_off < btf->strings_size && strcmp(btf->strings + name_off, name) == 0;
}

/// Looks inside anonymous members too, while `visits` last: a type might contain itself.
// NOLINTNEXTLINE(misc-no-recursion)
static int find_member(const struct btf* btf, uint32_t id, const char* name, int* visits) {
  if (id == 0 || id >= btf->count || --*visits < 0) return -1;
  const struct btf_type* type = btf->types[id];
  const uint32_t kind = BTF_INFO_KIND(type->info);
  if (kind != BTF_KIND_STRUCT && kind != BTF_KIND_UNION) return -1;
  const struct btf_member* members = (const struct btf_member*)(type + 1);
  for (uint32_t i = 0; i < BTF_INFO_VLEN(type->info); i++) {
    const int offset = (int)(BTF_MEMBER_BIT_OFFSET(members[i].offset) / 8);
    if (is_named(btf, members[i].name_off, name)) return offset;
    if (members[i].name_off != 0) continue;
    const int inner = find_member(btf, members[i].type, name, visits);
    if (inner >= 0) return offset + inner;
  }
  return -1;
}

int btf_offset(const struct btf* btf, const char* structure, const char* member) {
  for (uint32_t id = 1; id < btf->count; id++) {
    const struct btf_type* type = btf->types[id];
    if (BTF_INFO_KIND(type->info) == BTF_KIND_STRUCT && is_named(btf, type->name_off, structure)) {
      int visits = 256;
      return find_member(btf, id, member, &visits);
    }
  }
  return -1;
}
