#pragma once

#include <memory>
#include <string_view>

#include "nicsim/result.hpp"

namespace nicsim {

struct SampleData;

/// A result's figures for one interval of a run, and the state of each queue, CPU, socket, thread
/// and RSS bucket at its end. A figure is worked out when it is asked for, so a sample is cheap.
class Sample {
 public:
  explicit Sample(std::shared_ptr<const SampleData> data) : data_(std::move(data)) {}

  [[nodiscard]] bool has(std::string_view key) const;
  /// Throws std::out_of_range if it has no such figure.
  [[nodiscard]] Value at(std::string_view key) const;
  /// The figure as a number, or NaN if it is null.
  [[nodiscard]] double number(std::string_view key) const;
  /// All of them.
  [[nodiscard]] Result figures() const;

 private:
  friend class Series;

  std::shared_ptr<const SampleData> data_;
};

}  // namespace nicsim
