#include "mi/vendor/work.h"
#include "workload.h"

namespace mi::bench {
namespace {

std::optional<GemmShape> shape_of(const vendor::Work& work) {
  if (const auto* product = std::get_if<vendor::BatchedGemm>(&work)) return product->shape;
  const auto* convolution = std::get_if<vendor::Convolution>(&work);
  if (convolution == nullptr || convolution->filter.groups != 1) return std::nullopt;
  const auto& [images, filter, finish] = *convolution;
  return GemmShape{images.batch * images.window.output_pixels(), filter.output_channels,
                   filter.taps * filter.input_channels};
}

/// A fused step would show the input of its first node and the output of its last.
Status keep_steps_apart(Graph& graph) {
  for (const NodeId id : graph.nodes()) {
    if (const ValueId result = graph.node(id).output(0)) MI_TRY(graph.preserve(result));
  }
  return {};
}

}  // namespace

// Running the model finds the shapes that depend on computed data too.
Result<std::vector<GemmShape>> shapes_in_model(const ModelRequest& request,
                                               const Settings& settings) {
  MI_ASSIGN(Workload workload, Workload::load(request, settings));
  MI_TRY(keep_steps_apart(workload.graph));
  MI_ASSIGN(Session session, workload.start_session({}));
  std::vector<GemmShape> shapes;
  BeforeEachStep note_shape([&](const Step& step, Call& call) {
    const std::string& op = session.engine().graph().node(step.node).op;
    const std::optional<vendor::Work> work = vendor::work_of(op, call.operands());
    if (const auto shape = work ? shape_of(*work) : std::nullopt) shapes.push_back(*shape);
    return Status();
  });
  MI_TRY(workload.run(session, &note_shape));
  if (shapes.empty()) return invalid("{}: the model runs no float32 matrix product", request.path);
  return shapes;
}

}  // namespace mi::bench
