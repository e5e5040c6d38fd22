#include "images/image_model.h"

#include <algorithm>

#include "images/image_steps.h"
#include "images/ultralytics.h"
#include "mi/graph/input_sizes.h"
#include "mi/graph/ports.h"
#include "mi/io/excerpt.h"
#include "mi/io/preprocessing.h"
#include "mi/ops/infer.h"

namespace mi::huggingface {
namespace {

constexpr int64_t sample_side = 640;

Status check_inputs(const Graph& graph) {
  const Ports inputs = ports_of(graph, graph.inputs());
  if (inputs.empty()) return unsupported("the graph has no input for an image");
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value& input = *inputs[i];
    const bool is_image = i == 0 && rank_of(input) == 4 && is_floating(input.type.dtype);
    const bool is_mask = i == 1 && rank_of(input) == 3 && input.name == "pixel_mask";
    if (is_image || is_mask) continue;
    return unsupported("cannot make the input {} ({}) from an image; import with --task tensors",
                       excerpt(input.name), input.type);
  }
  return {};
}

ImageHead head_by_configuration(const Folder& folder) {
  if (folder.has_architecture("ForObjectDetection")) return ImageHead::boxes;
  if (folder.has_architecture("Model")) return ImageHead::features;
  const bool classifies = folder.has_architecture("ForImageClassification") ||
                          folder.has_architecture("WithTeacher") ||
                          timm_settings(folder).is_object();
  return classifies ? ImageHead::class_scores : ImageHead::none;
}

ImageHead head_by_outputs(const Graph& graph) {
  // Boxes are only a part of what a segmenter gives.
  if (!check_inputs(graph).ok() || find_output(graph, "pred_masks")) return ImageHead::none;
  if (find_output(graph, "pred_boxes") || metadata_of(graph, "task") == "detect")
    return ImageHead::boxes;
  if (const ValueId logits = find_output(graph, "logits")) {
    return rank_of(graph.value(logits)) == 2 ? ImageHead::class_scores : ImageHead::none;
  }
  for (const std::string_view name : {"image_embeds", "pooler_output", "last_hidden_state"}) {
    if (find_output(graph, name)) return ImageHead::features;
  }
  return ImageHead::none;
}

/// A model of both images and texts may come with a file for each half.
Result<Graph> import_vision_half(const Folder& folder, std::string_view export_task) {
  return folder.import_graph({"vision_model", "model"}, export_task);
}

}  // namespace

Fit fit_of_head(const Folder& folder, ImageHead head) {
  if (!describes_images(folder)) return Fit::none;
  const Result<Graph> graph = import_vision_half(folder, "");
  return head == (graph.ok() ? head_by_outputs(*graph) : head_by_configuration(folder))
             ? Fit::guess
             : Fit::if_asked;
}

Result<Graph> import_image_graph(const Folder& folder, std::string_view export_task) {
  MI_ASSIGN(Graph graph, import_vision_half(folder, export_task));
  MI_TRY(check_inputs(graph));
  MI_ASSIGN(std::vector<std::string> names, read_class_names(graph));
  for (const Json& name : folder.config()["label_names"].items()) {
    names.push_back(name.text().value_or(""));
  }
  if (!names.empty()) graph.set_metadata("labels", join(names, "\n"));
  MI_TRY(add_labels(folder, graph));
  return graph;
}

std::optional<Shape> fixed_size(const Graph& graph) {
  const Dims& dims = *graph.value(graph.inputs()[0]).type.shape;
  if (!dims[2].is_number() || !dims[3].is_number()) return std::nullopt;
  return Shape{dims[2].number(), dims[3].number()};
}

ValueId find_output(const Graph& graph, std::string_view name) {
  const ValueId id = graph.find_value(name);
  return graph.value(id).is_output && is_floating(graph.value(id).type.dtype) ? id : ValueId();
}

Result<ModelBundle> bundle_image_model(Graph graph, std::vector<ValueId> outputs,
                                       const std::string& steps) {
  MI_TRY(graph.set_outputs(std::move(outputs)));
  graph.set_metadata("preprocess", steps);
  return ModelBundle::of(std::move(graph));
}

Result<Dims> sample_output(const Graph& graph, const std::string& steps) {
  MI_ASSIGN(const Preprocessing parsed, Preprocessing::parse(steps));
  MI_ASSIGN(const ImagePlacement placement, place_image({sample_side, sample_side}, parsed));
  const Value& input = graph.value(graph.inputs()[0]);
  const Shape usual = {1, 3, placement.canvas.height, placement.canvas.width};
  Shape shape;
  for (const Dim& dim : *input.type.shape) {
    shape.push_back(dim.is_number() ? dim.number() : usual[shape.rank()]);
  }
  Graph sample = graph.clone();
  MI_TRY(fix_input_sizes(sample, {}, {{input.name, shape}}));
  MI_TRY(infer_graph(sample));
  return sample.value(sample.outputs()[0]).type.shape.value_or(Dims());
}

}  // namespace mi::huggingface
