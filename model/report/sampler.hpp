// Cuts a run into intervals, for any number of readers who each have their own.
#pragma once

#include <deque>
#include <memory>

#include "host/world.hpp"
#include "nicsim/sample.hpp"

namespace nicsim {

struct SampleKeys;

class Sampler {
 public:
  explicit Sampler(World& world) : world_(world) {}

  /// At time zero. Returns the reader's number.
  std::size_t add_reader();
  /// Since that reader's last.
  Sample take(std::size_t reader);

 private:
  struct Reader {
    std::shared_ptr<const Reading> since;
    std::vector<Tally> streams;  ///< What other readers have taken from the ledger meanwhile.
  };

  World& world_;
  std::vector<Reader> readers_;
  std::shared_ptr<const SampleKeys> keys_;
};

}  // namespace nicsim
