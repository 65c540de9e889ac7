// How a loss shows on a real host, in words.
#pragma once

#include <string>

#include "host/measurement.hpp"

namespace nicsim {

/// The counters that a drop at this place may raise.
std::vector<Counter> counters_of(Place place, const Config& config);

/// The place with the most.
Place worst_of(const EnumArray<Place, std::int64_t, kPlaces>& drops);

/// Such as "The socket overflows (UdpRcvbufErrors)".
std::string symptom(const Measurement& m, const TrafficConfig& traffic, Place place);

/// Where TCP has lost most of a stream's segments, as a clause. Empty if it has lost none.
std::string where_tcp_loses(const Measurement& m, std::size_t stream);

}  // namespace nicsim
