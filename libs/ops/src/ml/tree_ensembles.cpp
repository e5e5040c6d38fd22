#include <algorithm>

#include "ml/scores.h"
#include "ml/tree_tables.h"

namespace mi {
namespace {

constexpr int64_t tree_rows_per_task = 128;

struct Ensemble {
  Forest forest;
  PostTransform transform = PostTransform::none;
  /// Added to the first scores.
  std::vector<double> base_values;
  /// Undefined for a regressor.
  Tensor labels;
  /// For two classes that share one score: whether it is a probability rather than a margin.
  bool is_probability = false;

  int64_t columns() const { return labels.defined() ? labels.size() : forest.target_count(); }
};

Status predict(Call& call) {
  const auto& model = call.prepared<Ensemble>();
  const Tensor& x = call.input(0);
  const int64_t features = x.dim(-1);
  if (features < model.forest.feature_count()) {
    return invalid("the trees need {} features, but the input has {}", model.forest.feature_count(),
                   features);
  }
  const int64_t targets = model.forest.target_count();
  const int64_t columns = model.columns();
  const int64_t block = std::min(tree_rows_per_task, count_rows(x));
  const Predictions predictions(call, model.transform, model.labels);
  const auto predict_rows = [&](int64_t begin, int64_t end, std::span<double> scratch) {
    model.forest.score(x.data<double>() + begin * features, features, end - begin, scratch.data());
    const std::span<double> table = scratch.last((end - begin) * columns);
    for (int64_t row = 0; row < end - begin; ++row) {
      const std::span<double> scores = table.subspan(row * columns, columns);
      std::copy_n(&scratch[row * targets], targets, scores.begin());
      std::ranges::transform(model.base_values, scores, scores.begin(), std::plus());
      if (targets < columns) complete_pair(model.is_probability, scores);
    }
    predictions.store(begin, columns, table);
  };
  for_row_blocks(call, block, block * (targets + columns), predict_rows);
  return {};
}

Status infer_targets(Inference& node) {
  return infer_regressor(node, node.attributes().integer("n_targets"));
}

Status infer_ensemble(Inference& node) {
  for (const auto& [name, last] :
       {std::pair{"aggregate_function", static_cast<int>(Aggregate::max)},
        {"post_transform", static_cast<int>(PostTransform::probit)}}) {
    const int64_t choice = node.attributes().integer(name);
    if (choice < 0 || choice > last)
      return invalid("{} must be 0 to {}, not {}", name, last, choice);
  }
  return infer_targets(node);
}

Result<Prepared> prepare_ensemble(const Preparation& node) {
  const Attributes& attributes = node.attributes;
  MI_ASSIGN(TreeTables tables, read_numbered_trees(attributes));
  tables.target_count = attributes.integer("n_targets");
  tables.aggregate = static_cast<Aggregate>(attributes.integer("aggregate_function"));
  auto model = std::make_shared<Ensemble>();
  model->transform = static_cast<PostTransform>(attributes.integer("post_transform"));
  MI_ASSIGN(model->forest, Forest::build(std::move(tables)));
  return model;
}

MI_REGISTER_OPERATOR({
    .name = "TreeEnsemble",
    .signature = "(x: T) -> (y: T)",
    .types = "T: float64",
    .attributes = "aggregate_function: int = 1; post_transform: int = 0; n_targets: int = 1; "
                  "tree_roots: ints; leaf_targetids: ints; leaf_weights: tensor; "
                  "nodes_modes: tensor; nodes_featureids: ints; nodes_splits: tensor; "
                  "nodes_truenodeids: ints; nodes_trueleafs: ints; nodes_falsenodeids: ints; "
                  "nodes_falseleafs: ints; nodes_missing_value_tracks_true: ints?; "
                  "membership_values: tensor?; nodes_hitrates: tensor?",
    .infer = infer_ensemble,
    .forward = predict,
    .prepare = prepare_ensemble,
    .traits = {.batch = {.axis = batching::table_rows, .keeps_bits = batching::always}},
});

/// Completes a classifier or a regressor.
Result<Prepared> finish(Ensemble model, const Attributes& attributes, TreeTables tables) {
  const int64_t bases = std::ssize(model.base_values);
  if (bases > tables.target_count) {
    return invalid("it has {} base values for {} scores", bases, tables.target_count);
  }
  model.transform = post_transform_of(attributes);
  MI_ASSIGN(model.forest, Forest::build(std::move(tables)));
  return std::make_shared<Ensemble>(std::move(model));
}

Result<Prepared> prepare_tree_regressor(const Preparation& node) {
  constexpr std::string_view aggregates[] = {"AVERAGE", "SUM", "MIN", "MAX"};
  const Attributes& attributes = node.attributes;
  MI_ASSIGN(TreeTables tables, read_named_trees(attributes, "target"));
  tables.target_count = attributes.integer("n_targets");
  tables.aggregate = static_cast<Aggregate>(
      std::ranges::find(aggregates, attributes.text("aggregate_function")) - aggregates);
  Ensemble model;
  MI_ASSIGN(model.base_values, read_reals(attributes, "base_values"));
  return finish(std::move(model), attributes, std::move(tables));
}

#define MI_NAMED_TREE_ATTRIBUTES                                                                \
  "nodes_treeids: ints; nodes_nodeids: ints; nodes_modes: strings; nodes_featureids: ints; "    \
  "nodes_truenodeids: ints; nodes_falsenodeids: ints; nodes_missing_value_tracks_true: ints?; " \
  "nodes_values: floats?; nodes_values_as_tensor: tensor?; nodes_hitrates: floats?; "           \
  "nodes_hitrates_as_tensor: tensor?; base_values: floats?; base_values_as_tensor: "            \
  "tensor?; " MI_POST_TRANSFORM

MI_REGISTER_OPERATOR({
    .name = "TreeEnsembleRegressor",
    .signature = "(x: T) -> (y: float32)",
    .types = "T: float64 +int32 +int64",
    .attributes =
        "aggregate_function: string = SUM|AVERAGE|MIN|MAX; n_targets: int = 1; "
        "target_treeids: ints; target_nodeids: ints; target_ids: ints; "
        "target_weights: floats?; target_weights_as_tensor: tensor?; " MI_NAMED_TREE_ATTRIBUTES,
    .infer = infer_targets,
    .forward = predict,
    .prepare = prepare_tree_regressor,
    .traits = {.batch = {.axis = batching::table_rows, .keeps_bits = batching::always}},
});

Status infer_tree_classifier(Inference& node) {
  MI_ASSIGN(const List labels, labels_of(node.attributes()));
  return infer_classifier(node, labels, labels.size());
}

/// ONNX does not say what it means when all leaves vote for one of two classes. Converters mean the
/// second class's score, whichever they name: a probability if no weight is negative and no
/// transform is to make one of it, and otherwise a margin.
void share_one_score(Ensemble& model, const Attributes& attributes, TreeTables& tables) {
  const auto differs = [&](const TreeTables::Vote& vote) {
    return vote.target != tables.votes.front().target || (vote.target != 0 && vote.target != 1);
  };
  if (tables.target_count != 2 || std::ranges::any_of(tables.votes, differs)) return;
  const PostTransform transform = post_transform_of(attributes);
  model.is_probability = transform == PostTransform::none || transform == PostTransform::probit;
  tables.target_count = 1;
  for (TreeTables::Vote& vote : tables.votes) {
    vote.target = 0;
    if (vote.weight < 0) model.is_probability = false;
  }
  if (model.base_values.size() == 2) model.base_values.erase(model.base_values.begin());
}

Result<Prepared> prepare_tree_classifier(const Preparation& node) {
  const Attributes& attributes = node.attributes;
  MI_ASSIGN(TreeTables tables, read_named_trees(attributes, "class"));
  Ensemble model;
  MI_ASSIGN(const List labels, labels_of(attributes));
  model.labels = labels.copy();
  MI_ASSIGN(model.base_values, read_reals(attributes, "base_values"));
  tables.target_count = model.labels.size();
  share_one_score(model, attributes, tables);
  return finish(std::move(model), attributes, std::move(tables));
}

MI_REGISTER_OPERATOR({
    .name = "TreeEnsembleClassifier",
    .signature = "(x: T) -> (label: tensor?, scores: float32?)",
    .types = "T: float64 +int32 +int64",
    .attributes = "classlabels_strings: strings?; classlabels_int64s: ints?; class_treeids: ints; "
                  "class_nodeids: ints; class_ids: ints; class_weights: floats?; "
                  "class_weights_as_tensor: tensor?; " MI_NAMED_TREE_ATTRIBUTES,
    .infer = infer_tree_classifier,
    .forward = predict,
    .prepare = prepare_tree_classifier,
    .traits = {.accepts_unknown = true,
               .batch = {.axis = batching::table_rows, .keeps_bits = batching::always}},
});

}  // namespace
}  // namespace mi
