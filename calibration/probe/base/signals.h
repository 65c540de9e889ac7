// Signals only set flags and interrupt system calls, so every path ends through its own clean-up.
// The measuring loops can then block with no timeout, whose timer would add to each wake-up.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/// SIGINT, SIGTERM, SIGHUP or SIGQUIT, once one has come.
extern volatile sig_atomic_t stop_signal;

/// Set by input on the watched socket, by the heartbeat and by a stop signal.
extern volatile sig_atomic_t attention;

/// Also starts a heartbeat of 100 ms. It ends a call that blocked just after the last signal.
void signals_install(void);

/// While on, input or a hang-up on `fd` raises `attention`.
void signals_watch(int fd, bool on);
