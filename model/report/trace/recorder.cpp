#include "report/trace/recorder.hpp"

namespace nicsim {

MessageRecorder::MessageRecorder(World& world) : ledger_(world.ledger) {
  for (const TrafficConfig& traffic : world.config.traffic) {
    records_.stream_names.push_back(traffic.name);
  }
  records_.place_names.assign(kPlaceNames.begin(), kPlaceNames.end());
  world.ledger.observe_all(
      [this](const Message& message, Time when, bool lost) { add(message, when, lost); });
}

void MessageRecorder::add(const Message& message, Time when, bool lost) {
  const Flow& flow = *message.flow;
  const std::size_t row = records_.stream.size();
  records_.stream.push_back(flow.stream);
  records_.flow.push_back(flow.index);
  records_.sequence.push_back(message.sequence);
  records_.payload.push_back(message.payload);
  records_.start.push_back(message.origin);
  records_.end.push_back(when);
  records_.dropped_at.push_back(lost ? static_cast<std::int8_t>(message.lost_in)
                                     : Records::kDelivered);
  records_.measured.push_back(static_cast<std::uint8_t>(ledger_.measures(when)));
  if (lost) return;
  const std::size_t stages = ledger_.transmits(flow) ? kStages : kReceiveStages;
  for (std::size_t i = 0; i < stages; ++i) {
    if (message.stages[i] == 0s) continue;
    stages_[i].resize(row);
    stages_[i].push_back(message.stages[i]);
  }
}

Records MessageRecorder::take() && {
  for (std::size_t i = 0; i < kStages; ++i) {
    if (stages_[i].empty()) continue;
    stages_[i].resize(records_.stream.size());
    records_.stages.push_back({std::string(kStageNames[i]), std::move(stages_[i])});
  }
  return std::move(records_);
}

}  // namespace nicsim
