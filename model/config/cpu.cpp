#include "config/cpu.hpp"

#include "config/limits.hpp"

namespace nicsim {
namespace {

void declare_cstate(Schema& s, CStateConfig& state, std::string_view residency,
                    std::string_view exit) {
  s.duration(state.residency, 1us, limits::kShort,
             {residency, "0us",
              "The governor picks this state for an idle period predicted to be this long. 0: the "
              "CPU has no such state.",
              "cpuidle/stateN/residency"});
  s.duration(state.exit, 1us, limits::kShort,
             {exit, "0us", "Time to wake from this state. Usually below what firmware claims.",
              "cpuidle/stateN/latency"});
}

}  // namespace

void declare(Schema& s, CpuConfig& c) {
  s.count(c.cores, {1, limits::kCpus}, {"cores", "2", "Logical CPUs.", "nproc"});
  if (!s.count(c.online, {1, 8192},
               {"online", kAuto,
                "CPUs in the whole machine, if the scenario describes only some. They lengthen the "
                "scheduler's slices. Auto: cores.",
                "nproc"})) {
    c.online = c.cores;
  }
  s.count(c.cache_packets, {1, 1'000'000},
          {"cache_packets", "64",
           "Packets that can wait in a thread's sockets and stay in its cache."});
  s.frequency(c.clock, {1e7, 1e11},
              {"clock", "3GHz", "Scales the part of each cost that is given in cycles.",
               "cpufreq/scaling_max_freq"});
  s.choice(
      c.max_cstate, {"C0", "C1", "C1E", "C3", "C6"},
      {"max_cstate", "C6", "The deepest idle state allowed. C0 polls.", "intel_idle.max_cstate"});
  declare_cstate(s, c.cstates[1], "c1.residency", "c1.exit");
  declare_cstate(s, c.cstates[2], "c1e.residency", "c1e.exit");
  declare_cstate(s, c.cstates[3], "c3.residency", "c3.exit");
  declare_cstate(s, c.cstates[4], "c6.residency", "c6.exit");
  s.duration(c.ipi_latency, 1ns, limits::kShort,
             {"ipi_latency", "0ns", "From one CPU's signal until another notices it."});
  s.duration(c.warm_for, 1us, {0us, 10s},
             {"warm_for", "0us",
              "An idle time this short costs none of costs.cold_cache, as while a hypervisor polls "
              "a halted vCPU.",
              "kvm.halt_poll_ns"});
  s.duration(
      c.cold_after, 1us, {1us, 10s},
      {"cold_after", "1ms", "The further idle time after which all of costs.cold_cache is due."});
  s.flag(c.smt, {"smt", "false", "Each core has two threads, which are two CPUs.",
                 "/sys/devices/system/cpu/smt/control"});
  s.number(c.smt_slowdown, {1, 10},
           {"smt_slowdown", "1", "How many times longer work takes beside a busy sibling."});
  s.count(c.smt_stride, {1, limits::kCpu.max},
          {"smt_stride", kAuto, "CPU 0 shares its core with this CPU, and so on. Auto: cores/2.",
           "lscpu -e"});
  s.count(c.numa_nodes, {1, 64}, {"numa_nodes", "1", "The number of NUMA nodes.", "lscpu"});
  s.list(c.numa_map, {0, 63},
         {"numa_map", kAuto,
          "The node of each CPU, repeated: [0, 1] interleaves two. Auto: the cores are split "
          "evenly, in order.",
          "lscpu"});
  s.duration(
      c.stall.length, 1us, limits::kLong,
      {"stall", "0us", "A pause with interrupts off, such as an SMI or a descheduled vCPU."});
  s.duration(c.stall.every, 1us, {1us, 24h},
             {"stall_every", "100ms", "From time zero to the first stall, and between starts."});
  s.list(c.stall_cpus, limits::kCpu, {"stall_cpus", kAuto, "The CPUs that stall. Auto: all."});
}

}  // namespace nicsim
