// A read-only description of the host. Every item is asked for by name, so nothing that identifies
// a machine gets in: no host or interface name, address, serial number or key.
#pragma once

#include "base/json.h"
#include "host/device.h"

void snapshot_write(const struct device* device, struct json* json, const char* key);
