#include "host/knobs.h"

#include <errno.h>
#include <linux/ethtool.h>
#include <linux/net_tstamp.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"

static const char kRpsFile[] = "queues/rx-0/rps_cpus";

const char* knob_name(enum knob knob) {
  static const char* const kNames[kKnobCount] = {
      "rx_ring",           "adaptive_rx", "rx_usecs",        "napi_defer_hard_irqs",
      "gro_flush_timeout", "rps_cpus",    "hardware_stamps",
  };
  return kNames[knob];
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
  if (!parse_integer(text, &value) || value < 0 || value > UINT32_MAX) {
    errno = EINVAL;
    return false;
  }
  struct ethtool_field field;
  if (!read_field(device, knob, &field)) return false;
  *field.value = (uint32_t)value;
  field.all.cmd = field.set_command;
  return device_ethtool(device, &field.all);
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
  if (*comma != ',' || !parse_integer(comma + 1, &filter)) {
    errno = EINVAL;
    return false;
  }
  config.rx_filter = (int)filter;
  return device_ioctl(device, SIOCSHWTSTAMP, &(struct ifreq){.ifr_data = (void*)&config});
}

static bool get(const struct device* device, enum knob knob, char text[kKnobTextSize]) {
  switch (knob) {
    case kKnobDeferHardIrqs:
    case kKnobGroFlushTimeout:
      return device_read(device, knob_name(knob), text, kKnobTextSize);
    case kKnobRpsCpus:
      return device_read(device, kRpsFile, text, kKnobTextSize);
    case kKnobHardwareStamps:
      return get_stamps(device, text);
    default:
      return get_ethtool(device, knob, text);
  }
}

static bool set(const struct device* device, enum knob knob, const char* text) {
  switch (knob) {
    case kKnobDeferHardIrqs:
    case kKnobGroFlushTimeout:
      return device_write(device, knob_name(knob), text);
    case kKnobRpsCpus:
      return device_write(device, kRpsFile, text);
    case kKnobHardwareStamps:
      return set_stamps(device, text);
    default:
      return set_ethtool(device, knob, text);
  }
}

bool knob_get(const struct device* device, enum knob knob, char text[kKnobTextSize],
              struct error* error) {
  return get(device, knob, text) || fail_errno(error, "cannot read %s", knob_name(knob));
}

bool knob_set(const struct device* device, enum knob knob, const char* text, struct error* error) {
  return set(device, knob, text) || fail_errno(error, "cannot set %s to %s", knob_name(knob), text);
}
