// Clocks, small files and descriptors.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static const int64_t kUs = 1000;
static const int64_t kMs = 1000000;
static const int64_t kSecond = 1000000000;

static inline int64_t to_ns(struct timespec time) { return (time.tv_sec * kSecond) + time.tv_nsec; }

static inline int64_t clock_ns(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return to_ns(time);
}

static inline int64_t now_ns(void) { return clock_ns(CLOCK_MONOTONIC); }
static inline int64_t min64(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t max64(int64_t a, int64_t b) { return a > b ? a : b; }

/// A signal cuts it short.
void sleep_ns(int64_t duration);

/// Parses all of `text` as a decimal integer.
bool parse_integer(const char* text, int64_t* value);

/// Reads the start of a file, without its last newline. These leave the cause in errno.
bool read_text(char* text, size_t size, const char* path_format, ...)
    __attribute__((format(printf, 3, 4)));
bool write_text(const char* text, const char* path_format, ...)
    __attribute__((format(printf, 2, 3)));
bool write_all(int fd, const char* data, size_t size);

enum { kBootIdSize = 40 };
/// Differs between running kernels. It never goes into a trace.
void read_boot_id(char text[kBootIdSize]);

bool set_option(int fd, int level, int name, int value);
/// -1 if the kernel does not have the option.
int get_option(int fd, int level, int name);

/// fork(), for a child that is killed when this process ends.
pid_t start_child(void);
/// Whether it exited with 0.
bool await_child(pid_t child);
/// Kills `*child` if it is above 0, waits until it has gone, and sets it to 0.
void end_child(pid_t* child);

/// Closes `*fd` unless it is -1, and sets it to -1.
void close_fd(int* fd);
