// When a history and a survey look at a run depends on its duration. A run that finds its own
// duration keeps a pair for each that it could have, and so ends with what a plain run would have.
#pragma once

#include <list>

#include "host/history.hpp"
#include "host/survey.hpp"

namespace nicsim {

struct Watch {
  Duration duration;
  History history;
  Survey survey;
};

class Watches {
 public:
  explicit Watches(const Config& config);

  /// That of the shortest duration which the run may still have.
  [[nodiscard]] const Watch& present() const { return all_.front(); }
  [[nodiscard]] bool has_longer() const { return all_.size() > 1; }
  [[nodiscard]] std::list<Watch>& all() { return all_; }
  /// The one that wants its next moment first, or null if none does by then.
  [[nodiscard]] Watch* due_by(Time time);

  /// The run goes on beyond the present duration.
  void drop_present() { all_.pop_front(); }
  /// It does not.
  void drop_longer() { all_.erase(std::next(all_.begin()), all_.end()); }

 private:
  std::list<Watch> all_;
};

}  // namespace nicsim
