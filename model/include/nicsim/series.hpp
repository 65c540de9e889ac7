#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "nicsim/sample.hpp"
#include "nicsim/units.hpp"

namespace nicsim {

/// A run's figures by interval: a sample's numbers, but for its RSS buckets.
class Series {
 public:
  struct Column {
    std::string key;
    std::vector<double> values;  ///< NaN for null, and while its queue does not exist.
  };

  explicit Series(Duration every) : every_(every) {}

  [[nodiscard]] Duration every() const { return every_; }
  [[nodiscard]] const std::vector<Column>& columns() const { return columns_; }
  void add(const Sample& sample);

 private:
  Duration every_;
  std::size_t rows_ = 0;
  std::vector<Column> columns_;
  std::unordered_map<std::string, std::size_t> index_;
};

}  // namespace nicsim
