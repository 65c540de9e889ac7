#include "options.h"

#include <getopt.h>
#include <sched.h>
#include <string.h>

#include "base/util.h"

const char kUsage[] =
    "Measures a host's network stack, for `nicsim calibrate`.\n"
    "\n"
    "  nicsim-probe --lab -o DIR                 a private veth pair (needs root)\n"
    "  nicsim-probe --reflect ADDRESS:PORT --token-file FILE\n"
    "                                            on the host to be measured\n"
    "  nicsim-probe --drive ADDRESS:PORT --token-file FILE -o DIR\n"
    "                                            on a second host, which sends\n"
    "  nicsim-probe --undo FILE                  restore settings after a SIGKILL\n"
    "  nicsim-probe --snapshot INTERFACE         print what a trace would say of this host\n"
    "  nicsim-probe --show-plan                  print the trials\n"
    "\n"
    "  -o, --output DIR      where the trace goes\n"
    "  --token-file FILE     holds one secret word, the same at both ends\n"
    "  --allow-changes FILE  let trials change the interface's settings, which may reset\n"
    "                        its link; the old values go to FILE first\n"
    "  --plan FILE           trials to run in place of the built-in ones\n"
    "  --repeats N           undisturbed runs wanted of each trial (15)\n"
    "  --time SECONDS        how long to measure, link resets aside (200), or to reflect (600)\n"
    "  --quick               a rough look: shorter runs, 3 repeats, 20 seconds\n"
    "  --yardstick NS,NS     prefer runs in which the machine is as fast as in an earlier\n"
    "                        trace, whose verdict has these two times\n"
    "  --cpu N               the CPU of this end's thread\n"
    "\n"
    "`nicsim probe` runs this program, and `nicsim probe --path` shows where it is.\n";

// A mode's option returns the mode. Each other returns the letter that kAccepts lists it by.
static const struct option kOptions[] = {
    {"lab", no_argument, NULL, kLab},
    {"reflect", required_argument, NULL, kReflect},
    {"drive", required_argument, NULL, kDrive},
    {"undo", required_argument, NULL, kUndo},
    {"snapshot", required_argument, NULL, kSnapshot},
    {"show-plan", no_argument, NULL, kShowPlan},
    {"help", no_argument, NULL, kHelp},
    {"output", required_argument, NULL, 'o'},
    {"token-file", required_argument, NULL, 'k'},
    {"allow-changes", required_argument, NULL, 'a'},
    {"plan", required_argument, NULL, 'p'},
    {"repeats", required_argument, NULL, 'r'},
    {"time", required_argument, NULL, 't'},
    {"quick", no_argument, NULL, 'q'},
    {"cpu", required_argument, NULL, 'c'},
    {"yardstick", required_argument, NULL, 'y'},
    {0},
};

static const struct {
  const char* needs;
  const char* takes;
} kAccepts[kHelp] = {
    [kLab] = {"o", "oprtqcy"}, [kReflect] = {"k", "katc"}, [kDrive] = {"ok", "okaprtqcy"},
    [kUndo] = {"", ""},        [kSnapshot] = {"", ""},     [kShowPlan] = {"", "pq"},
};

static const char* name_of(int code) {
  const struct option* option = kOptions;
  while (option->val != code) option++;
  return option->name;
}

static bool parse_number(int code, const char* text, int least, int most, int* value,
                         struct error* error) {
  int64_t number = 0;
  if (!parse_integer(text, &number) || number < least || number > most) {
    return fail(error, "--%s must be from %d to %d, not '%s'", name_of(code), least, most, text);
  }
  *value = (int)number;
  return true;
}

static bool parse_pair(int code, int pair[2], struct error* error) {
  char* comma = strchr(optarg, ',');
  if (!comma) return fail(error, "--%s needs two numbers, with a comma between", name_of(code));
  *comma = '\0';
  return parse_number(code, optarg, 1, INT32_MAX, &pair[0], error) &&
         parse_number(code, comma + 1, 1, INT32_MAX, &pair[1], error);
}

static bool take(struct options* options, int code, struct error* error) {
  switch (code) {
    case 'o':
      options->output = optarg;
      return optarg[0] != '\0' || fail(error, "--output needs a value");
    case 'k':
      options->token_file = optarg;
      return true;
    case 'a':
      options->undo_file = optarg;
      return true;
    case 'p':
      options->plan_file = optarg;
      return true;
    case 'q':
      options->quick = true;
      return true;
    case 'r':
      return parse_number(code, optarg, 1, 100, &options->repeats, error);
    case 't':
      return parse_number(code, optarg, 1, 86400, &options->seconds, error);
    case 'y':
      return parse_pair(code, options->yardstick_ns, error);
    case 'c':
      return parse_number(code, optarg, 0, CPU_SETSIZE - 1, &options->cpu, error);
    default:
      if (options->mode != kNoMode) {
        return fail(error, "--%s cannot go with --%s", name_of(code), name_of((int)options->mode));
      }
      options->mode = (enum mode)code;
      options->target = optarg;
      return true;
  }
}

static bool check_against_mode(enum mode mode, const bool* given, struct error* error) {
  if (mode == kNoMode) return fail(error, "give --lab, --reflect or --drive; --help has more");
  for (const struct option* option = kOptions; option->name; option++) {
    if (option->val <= kHelp) continue;
    if (given[option->val] && !strchr(kAccepts[mode].takes, option->val)) {
      return fail(error, "--%s does not take --%s", name_of((int)mode), option->name);
    }
    if (!given[option->val] && strchr(kAccepts[mode].needs, option->val)) {
      return fail(error, "--%s needs --%s", name_of((int)mode), option->name);
    }
  }
  return true;
}

bool options_parse(struct options* options, int argc, char** argv, struct error* error) {
  *options = (struct options){.cpu = -1};
  bool given[128] = {false};
  for (int code = 0; (code = getopt_long(argc, argv, ":ho:", kOptions, NULL)) != -1;) {
    if (code == 'h' || code == kHelp) {
      options->mode = kHelp;
      return true;
    }
    if (code == ':') return fail(error, "%s needs a value", argv[optind - 1]);
    if (code == '?') return fail(error, "unknown option '%s'", argv[optind - 1]);
    if (!take(options, code, error)) return false;
    given[code] = true;
  }
  if (optind < argc) return fail(error, "unexpected argument '%s'", argv[optind]);
  if (!given['r']) options->repeats = options->quick ? 3 : 15;
  if (!given['t']) options->seconds = options->quick ? 20 : 200;
  if (!given['t'] && options->mode == kReflect) options->seconds = 600;
  return check_against_mode(options->mode, given, error);
}
