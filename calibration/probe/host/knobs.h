// The settings of an interface that the kit knows how to read and write, each as text.
#pragma once

#include "host/device.h"

/// In the order of changing: a fixed delay can be set only once adaptive moderation is off.
enum knob {
  kKnobRxRing,
  kKnobAdaptiveRx,
  kKnobRxUsecs,
  kKnobDeferHardIrqs,
  kKnobGroFlushTimeout,
  kKnobRpsCpus,
  kKnobHardwareStamps,  ///< "TX_TYPE,RX_FILTER", as SIOCSHWTSTAMP numbers them.
  kKnobCount,
};

enum { kKnobTextSize = 320 };

const char* knob_name(enum knob knob);
bool knob_get(const struct device* device, enum knob knob, char text[kKnobTextSize],
              struct error* error);
bool knob_set(const struct device* device, enum knob knob, const char* text, struct error* error);
