// The command line.
#pragma once

#include "base/error.h"

enum mode { kNoMode, kLab, kReflect, kDrive, kUndo, kSnapshot, kShowPlan, kHelp };

struct options {
  enum mode mode;
  const char* target;  ///< The mode's argument: an address, a file or an interface.
  const char* output;
  const char* token_file;
  const char* plan_file;
  const char* undo_file;
  int repeats;
  int seconds;
  int cpu;              ///< -1: choose one.
  int yardstick_ns[2];  ///< At the driver and the reflector, or zero.
  bool quick;
};

extern const char kUsage[];

bool options_parse(struct options* options, int argc, char** argv, struct error* error);
