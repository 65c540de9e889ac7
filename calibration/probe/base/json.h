// Builds one line of JSON. `key` is NULL for an element of an array, and for the outermost value.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/// Starts zeroed.
struct json {
  char* text;
  size_t length;
  size_t capacity;
  bool after_value;
  bool out_of_memory;
};

void json_free(struct json* json);

void json_object(struct json* json, const char* key);
void json_end_object(struct json* json);
void json_array(struct json* json, const char* key);
void json_end_array(struct json* json);

void json_integer(struct json* json, const char* key, int64_t value);
void json_bool(struct json* json, const char* key, bool value);
void json_string(struct json* json, const char* key, const char* value);
/// `value` is JSON already.
void json_raw(struct json* json, const char* key, const char* value);
/// Stands for a facility that is missing: {"skipped": reason}.
void json_skipped(struct json* json, const char* key, const char* reason);
