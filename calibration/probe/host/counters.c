#include "host/counters.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

/// /proc/net/snmp and netstat have a line of names, then a line of values, under one prefix.
static int64_t read_table(const char* path, const char* prefix, const char* name) {
  char text[16384];
  read_text(text, sizeof text, "%s", path);
  char* names = strstr(text, prefix);
  char* values = names ? strstr(names + 1, prefix) : NULL;
  if (!values) return 0;
  values[-1] = '\0';
  for (;;) {
    const char* label = strtok_r(names, " ", &names);
    const char* value = strtok_r(values, " \n", &values);
    if (!label || !value) return 0;
    if (strcmp(label, name) == 0) return strtoll(value, NULL, 10);
  }
}

static int64_t read_udp(const struct device* device, const char* name) {
  (void)device;
  return read_table("/proc/self/net/snmp", "Udp:", name);
}

static int64_t read_extended(const struct device* device, const char* name) {
  (void)device;
  return read_table("/proc/self/net/netstat", "TcpExt:", name);
}

static int64_t read_statistic(const struct device* device, const char* name) {
  char file[64];
  char text[32];
  snprintf(file, sizeof file, "statistics/%s", name);
  return device_read(device, file, text, sizeof text) ? strtoll(text, NULL, 10) : 0;
}

/// A line for each CPU, in hexadecimal: processed, dropped, squeezed.
static int64_t sum_softnet(int column) {
  FILE* file = fopen("/proc/self/net/softnet_stat", "re");
  if (!file) return 0;
  int64_t sum = 0;
  char line[512];
  while (fgets(line, sizeof line, file)) {
    char* rest = line;
    for (int i = 0; i < column; i++) strtoll(rest, &rest, 16);
    sum += strtoll(rest, NULL, 16);
  }
  fclose(file);
  return sum;
}

static int64_t read_softnet(const struct device* device, const char* name) {
  (void)device;
  return sum_softnet(strcmp(name, "time_squeeze") == 0 ? 2 : 1);
}

static int64_t read_irqs(const struct device* device, const char* name) {
  (void)name;
  int irqs[kMaxIrqs];
  const int count = device_irqs(device, irqs);
  int64_t sum = 0;
  for (int i = 0; i < count; i++) {
    char text[8192];
    read_text(text, sizeof text, "/sys/kernel/irq/%d/per_cpu_count", irqs[i]);
    char* rest = text;
    for (const char* word = NULL; (word = strtok_r(rest, ",", &rest));) {
      sum += strtoll(word, NULL, 10);
    }
  }
  return sum;
}

static const struct {
  const char* name;
  int64_t (*read)(const struct device* device, const char* name);
} kCounters[kCounterCount] = {
    {"InDatagrams", read_udp},
    {"RcvbufErrors", read_udp},
    {"SndbufErrors", read_udp},
    {"NoPorts", read_udp},
    {"BusyPollRxPackets", read_extended},
    {"rx_packets", read_statistic},
    {"rx_dropped", read_statistic},
    {"rx_missed_errors", read_statistic},
    {"tx_packets", read_statistic},
    {"tx_dropped", read_statistic},
    {"backlog_drops", read_softnet},
    {"time_squeeze", read_softnet},
    {"irqs", read_irqs},
};

void counters_read(struct counters* counters, const struct device* device) {
  for (int i = 0; i < kCounterCount; i++) {
    counters->values[i] = kCounters[i].read(device, kCounters[i].name);
  }
}

void counters_write_since(const struct counters* before, const struct device* device,
                          struct json* json) {
  struct counters after;
  counters_read(&after, device);
  json_object(json, "counters");
  for (int i = 0; i < kCounterCount; i++) {
    const int64_t change = after.values[i] - before->values[i];
    if (change != 0) json_integer(json, kCounters[i].name, change);
  }
  json_end_object(json);
}
