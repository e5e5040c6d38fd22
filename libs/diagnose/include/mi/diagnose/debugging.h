#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "mi/driver/load_model.h"
#include "mi/runtime/engine.h"

namespace mi {

/// Changes to a model, by the names and meanings that its source has.
struct ModelEdits {
  /// Tensors to add to the outputs.
  std::vector<std::string> dumps;
  /// Each is "WEIGHT=FILE".
  std::vector<std::string> weights;
};

/// `load_model`, with the edits made before any rewrite. The nodes in `to_disable` are kept fit for
/// `EngineOptions::disabled`.
Result<Graph> load_edited_model(const std::string& path, LoadOptions options,
                                const ModelEdits& edits,
                                const std::vector<std::string>& to_disable);

/// Both searches run the graph one node at a time, holding only the values that are still to be
/// read. They give one line on the first node at fault, or nothing. A node with a body counts as
/// one.
using Finding = std::optional<std::string>;

/// Finds the first node that makes a NaN or an infinity.
Result<Finding> find_non_finite(const Graph& graph, const std::shared_ptr<const Backend>& backend,
                                const EngineOptions& options, std::span<const Tensor> inputs);

struct Comparison {
  std::shared_ptr<const Backend> backend;
  /// Each node runs on both backends with the same inputs, so rounding does not add up.
  std::shared_ptr<const Backend> reference;
  /// In place of the defaults, which follow the precision and the magnitude of each output.
  std::optional<double> relative_tolerance;
  std::optional<double> absolute_tolerance;
};

/// Finds the first node on whose outputs two backends disagree.
Result<Finding> find_disagreement(const Graph& graph, const Comparison& comparison,
                                  const EngineOptions& options, std::span<const Tensor> inputs);

}  // namespace mi
