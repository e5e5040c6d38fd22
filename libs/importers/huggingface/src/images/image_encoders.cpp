// The tasks classify and embed, for images.

#include <cmath>

#include "encoders/encoder.h"
#include "images/image_model.h"
#include "images/image_steps.h"
#include "images/ultralytics.h"

namespace mi::huggingface {
namespace {

bool is_yolo_classifier(const Graph& graph) { return metadata_of(graph, "task") == "classify"; }

Fit fit_image_classifier(const Folder& folder) {
  if (!folder.is_lone_file()) return fit_of_head(folder, ImageHead::class_scores);
  const Result<Graph> graph = folder.import_graph({"model"}, "");
  return graph.ok() && is_yolo_classifier(*graph) ? Fit::if_asked : Fit::none;
}

/// The scores are those of transformers' pipeline "image-classification".
Result<ModelBundle> read_image_classifier(const Folder& folder) {
  constexpr std::string_view export_task = "image-classification";
  MI_ASSIGN(Graph graph, import_image_graph(folder, export_task));
  MI_ASSIGN(const ValueId scores, find_scores(graph, 2, export_task));
  const bool is_each_alone =
      folder.config()["problem_type"].text() == "multi_label_classification" ||
      graph.value(scores).type.shape->back() == 1;
  std::string activation = is_each_alone ? "sigmoid" : "softmax";
  std::string steps;
  if (is_yolo_classifier(graph)) {
    const Shape size = fixed_size(graph).value_or(exported_size(graph));
    steps = size[0] == size[1] ? fmt::format("resize={0},crop={0}", size[0])
                               : fmt::format("resize={}x{}", size[0], size[1]);
    activation = "identity";
  } else {
    MI_ASSIGN(steps, read_image_steps(folder));
  }
  MI_ASSIGN(ModelBundle bundle, bundle_image_model(std::move(graph), {scores}, steps));
  bundle.settings.set("activation", std::move(activation));
  return bundle;
}

Fit fit_image_embedder(const Folder& folder) { return fit_of_head(folder, ImageHead::features); }

/// The patches of a square image make a square, so any further token is a class token.
bool has_class_token(const Dim& tokens) {
  if (!tokens.is_number()) return true;
  const int64_t side = std::llround(std::sqrt(tokens.number()));
  return side * side != tokens.number();
}

Result<ModelBundle> read_image_embedder(const Folder& folder) {
  constexpr std::string_view export_task = "feature-extraction";
  MI_ASSIGN(Graph graph, import_image_graph(folder, export_task));
  MI_ASSIGN(const std::string steps, read_image_steps(folder));
  ValueId output;
  for (const std::string_view name : {"image_embeds", "pooler_output", "last_hidden_state"}) {
    if (!output) output = find_output(graph, name);
  }
  if (!output) {
    return invalid("no output holds features; export with --task {}, or import with --task tensors",
                   export_task);
  }
  MI_ASSIGN(ModelBundle bundle, bundle_image_model(std::move(graph), {output}, steps));
  MI_ASSIGN(const Dims dims, sample_output(bundle.graphs[0].graph, steps));
  if (dims.size() == 3) {
    bundle.settings.set("pooling",
                        std::vector<std::string>{has_class_token(dims[1]) ? "cls" : "mean"});
  }
  return bundle;
}

MI_REGISTER_TASK_READER({"classify", "image", fit_image_classifier, read_image_classifier});
MI_REGISTER_TASK_READER({"embed", "image", fit_image_embedder, read_image_embedder});

}  // namespace
}  // namespace mi::huggingface
