// The control connection: lines of text, each a verb and its arguments.
//
//   driver                      reflector
//   hello VERSION TOKEN         welcome
//   clock                       clock BOOT_ID NANOSECONDS
//   setup TEXT                  ready, once the link is back | skip REASON
//   path COOKIE ONE_CLOCK TEXT  as for a trial, which also finds the flow's port and queue
//   snapshot                    host JSON
//   trial COOKIE ONE_CLOCK TEXT ready | skip REASON
//   stop                        result RECEIVED MEASURED P50 BEFORE AFTER TAKEN JSON
//   bye                         bye, once its settings are back
//
// In place of any answer the reflector may say "error REASON", and then hangs up.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/// How long a reset may take, with the switch's port. Spanning tree alone takes 30 s.
static const int64_t kLongestReset = 60000000000;
/// How long to wait for an answer.
static const int64_t kPatience = 30000000000;
/// The same where a reset may come between. TCP may wait as long again before it resends.
static const int64_t kResetPatience = 130000000000;

enum { kProtocolVersion = 3, kTokenSize = 129 };

struct control {
  int fd;
  const char* peer;  ///< "the driver" or "the reflector", for messages.
  int64_t deadline;  ///< No wait lasts beyond this.
  size_t filled;
  size_t consumed;
  char buffer[1 << 17];
};

void control_init(struct control* control, int fd, const char* peer, int64_t deadline);

bool control_send(struct control* control, struct error* error, const char* format, ...)
    __attribute__((format(printf, 3, 4)));

/// The next line, valid until the next call. NULL on a timeout, a hang-up or a stop signal.
char* control_receive(struct control* control, int64_t timeout, struct error* error);

/// The arguments of the next line, which must have `verb`. NULL otherwise.
char* control_expect(struct control* control, const char* verb, struct error* error);

/// Fails with what an unexpected line says.
bool control_reject(const struct control* control, char* line, struct error* error);

/// Whether there is input or a hang-up to read.
bool control_pending(const struct control* control);

/// What follows `verb` in `line`, or NULL if the line has another verb.
char* control_match(char* line, const char* verb);

/// Takes the next word off `*rest`. Empty when none is left.
char* control_word(char** rest);
