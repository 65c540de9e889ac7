#include "base/json.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void append(struct json* json, const char* text) {
  const size_t size = strlen(text) + 1;
  if (json->length + size > json->capacity) {
    const size_t capacity = (2 * (json->length + size)) + 1024;
    char* grown = realloc(json->text, capacity);
    if (!grown) {
      json->out_of_memory = true;
      return;
    }
    json->text = grown;
    json->capacity = capacity;
  }
  memcpy(json->text + json->length, text, size);
  json->length += size - 1;
}

static void append_quoted(struct json* json, const char* text) {
  append(json, "\"");
  for (const unsigned char* c = (const unsigned char*)text; *c; c++) {
    char piece[8] = {(char)*c};
    if (*c < ' ' || *c > '~' || *c == '"' || *c == '\\') {
      snprintf(piece, sizeof piece, "\\u%04x", *c);
    }
    append(json, piece);
  }
  append(json, "\"");
}

void json_raw(struct json* json, const char* key, const char* value) {
  if (json->after_value) append(json, ",");
  if (key) {
    append_quoted(json, key);
    append(json, ":");
  }
  append(json, value);
  json->after_value = true;
}

void json_free(struct json* json) {
  free(json->text);
  *json = (struct json){0};
}

void json_object(struct json* json, const char* key) {
  json_raw(json, key, "{");
  json->after_value = false;
}

void json_end_object(struct json* json) {
  append(json, "}");
  json->after_value = true;
}

void json_array(struct json* json, const char* key) {
  json_raw(json, key, "[");
  json->after_value = false;
}

void json_end_array(struct json* json) {
  append(json, "]");
  json->after_value = true;
}

void json_integer(struct json* json, const char* key, int64_t value) {
  char text[24];
  snprintf(text, sizeof text, "%" PRId64, value);
  json_raw(json, key, text);
}

void json_bool(struct json* json, const char* key, bool value) {
  json_raw(json, key, value ? "true" : "false");
}

void json_string(struct json* json, const char* key, const char* value) {
  json_raw(json, key, "");
  append_quoted(json, value);
}

void json_skipped(struct json* json, const char* key, const char* reason) {
  json_object(json, key);
  json_string(json, "skipped", reason);
  json_end_object(json);
}
