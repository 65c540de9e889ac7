// What ns3/nicsim-module.h includes, when the adapter is a module in ns-3's contrib.
#pragma once

#include <nicsim/ns3.hpp>
