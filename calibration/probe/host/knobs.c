#include "host/knobs.h"

#include <errno.h>
#include <linux/net_tstamp.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

const char* knob_name(enum knob knob) {
  static const char* const kNames[kKnobCount] = {
      "smp_affinity", "xps_cpus",        "queue_coalesce",       "rx_ring",           "adaptive_rx",
      "rx_usecs",     "hardware_stamps", "napi_defer_hard_irqs", "gro_flush_timeout", "rps_cpus",
  };
  return kNames[knob];
}

static bool invalid(void) {
  errno = EINVAL;
  return false;
}

// ethtool sets a whole structure at once, so one field is changed by reading the rest first.
struct ethtool_field {
  union {
    uint32_t cmd;
    struct ethtool_ringparam ring;
    struct ethtool_coalesce coalesce;
  } all;
  uint32_t* value;
  uint32_t set_command;
};

static bool read_field(const struct device* device, enum knob knob, struct ethtool_field* field) {
  if (knob == kKnobRxRing) {
    field->all.ring = (struct ethtool_ringparam){.cmd = ETHTOOL_GRINGPARAM};
    field->value = &field->all.ring.rx_pending;
    field->set_command = ETHTOOL_SRINGPARAM;
  } else {
    struct ethtool_coalesce* coalesce = &field->all.coalesce;
    *coalesce = (struct ethtool_coalesce){.cmd = ETHTOOL_GCOALESCE};
    field->value =
        knob == kKnobRxUsecs ? &coalesce->rx_coalesce_usecs : &coalesce->use_adaptive_rx_coalesce;
    field->set_command = ETHTOOL_SCOALESCE;
  }
  return device_ethtool(device, &field->all);
}

static bool get_ethtool(const struct device* device, enum knob knob, char text[kKnobTextSize]) {
  struct ethtool_field field;
  return read_field(device, knob, &field) && snprintf(text, kKnobTextSize, "%u", *field.value) > 0;
}

static bool set_ethtool(const struct device* device, enum knob knob, const char* text) {
  int64_t value = 0;
  if (!parse_integer(text, &value) || value < 0 || value > UINT32_MAX) return invalid();
  struct ethtool_field field;
  if (!read_field(device, knob, &field)) return false;
  *field.value = (uint32_t)value;
  field.all.cmd = field.set_command;
  // i40e_set_ringparam() is busy until a closed AF_XDP socket has let go of its queue.
  for (int tries = 0; !device_ethtool(device, &field.all); tries++) {
    if (errno != EBUSY || tries == 100) return false;
    sleep_ns(10 * kMs);
  }
  return true;
}

static bool ask_queue(const struct device* device, int queue, uint32_t command,
                      struct ethtool_coalesce* values) {
  struct ethtool_per_queue_op head = {.cmd = ETHTOOL_PERQUEUE, .sub_command = command};
  head.queue_mask[queue / 32] = 1U << ((unsigned)queue % 32);
  values->cmd = command;
  char request[sizeof head + sizeof *values];
  memcpy(request, &head, sizeof head);
  memcpy(request + sizeof head, values, sizeof *values);
  if (!device_ethtool(device, request)) return false;
  memcpy(values, request + sizeof head, sizeof *values);
  return true;
}

bool knob_queue_coalesce(const struct device* device, int queue, struct ethtool_coalesce* values) {
  *values = (struct ethtool_coalesce){0};
  return ask_queue(device, queue, ETHTOOL_GCOALESCE, values);
}

union coalesce {
  struct ethtool_coalesce named;
  uint32_t fields[sizeof(struct ethtool_coalesce) / sizeof(uint32_t)];  ///< The command is first.
};

static bool get_queue(const struct device* device, int queue, char text[kKnobTextSize]) {
  union coalesce all;
  if (!knob_queue_coalesce(device, queue, &all.named)) return false;
  for (size_t i = 1; i < COUNT_OF(all.fields); i++) {
    text += sprintf(text, i == 1 ? "%u" : ",%u", all.fields[i]);
  }
  return true;
}

static bool set_queue(const struct device* device, int queue, const char* text) {
  union coalesce all;
  for (size_t i = 1; i < COUNT_OF(all.fields); i++) {
    char* rest = NULL;
    all.fields[i] = (uint32_t)strtoul(text, &rest, 10);
    if (rest == text || *rest != (i + 1 < COUNT_OF(all.fields) ? ',' : '\0')) return invalid();
    text = rest + 1;
  }
  // ice_set_rc_coalesce() takes a new delay only with adaptive moderation off.
  struct ethtool_coalesce fixed = all.named;
  fixed.use_adaptive_rx_coalesce = fixed.use_adaptive_tx_coalesce = 0;
  return ask_queue(device, queue, ETHTOOL_SCOALESCE, &fixed) &&
         ask_queue(device, queue, ETHTOOL_SCOALESCE, &all.named);
}

static bool get_stamps(const struct device* device, char text[kKnobTextSize]) {
  struct hwtstamp_config config = {0};
  return device_ioctl(device, SIOCGHWTSTAMP, &(struct ifreq){.ifr_data = (void*)&config}) &&
         snprintf(text, kKnobTextSize, "%d,%d", config.tx_type, config.rx_filter) > 0;
}

static bool set_stamps(const struct device* device, const char* text) {
  char* comma = NULL;
  struct hwtstamp_config config = {.tx_type = (int)strtol(text, &comma, 10)};
  int64_t filter = 0;
  if (*comma != ',' || !parse_integer(comma + 1, &filter)) return invalid();
  config.rx_filter = (int)filter;
  return device_ioctl(device, SIOCSHWTSTAMP, &(struct ifreq){.ifr_data = (void*)&config});
}

int knob_count(const struct device* device, enum knob knob) {
  int irqs[kMaxIrqs];
  struct ethtool_coalesce values;
  switch (knob) {
    case kKnobIrqAffinity:
      return device_irqs(device, irqs);
    case kKnobXpsCpus:
      return device_queues(device, "tx-");
    case kKnobQueueCoalesce:
      if (!knob_queue_coalesce(device, 0, &values)) return 0;
      return (int)max64(device_queues(device, "rx-"), device_queues(device, "tx-"));
    case kKnobRpsCpus:
      return device_queues(device, "rx-");
    default:
      return 1;
  }
}

enum { kPathSize = 96 };

/// Of a knob that is a file. An interrupt goes by its place, since a reset may renumber it.
static bool find_file(const struct device* device, const struct setting* setting,
                      char path[kPathSize]) {
  const char* name = knob_name(setting->knob);
  int irqs[kMaxIrqs];
  if (setting->knob == kKnobIrqAffinity) {
    if (setting->index >= device_irqs(device, irqs)) return invalid();
    snprintf(path, kPathSize, "/proc/irq/%d/%s", irqs[setting->index], name);
  } else if (setting->knob == kKnobRpsCpus || setting->knob == kKnobXpsCpus) {
    snprintf(path, kPathSize, "/sys/class/net/%s/queues/%cx-%d/%s", device->name,
             setting->knob == kKnobRpsCpus ? 'r' : 't', setting->index, name);
  } else {
    snprintf(path, kPathSize, "/sys/class/net/%s/%s", device->name, name);
  }
  errno = ENODEV;
  return device->in_sysfs;
}

static bool get(const struct device* device, struct setting* setting) {
  char path[kPathSize];
  switch (setting->knob) {
    case kKnobQueueCoalesce:
      return get_queue(device, setting->index, setting->value);
    case kKnobRxRing:
    case kKnobAdaptiveRx:
    case kKnobRxUsecs:
      return get_ethtool(device, setting->knob, setting->value);
    case kKnobHardwareStamps:
      return get_stamps(device, setting->value);
    default:
      // A mask that was cut short would be restored as another.
      return find_file(device, setting, path) &&
             read_text(setting->value, kKnobTextSize, "%s", path) &&
             (strlen(setting->value) < kKnobTextSize - 1 || invalid());
  }
}

static bool set(const struct device* device, const struct setting* setting) {
  char path[kPathSize];
  switch (setting->knob) {
    case kKnobQueueCoalesce:
      return set_queue(device, setting->index, setting->value);
    case kKnobRxRing:
    case kKnobAdaptiveRx:
    case kKnobRxUsecs:
      return set_ethtool(device, setting->knob, setting->value);
    case kKnobHardwareStamps:
      return set_stamps(device, setting->value);
    default:
      return find_file(device, setting, path) && write_text(setting->value, "%s", path);
  }
}

bool knob_get(const struct device* device, struct setting* setting, struct error* error) {
  return get(device, setting) || fail_errno(error, "cannot read %s", knob_name(setting->knob));
}

bool knob_set(const struct device* device, const struct setting* setting, struct error* error) {
  return set(device, setting) ||
         fail_errno(error, "cannot set %s to %s", knob_name(setting->knob), setting->value);
}
