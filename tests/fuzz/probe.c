// The probe kit's parsers, from bytes in memory: nothing is connected, opened or changed.
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "entry.h"
#include "host/btf.h"
#include "options.h"
#include "session/meet.h"
#include "session/reflector.h"
#include "session/remote.h"

/// What the driver formats, the reflector must read back.
static void check_round_trip(const struct trial* trial) {
  char text[kTrialTextSize];
  trial_format(trial, text);
  struct trial again;
  struct error error;
  if (!trial_parse(&again, text, &error) || memcmp(&again, trial, sizeof again) != 0) abort();
  if (trial_length_ns(trial) <= 0 || trial_samples(trial) == 0) abort();
}

static void as_messages(const char* text, size_t size, struct error* error) {
  static struct control control;
  // Its deadline has passed, so it never looks for more than the buffer holds.
  control_init(&control, -1, "the fuzzer", 0);
  control.filled = size < sizeof control.buffer ? size : sizeof control.buffer;
  memcpy(control.buffer, text, control.filled);
  for (char* line = NULL; (line = control_receive(&control, 0, error));) {
    char* request = control_match(line, "trial");
    char* answer = control_match(line, "result");
    struct run run = {0};
    struct trial trial;
    struct outcome outcome;
    struct json json = {0};
    if (request) {
      if (reflector_parse_request(request, &run, &trial, error)) check_round_trip(&trial);
    } else if (answer) {
      const bool ok = remote_parse_result(answer, &outcome, &json, error);
      if (ok && outcome.measured > INT64_MAX / kSecond) abort();  // The rate would overflow.
    } else {
      control_reject(&control, line, error);
    }
    json_free(&json);
  }
}

static void as_plan(char* text, size_t size, struct error* error) {
  static struct plan plan;
  FILE* file = fmemopen(text, size, "r");
  if (!file) return;
  if (plan_read(&plan, file, "plan", error)) {
    for (int i = 0; i < plan.count; i++) check_round_trip(&plan.trials[i]);
  }
  fclose(file);
}

static void as_arguments(char* text, struct error* error) {
  char name[] = "nicsim-probe";
  char* argv[32] = {name};
  int argc = 1;
  while (*text && argc + 1 < (int)COUNT_OF(argv)) argv[argc++] = control_word(&text);
  optind = 0;  // Makes getopt start afresh.
  struct options options;
  struct sockaddr_in address;
  if (options_parse(&options, argc, argv, error) && options.target) {
    meet_parse_address(options.target, &address, error);
  }
}

static void as_btf(const char* bytes, size_t size, struct error* error) {
  char* data = malloc(size);
  if (!data) return;
  struct btf btf;
  if (btf_parse(&btf, memcpy(data, bytes, size), size, error)) {
    if (btf_offset(&btf, "net", "dev") < -1) abort();
  }
  btf_free(&btf);
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 2) return 0;
  char* text = calloc(size, 1);
  if (!text) return 0;
  memcpy(text, data + 1, --size);
  struct error error;
  struct changes changes = {0};
  // The first byte chooses the parser.
  switch (data[0]) {
    case 'a':
      as_arguments(text, &error);
      break;
    case 'b':
      as_btf(text, size, &error);
      break;
    case 'p':
      as_plan(text, size, &error);
      break;
    case 'u':
      changes_parse(text, &changes, &error);
      free(changes.originals);
      break;
    default:
      as_messages(text, size, &error);
  }
  free(text);
  return 0;
}
