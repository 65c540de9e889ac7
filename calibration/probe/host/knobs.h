// The settings of an interface that the kit knows how to read and write, each as text.
#pragma once

#include <linux/ethtool.h>

#include "host/device.h"

/// They are changed in this order, and restored in the opposite one.
enum knob {
  // No trial sets these, but a driver may lose them when it resets. ixgbe_setup_tc() frees the
  // interrupts and the rings, and __i40e_set_coalesce() gives every queue the same values.
  kKnobIrqAffinity,
  kKnobXpsCpus,
  kKnobQueueCoalesce,  ///< The fields of `struct ethtool_coalesce`, with commas between.
  // These may reset the link. A fixed delay can be set only once adaptive moderation is off.
  kKnobRxRing,
  kKnobAdaptiveRx,
  kKnobRxUsecs,
  kKnobHardwareStamps,  ///< "TX_TYPE,RX_FILTER", as SIOCSHWTSTAMP numbers them.
  // These take effect at once.
  kKnobDeferHardIrqs,
  kKnobGroFlushTimeout,
  kKnobRpsCpus,
  kKnobCount,
  kFirstQuickKnob = kKnobDeferHardIrqs,
};

enum { kKnobTextSize = 320 };

struct setting {
  enum knob knob;
  int index;  ///< Of the queue or interrupt. 0 for a knob of the whole interface.
  char value[kKnobTextSize];
};

const char* knob_name(enum knob knob);

/// How many indices the knob has on this interface.
int knob_count(const struct device* device, enum knob knob);

/// Fills in the value.
bool knob_get(const struct device* device, struct setting* setting, struct error* error);
bool knob_set(const struct device* device, const struct setting* setting, struct error* error);

/// Fails, with the cause in errno, where the driver has no settings for single queues.
bool knob_queue_coalesce(const struct device* device, int queue, struct ethtool_coalesce* values);
