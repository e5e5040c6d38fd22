#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "pattern.h"

namespace mi::passes {

using Ints = std::vector<int64_t>;

/// Makes the elements of a float32 weight from those of another.
using Derivation = std::function<void(const float* source, float* result)>;

/// A constant that is derived each time that it is loaded.
Constant derived_constant(const Constant& source, const Shape& shape, Derivation fill);

/// A weight times a factor for each output channel.
struct ScaledWeight {
  Constant source;
  /// How many neighbouring elements have one channel.
  int64_t run;
  std::vector<double> factors;
  /// The largest magnitude in each channel of the source.
  std::vector<float> largest;
};

/// Builds what replaces the root of a match. Each new node is inferred as it is added, and one
/// that does not infer makes the replacement decline, so a rule need not check what the shape rules
/// do. What a rule has added before declining is removed.
class Rewriter {
 public:
  /// The weights that earlier rewrites have made.
  struct Derived {
    std::map<std::pair<ValueId, std::string>, ValueId> by_source_and_recipe;
    std::map<ValueId, ScaledWeight> scaled;
  };

  Rewriter(Graph& graph, NodeId root, Derived& derived)
      : graph_(graph), root_(root), derived_(derived) {}
  Rewriter(const Rewriter&) = delete;
  Rewriter& operator=(const Rewriter&) = delete;
  ~Rewriter();

  const Graph& graph() const { return graph_; }

  /// A new constant, named after `source` or else after the root.
  ValueId constant(Constant contents, ValueId source = {});
  ValueId constant(const Ints& numbers) { return constant(Tensor::vector(numbers)); }

  /// A `derived_constant` of `source`. Readers of one source that give the same `recipe` share it.
  ValueId derive(ValueId source, const std::string& recipe, const Shape& shape, Derivation fill);

  std::map<ValueId, ScaledWeight>& scaled_weights() { return derived_.scaled; }

  /// The output of a new node.
  ValueId add(std::string op, const std::vector<ValueId>& inputs, Attributes attributes = {});

  /// Makes a new node produce the root's first output. Declines if the root's other outputs are
  /// used, or if the type would change.
  bool replace(std::string op, const std::vector<ValueId>& inputs, Attributes attributes = {});

  /// Makes the root's readers read `value`, which has the same contents.
  bool replace_with(ValueId value);

  /// Makes the readers of another output of the root read `value`, which has the same contents.
  void redirect(size_t output, ValueId value);

  /// Says that the next new node carries on the work of `source`, and so takes its name. Otherwise
  /// the last one takes the root's. That node also records the names of those that are merged.
  void continue_from(const Node& source) { inherited_name_ = source.name; }

 private:
  bool is_replaceable() const;
  /// Removes the root and whatever only it needed, and passes their names on.
  void retire_root(NodeId heir);

  Graph& graph_;
  NodeId root_;
  Derived& derived_;
  std::vector<ValueId> added_;
  /// New constants, and the names of those that they were made from.
  std::vector<std::pair<ValueId, std::string>> successors_;
  std::string inherited_name_;
  NodeId heir_;
  bool failed_ = false;
};

/// A rewrite: where `pattern` fits, `apply` checks its guard, and replaces the root or says false.
struct Rule {
  std::string_view pattern;
  bool (*apply)(Rewriter& rewriter, const Match& match);
};

using Rules = std::span<const Rule>;

/// Applies rules until none fits. At each node the earlier rule wins.
Status apply_rules(Graph& graph, std::initializer_list<Rules> rule_sets);

/// For a pass that edits the graph by itself: adds a node, and infers its outputs.
Result<NodeId> add_inferred(Graph& graph, const std::string& name, const std::string& op,
                            const std::vector<ValueId>& inputs, const std::vector<ValueId>& outputs,
                            const Attributes& attributes);

/// Removes a value that nothing needs, its producer, and so on upwards. Gives the nodes' names.
std::vector<std::string> remove_if_unused(Graph& graph, ValueId id);

inline int64_t rank_of(const Value& value) {
  return value.type.shape ? std::ssize(*value.type.shape) : -1;
}

inline bool is_float32(const Value& value) { return value.type.dtype == DataType::float32; }

/// Whether the two provably have the same shape.
inline bool same_shape(const Value& a, const Value& b) {
  return a.type.shape && a.type.shape == b.type.shape;
}

/// The contents of a small integer constant.
std::optional<Ints> integers_of(const Value& value);

}  // namespace mi::passes
