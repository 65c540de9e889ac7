#include "config/cpu.hpp"

#include "config/limits.hpp"

namespace nicsim {
namespace {

void declare_cstate(Schema& s, CStateConfig& state, std::string_view residency,
                    std::string_view exit, std::string_view latency) {
  s.duration(state.residency, 1us, limits::kShort,
             {residency, "0us",
              "The governor picks this state for an idle period predicted to be this long. 0: the "
              "CPU has no such state.",
              "cpuidle/stateN/residency"});
  s.duration(state.exit, 1us, limits::kShort,
             {exit, "0us", "Time to wake from this state. Usually below what firmware claims."});
  s.duration(state.latency, 1us, limits::kShort,
             {latency, "0us",
              "What firmware claims, which the governor takes off each idle period that it "
              "measures. 0: it knows the real time.",
              "cpuidle/stateN/latency"});
}

void declare_clock(Schema& s, CpuConfig& c) {
  constexpr Range<double> kHertz{1e7, 1e11};
  s.frequency(c.clock, kHertz,
              {"clock", "3GHz",
               "Scales the part of each cost that is given in cycles. A governor goes no higher.",
               "cpufreq/scaling_max_freq"});
  s.frequency(c.min_clock, kHertz,
              {"min_clock", "800MHz", "The lowest clock, unless cpu.clock is lower still.",
               "cpufreq/scaling_min_freq"});
  s.choice(c.governor, {"fixed", "performance", "powersave", "ondemand", "schedutil"},
           {"governor", "fixed",
            "The first two ask for clock, and powersave for min_clock. The others follow the load.",
            "cpufreq/scaling_governor"});
  s.flag(c.shared_clock,
         {"shared_clock", "false",
          "The cores of a NUMA node have one clock, the highest that any of them asks for."});
  s.duration(c.clock_ramp, 1us, limits::kShort,
             {"clock_ramp", "0us",
              "How long a clock stays at min_clock after all of its cores have slept in C1E or "
              "deeper; no longer than they slept."});
}

void declare_watts(Schema& s, WattsConfig& c) {
  constexpr Range<double> kWatts{0, 10'000};
  s.number(c.package, kWatts,
           {"watts.package", "0", "What a package draws whatever its clock and its load."});
  s.number(c.uncore, kWatts,
           {"watts.uncore", "0", "What it draws besides at 3 GHz, with its cores in deep sleep."});
  s.number(c.core, kWatts, {"watts.core", "0", "Extra at 3 GHz for a core that runs or polls."});
  s.number(c.halted, kWatts, {"watts.halted", "0", "Extra at 3 GHz for a core in C1 or C1E."});
  s.number(c.exponent, {0, 5},
           {"watts.exponent", "2", "Those three follow the clock to this power."});
}

void declare_interference(Schema& s, CpuConfig& c) {
  s.list(c.isolated, limits::kCpu,
         {"isolated", "[]",
          "CPUs with no background work, no balancing, and no tick while they have one thread.",
          "isolcpus, nohz_full"});
  s.duration(c.background_every, 1ms, {1ms, 24h},
             {"background_every", "60ms",
              "The mean time between runs of costs.background on each CPU; at least a tick."});
  s.duration(
      c.stall.length, 1us, limits::kLong,
      {"stall", "0us", "A pause with interrupts off, such as an SMI or a descheduled vCPU."});
  s.duration(c.stall.every, 1us, {1us, 24h},
             {"stall_every", "100ms", "From time zero to the first stall, and between starts."});
  s.list(c.stall_cpus, limits::kCpu, {"stall_cpus", kAuto, "The CPUs that stall. Auto: all."});
  c.guest_is_auto = !s.flag(
      c.guest,
      {"guest", kAuto,
       "The host is a virtual machine, and pays costs.vm_exit. Auto: if its NIC is virtual.",
       "systemd-detect-virt"});
  s.number(
      c.steal, {0, 0.9},
      {"steal", "0", "The share of each CPU's time that a hypervisor takes.", "mpstat %steal"});
  s.duration(c.steal_length, 1us, {1us, 10s},
             {"steal_length", "500us", "The mean time that it takes at once."});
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
  declare_clock(s, c);
  declare_watts(s, c.watts);
  s.choice(
      c.max_cstate, {"C0", "C1", "C1E", "C3", "C6"},
      {"max_cstate", "C6", "The deepest idle state allowed. C0 polls.", "intel_idle.max_cstate"});
  declare_cstate(s, c.cstates[1], "c1.residency", "c1.exit", "c1.latency");
  declare_cstate(s, c.cstates[2], "c1e.residency", "c1e.exit", "c1e.latency");
  declare_cstate(s, c.cstates[3], "c3.residency", "c3.exit", "c3.latency");
  declare_cstate(s, c.cstates[4], "c6.residency", "c6.exit", "c6.latency");
  s.duration(
      c.next_timer, 1ms, {0s, 100s},
      {"next_timer", "0ms",
       "The mean time from going idle until a CPU's next timer. The longer it is, the deeper "
       "the CPU sleeps when its idle periods are irregular.",
       "/proc/timer_list"});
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
  s.list(c.llc_map, limits::kCpu,
         {"llc_map", kAuto,
          "The last-level cache of each CPU, repeated in the same way. Auto: one for each node.",
          "lscpu -e"});
  declare_interference(s, c);
}

}  // namespace nicsim
