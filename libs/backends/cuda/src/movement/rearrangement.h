#pragma once

#include "movement/view.h"

namespace mi::cuda {

/// Follows neighbouring nodes that only move elements, or turn them by RoPE.
class Rearrangement {
 public:
  static constexpr size_t most_nodes = 16;

  /// Whether a node of this operator may be one of them.
  static bool knows(const Node& node);

  Status append(const Node& node);

  /// Whether one of the nodes makes these elements.
  bool makes(const Operand& operand) const { return piece_of(operand) != nullptr; }
  /// In terms of what exists before the first node. It fails for the result of a Concat.
  Result<View> view_of(const Operand& input) const;

  /// Of a step whose nodes have all been appended.
  Status launch(Step& step) const;

 private:
  /// A node's output, or a part of a Concat's, and where it goes if it has to be written.
  struct Piece {
    const Node* node;
    View view;
    Region place;
  };

  const Piece* piece_of(const Operand& operand) const;
  Status append_parts(const Node& node);

  std::vector<Piece> pieces_;
};

}  // namespace mi::cuda
