#pragma once

#include <map>

#include "mi/diagnose/precision.h"
#include "mi/runtime/session.h"

namespace mi {

/// Runs samples through a float32 model and its reduced form, and adds up their differences.
class PrecisionComparison : private StepObserver {
 public:
  /// The layers of `layered` are those of `exact`, one for one. It must outlive the comparison.
  PrecisionComparison(const Engine& exact, const Graph& layered, const Engine& reduced)
      : layered_(layered), exact_(exact), reduced_(reduced) {}

  Status add(std::span<const Tensor> inputs);
  PrecisionReport report() const;

 private:
  struct Sums {
    void add(std::span<const float> expected, std::span<const float> found);
    Deviation deviation(const std::string& name, const std::string& op) const;

    double expected_squares = 0;
    double found_squares = 0;
    double difference_squares = 0;
    double largest = 0;
  };

  struct Layer {
    const Node* node = nullptr;
    /// By slot: the weight and its parameters.
    std::vector<Tensor> constants;
    Sums sums;
  };

  Status before(const Step& step, Call& call) override;
  Status after(const Step& step, Call& call) override;
  /// Null if the step's node was not reduced.
  Result<Layer*> layer_for(const Step& step);

  const Graph& layered_;
  Session exact_;
  Session reduced_;
  int64_t samples_ = 0;
  /// By position.
  std::map<size_t, Sums> outputs_;
  std::map<NodeId, Layer> layers_;
  /// What the reduced layer made of the inputs of the step at hand.
  Tensor layer_output_;
};

}  // namespace mi
