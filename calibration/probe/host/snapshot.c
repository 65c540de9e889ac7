#include "host/snapshot.h"

#include <errno.h>
#include <linux/ethtool.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/util.h"
#include "host/knobs.h"
#include "host/netlink.h"

static void write_value(struct json* json, const char* key, const char* text) {
  int64_t number = 0;
  if (parse_integer(text, &number)) {
    json_integer(json, key, number);
  } else {
    json_string(json, key, text);
  }
}

/// Writes each file of `folder` that exists, under its own name. `files` ends with NULL.
static void write_files(struct json* json, const char* folder, const char* const* files) {
  for (; *files; files++) {
    char text[256];
    const char* slash = strrchr(*files, '/');
    if (read_text(text, sizeof text, "%s/%s", folder, *files)) {
      write_value(json, slash ? slash + 1 : *files, text);
    }
  }
}

static void write_cpuinfo(struct json* json, const char* key, const char* label) {
  char text[8192];
  read_text(text, sizeof text, "/proc/cpuinfo");
  char* line = strstr(text, label);
  char* value = line ? strstr(line, ": ") : NULL;
  if (!value) return;
  value[strcspn(value, "\n")] = '\0';
  json_string(json, key, value + 2);
}

static void write_idle_states(struct json* json) {
  json_array(json, "idle_states");
  for (int state = 0;; state++) {
    char folder[96];
    snprintf(folder, sizeof folder, "/sys/devices/system/cpu/cpu0/cpuidle/state%d", state);
    if (access(folder, F_OK) != 0) break;
    json_object(json, NULL);
    write_files(json, folder, (const char*[]){"name", "latency", "residency", "disable", NULL});
    json_end_object(json);
  }
  json_end_array(json);
}

static void write_cpu(struct json* json) {
  json_object(json, "cpu");
  write_cpuinfo(json, "model", "model name");
  write_cpuinfo(json, "mhz", "cpu MHz");
  json_integer(json, "count", sysconf(_SC_NPROCESSORS_ONLN));
  write_files(
      json, "/sys/devices/system/cpu",
      (const char*[]){"cpu0/cpufreq/scaling_governor", "cpu0/cpufreq/scaling_max_freq",
                      "cpuidle/current_driver", "cpuidle/current_governor", "isolated", NULL});
  write_idle_states(json);
  json_array(json, "topology");
  for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
    char folder[96];
    snprintf(folder, sizeof folder, "/sys/devices/system/cpu/cpu%ld/topology", cpu);
    json_object(json, NULL);
    write_files(json, folder, (const char*[]){"physical_package_id", "core_id", NULL});
    json_end_object(json);
  }
  json_end_array(json);
  json_array(json, "numa_nodes");
  char cpus[256];
  for (int n = 0; read_text(cpus, sizeof cpus, "/sys/devices/system/node/node%d/cpulist", n); n++) {
    json_string(json, NULL, cpus);
  }
  json_end_array(json);
  json_end_object(json);
}

static void write_kernel(struct json* json) {
  json_object(json, "kernel");
  struct utsname names;
  if (uname(&names) == 0) {
    // What follows the numbers is chosen by the builder, and may name a site.
    names.release[strspn(names.release, "0123456789.")] = '\0';
    json_string(json, "release", names.release);
    json_string(json, "machine", names.machine);
  }
  struct timespec tick;
  if (clock_getres(CLOCK_MONOTONIC_COARSE, &tick) == 0) {
    json_integer(json, "hz", (kSecond + (to_ns(tick) / 2)) / to_ns(tick));
  }
  write_files(json, "/sys/devices/system/clocksource/clocksource0",
              (const char*[]){"current_clocksource", NULL});
  json_end_object(json);
}

static void write_features(const struct device* device, struct json* json) {
  static const struct {
    const char* name;
    uint32_t command;
    uint32_t mask;
  } kFeatures[] = {
      {"gro", ETHTOOL_GGRO, 1},
      {"gso", ETHTOOL_GGSO, 1},
      {"tso", ETHTOOL_GTSO, 1},
      {"lro", ETHTOOL_GFLAGS, ETH_FLAG_LRO},
  };
  for (size_t i = 0; i < COUNT_OF(kFeatures); i++) {
    struct ethtool_value value = {.cmd = kFeatures[i].command};
    if (device_ethtool(device, &value)) {
      json_bool(json, kFeatures[i].name, (value.data & kFeatures[i].mask) != 0);
    }
  }
}

static void write_ethtool(const struct device* device, struct json* json) {
  struct ethtool_drvinfo driver = {.cmd = ETHTOOL_GDRVINFO};
  if (device_ethtool(device, &driver)) {
    json_string(json, "driver", driver.driver);
    json_string(json, "firmware", driver.fw_version);
  }
  struct ethtool_ringparam ring = {.cmd = ETHTOOL_GRINGPARAM};
  if (device_ethtool(device, &ring)) json_integer(json, "tx_ring", ring.tx_pending);
  struct ethtool_coalesce coalesce;
  // A request for one queue that fails leaves `coalesce` as a request for the whole interface.
  if (knob_queue_coalesce(device, device->queue, &coalesce) || device_ethtool(device, &coalesce)) {
    json_integer(json, "adaptive_rx", coalesce.use_adaptive_rx_coalesce);
    json_integer(json, "rx_usecs", coalesce.rx_coalesce_usecs);
    json_integer(json, "rx_frames", coalesce.rx_max_coalesced_frames);
    json_integer(json, "adaptive_tx", coalesce.use_adaptive_tx_coalesce);
    json_integer(json, "tx_usecs", coalesce.tx_coalesce_usecs);
    json_integer(json, "tx_frames", coalesce.tx_max_coalesced_frames);
  } else {
    json_skipped(json, "adaptive_rx", strerror(errno));
    json_skipped(json, "rx_usecs", strerror(errno));
  }
  struct ethtool_pauseparam pause = {.cmd = ETHTOOL_GPAUSEPARAM};
  if (device_ethtool(device, &pause)) json_bool(json, "flow_control", pause.tx_pause != 0);
  write_features(device, json);
}

static void write_knobs(const struct device* device, struct json* json) {
  for (enum knob knob = kKnobRxRing; knob < kKnobCount; knob++) {
    if (knob == kKnobAdaptiveRx || knob == kKnobRxUsecs) continue;  // Those of the queue stand.
    struct setting setting = {.knob = knob, .index = knob == kKnobRpsCpus ? device->queue : 0};
    struct error error;
    if (!knob_get(device, &setting, &error)) {
      json_skipped(json, knob_name(knob), strerror(errno));
    } else if (knob == kKnobRpsCpus) {
      json_string(json, knob_name(knob), setting.value);  // Hexadecimal, even if it looks decimal.
    } else {
      write_value(json, knob_name(knob), setting.value);
    }
  }
}

static void write_device(const struct device* device, struct json* json) {
  json_object(json, "device");
  write_ethtool(device, json);
  write_knobs(device, json);
  if (device->in_sysfs) {
    char folder[64];
    snprintf(folder, sizeof folder, "/sys/class/net/%s", device->name);
    write_files(json, folder,
                (const char*[]){"mtu", "speed", "tx_queue_len", "threaded", "device/numa_node",
                                "device/current_link_speed", "device/current_link_width", NULL});
    json_integer(json, "rx_queues", device_queues(device, "rx-"));
  }
  int irqs[kMaxIrqs];
  const int count = device_irqs(device, irqs);
  json_array(json, "irq_affinity");
  for (int i = 0; i < count; i++) {
    char cpus[128];
    if (read_text(cpus, sizeof cpus, "/proc/irq/%d/smp_affinity_list", irqs[i])) {
      json_string(json, NULL, cpus);
    }
  }
  json_end_array(json);
  netlink_write_qdiscs(device->index, json, "qdiscs");
  json_end_object(json);
}

void snapshot_write(const struct device* device, struct json* json, const char* key) {
  json_object(json, key);
  write_cpu(json);
  write_kernel(json);
  write_device(device, json);
  // Some of these show only in the first network namespace.
  json_object(json, "sysctl");
  write_files(
      json, "/proc/sys/net/core",
      (const char*[]){"rmem_default", "rmem_max", "wmem_default", "wmem_max", "netdev_budget",
                      "netdev_budget_usecs", "netdev_max_backlog", "dev_weight", "gro_normal_batch",
                      "busy_poll", "busy_read", "default_qdisc", NULL});
  json_end_object(json);
  json_end_object(json);
}
