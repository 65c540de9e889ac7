// The driver's requests to the reflector.
#pragma once

#include "base/json.h"
#include "run/run.h"
#include "session/series.h"

/// Whether the reflector runs on this kernel and reads the same monotonic clock.
bool remote_shares_clock(struct control* control, bool* shared, struct error* error);

bool remote_snapshot(struct control* control, struct json* json, const char* key,
                     struct error* error);

enum run_status { kRunDone, kRunSkipped, kRunFailed };

/// Gives both ends the trial's set-up. `error` has the reason for a
/// skip.
enum run_status remote_set_up(struct end* end, const struct trial* trial, struct error* error);

/// Runs a trial at both ends, and adds their results to `json`. `error` has the reason for a skip.
enum run_status remote_run(const struct run* run, struct sample* sample, struct json* json,
                           struct error* error);

/// Reads what follows the verb `result`.
bool remote_parse_result(char* answer, struct outcome* outcome, struct json* json,
                         struct error* error);

/// Returns once the reflector has restored its settings.
bool remote_bye(struct control* control, struct error* error);
