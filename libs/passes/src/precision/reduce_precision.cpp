#include <algorithm>
#include <cmath>

#include "mi/core/convert.h"
#include "mi/core/names.h"
#include "mi/graph/bodies.h"
#include "mi/ops/half_panels.h"
#include "mi/ops/infer.h"
#include "mi/ops/quantization.h"
#include "mi/passes/precision.h"
#include "passes.h"
#include "precision/weights.h"

namespace mi {
namespace {

using namespace passes;
using kernels::Filter;

Filter filter_of(const Graph& graph, const Node& layer) {
  const Attributes& attributes = layer.attributes;
  if (layer.op == "Linear") {
    return {graph.value(layer.input(1)).constant->shape()[1], attributes.integer("features")};
  }
  return {graph.value(layer.input(0)).type.shape->back().number(),
          attributes.integer("output_channels"), attributes.integer("group"),
          Shape(attributes.integers("kernel_shape")).element_count()};
}

/// In ONNX's order. Linear's panels are those of a filter with one tap.
Result<Tensor> unpacked(const Constant& packed, const Filter& filter) {
  MI_ASSIGN(const Tensor panels, packed.load());
  MI_ASSIGN(Tensor weights,
            Tensor::allocate(DataType::float32,
                             {filter.output_channels, filter.group_inputs(), filter.taps}));
  unpack_filter(filter, panels.data<float>(), weights.mutable_data<float>());
  return weights;
}

Constant in_bf16(const Constant& source, const Filter& filter) {
  const Shape shape = word_panels_shape(filter, 2);
  return {DataType::bfloat16, shape, [=]() -> Result<Tensor> {
            MI_ASSIGN(const Tensor weights, unpacked(source, filter));
            MI_ASSIGN(const Tensor rounded, convert(weights, DataType::bfloat16));
            MI_ASSIGN(Tensor packed, Tensor::allocate(DataType::bfloat16, shape));
            pack_words(filter, rounded.data<uint16_t>(), packed.mutable_data<uint16_t>());
            return packed;
          }};
}

void gather_node_names(const Graph& graph, std::vector<std::string>& names) {
  for (const NodeId id : graph.nodes()) {
    const Node& node = graph.node(id);
    names.push_back(node.name);
    names.insert(names.end(), node.absorbed.begin(), node.absorbed.end());
    for (const auto& [attribute, body] : bodies_of(node)) {
      gather_node_names(*body, names);
    }
  }
}

/// A smaller table may hold anything, such as exact coordinates.
bool is_embedding(const Shape& table) {
  constexpr int64_t least_elements = 1 << 16;
  constexpr int64_t least_width = 32;
  return table.element_count() >= least_elements && table[1] >= least_width;
}

enum class Form { unchanged, bf16, int8, blocks_of_8_bits, blocks_of_4_bits };

std::string operator_for(Form form, const Node& layer) {
  const std::string family = layer.op == "Linear" ? "Linear" : "Conv";
  return family + (form == Form::bf16 ? "BF16" : form == Form::int8 ? "Int8" : "Blockwise");
}

class Reducer {
 public:
  Reducer(Graph& graph, const PrecisionOptions& options) : graph_(graph), options_(options) {}

  Result<int64_t> run() {
    // Tables go last, so that each finds the layer that it is tied to.
    std::vector<NodeId> tables;
    for (const NodeId id : graph_.nodes()) {
      const Node node = graph_.node(id);
      if (!is_rewritable(graph_, node) || is_kept(node)) continue;
      if (node.op == "Gather" || node.op == "GatherPanels") {
        tables.push_back(id);
      } else {
        MI_TRY(visit(id, node).context("{}", describe(node)));
      }
    }
    for (const NodeId id : tables) {
      const Node node = graph_.node(id);
      MI_TRY(reduce_table(id, node).context("{}", describe(node)));
    }
    return layers_;
  }

 private:
  struct Added {
    Form form;
    PackedWeights packed;
    /// The weight, then its parameters.
    std::vector<ValueId> values;
  };

  bool is_kept(const Node& node) const {
    return std::ranges::any_of(options_.keep, [&](const std::string& name) {
      return name == node.name || std::ranges::count(node.absorbed, name) > 0;
    });
  }

  Status visit(NodeId id, const Node& node) {
    if (is_reducible_layer(graph_, node)) return reduce_layer(id, node);
    for (const auto& [attribute, body] : bodies_of(node)) {
      Graph copy = body->clone();
      MI_TRY(infer_graph(copy));
      MI_ASSIGN(const int64_t layers, Reducer(copy, {options_.precision, options_.keep}).run());
      layers_ += layers;
      MI_TRY(set_body(graph_, id, attribute, std::move(copy)));
    }
    return {};
  }

  Form form_for(const Node& layer, const Filter& filter) const {
    if (!fits_words(filter)) return Form::unchanged;
    if (options_.precision == Precision::bf16) return Form::bf16;
    // A language model's last product is its most fragile: a few of its inputs are hundreds of
    // times the size of the rest, and every error reaches the result.
    const bool is_linear = layer.op == "Linear";
    if (is_linear && projects_onto_vocabulary(filter.input_channels, filter.output_channels))
      return Form::blocks_of_8_bits;
    if (is_linear && options_.precision == Precision::int4) return Form::blocks_of_4_bits;
    // A network's narrow first layers gain least from int8, and cause most of its error: their
    // channels differ widely in size, and too few of them share the work to hide a coarse one.
    constexpr int64_t most_fragile_channels = 64;
    const bool is_fragile = !is_linear && filter.input_channels <= most_fragile_channels;
    return suits_int8(filter) && !is_fragile ? Form::int8 : Form::bf16;
  }

  /// Nothing if the weights have no such form.
  static Result<std::optional<PackedWeights>> narrow(const Constant& source, const Filter& filter,
                                                     Form form) {
    if (form == Form::bf16) return std::optional(PackedWeights{in_bf16(source, filter)});
    MI_ASSIGN(const Tensor tensor, unpacked(source, filter));
    const std::span<const float> weights = tensor.values<float>();
    if (!std::ranges::all_of(weights, [](float weight) { return std::isfinite(weight); }))
      return std::optional<PackedWeights>();
    // The last block is stored whole, so a size that divides the channels saves more than it costs.
    const int64_t long_block = filter.input_channels % 128 == 64 ? 64 : 128;
    MI_ASSIGN(PackedWeights packed, form == Form::int8 ? pack(quantize_channels(filter, weights))
                                    : form == Form::blocks_of_8_bits
                                        ? pack(quantize_blocks(filter, weights, 8, long_block))
                                        : pack(quantize_blocks(filter, weights, 4, 32)));
    return std::optional(std::move(packed));
  }

  Added add_constants(const std::string& name, Form form, const PackedWeights& packed) {
    static constexpr std::string_view roles[] = {"scales", "zero_points", "sums"};
    Added added{form, packed, {graph_.add_constant(name + "'", packed.weight)}};
    for (size_t i = 0; i < packed.parameters.size(); ++i) {
      const Tensor& parameter = packed.parameters[i];
      added.values.push_back(
          parameter.defined() ? graph_.add_constant(fmt::format("{}/{}", name, roles[i]), parameter)
                              : ValueId());
    }
    return added;
  }

  Status reduce_layer(NodeId id, const Node& layer) {
    const Filter filter = filter_of(graph_, layer);
    const Form form = form_for(layer, filter);
    if (form == Form::unchanged) return {};
    const ValueId source = layer.input(1);
    const std::tuple key(source, filter.input_channels, filter.output_channels, filter.groups);
    if (!weights_.contains(key)) {
      MI_ASSIGN(const auto packed, narrow(*graph_.value(source).constant, filter, form));
      if (!packed) return {};
      weights_.emplace(key, add_constants(graph_.value(source).name, form, *packed));
    }
    const Added& added = weights_.at(key);

    std::vector<ValueId> inputs{layer.input(0), added.values[0], layer.input(2), layer.input(3)};
    inputs.insert(inputs.end(), added.values.begin() + 1, added.values.end());
    Attributes attributes = layer_attributes(layer.attributes, filter, added.packed);
    attributes.erase("features");
    attributes.erase("layout");
    if (form == Form::blocks_of_4_bits) attributes.set("int8_activations", int64_t{1});
    const auto range = options_.input_ranges.find(layer.name);
    if (form == Form::int8 && range != options_.input_ranges.end()) {
      set_quantization(attributes, "input",
                       kernels::Quantization::covering(range->second.low, range->second.high));
    }
    ++layers_;
    MI_TRY(replace(id, layer, operator_for(form, layer), inputs, layer.outputs, attributes));
    retire(source, added.values[0]);
    return {};
  }

  /// A tied table goes on reading its layer's weight, if that is now bfloat16 or 8-bit blocks, or
  /// has been kept as it was. Otherwise it is reduced as any table is.
  Status reduce_tied_table(NodeId id, const Node& gather) {
    const ValueId source = gather.input(0);
    const Value& weight = graph_.value(source);
    const Filter filter{gather.attributes.integer("input_channels"),
                        gather.attributes.integer("output_channels")};
    const auto is_layer = [&](const Use& use) { return graph_.node(use.node).op == "Linear"; };
    if (!is_constant(weight) || !is_float32(weight) || std::ranges::any_of(weight.uses, is_layer))
      return {};
    const auto found = weights_.find({source, filter.input_channels, filter.output_channels, 1});
    const Form form = found != weights_.end() ? found->second.form : Form::unchanged;
    if (form == Form::blocks_of_8_bits) {
      const std::vector<ValueId>& shared = found->second.values;
      MI_TRY(replace(id, gather, "GatherBlockwise",
                     {shared[0], gather.input(1), shared[1], shared[2]}, gather.outputs,
                     layer_attributes({}, filter, found->second.packed)));
      retire(source, shared[0]);
      return {};
    }
    if (!is_embedding({filter.output_channels, filter.input_channels})) return {};
    ValueId& narrowed = tables_[source];
    if (form == Form::bf16) narrowed = found->second.values[0];
    if (!narrowed) {
      narrowed = graph_.add_constant(weight.name + "'", in_bf16(*weight.constant, filter));
    }
    MI_TRY(replace(id, gather, gather.op, {narrowed, gather.input(1)}, gather.outputs,
                   gather.attributes));
    retire(source, narrowed);
    return {};
  }

  /// An embedding table becomes bfloat16: few of its rows are read, so it costs space but no time.
  Status reduce_table(NodeId id, const Node& gather) {
    if (gather.op == "GatherPanels") return reduce_tied_table(id, gather);
    const ValueId source = gather.input(0);
    const Value& table = graph_.value(source);
    if (!is_constant(table) || !is_float32(table) || rank_of(table) != 2) return {};
    const Constant contents = *table.constant;
    const Shape shape = contents.shape();
    if (gather.attributes.integer("axis") != 0 || !is_embedding(shape)) return {};
    ValueId& narrowed = tables_[source];
    if (!narrowed) {
      const auto load = [contents]() -> Result<Tensor> {
        MI_ASSIGN(const Tensor floats, contents.load());
        return convert(floats, DataType::bfloat16);
      };
      narrowed = graph_.add_constant(table.name + "'", {DataType::bfloat16, shape, load});
    }
    const ValueId rows = graph_.add_value(gather.name + "/rows");
    MI_TRY(replace(id, gather, "Gather", {narrowed, gather.input(1)}, {rows}, gather.attributes));
    MI_TRY(add_inferred(graph_, gather.name + "/Cast", "Cast", {rows}, gather.outputs,
                        {{"to", static_cast<int64_t>(DataType::float32)}}));
    retire(source, narrowed);
    return {};
  }

  Status replace(NodeId id, const Node& old, const std::string& op,
                 const std::vector<ValueId>& inputs, const std::vector<ValueId>& outputs,
                 const Attributes& attributes) {
    MI_TRY(graph_.remove_node(id));
    MI_ASSIGN(const NodeId added, add_inferred(graph_, old.name, op, inputs, outputs, attributes));
    return graph_.set_absorbed(added, old.absorbed);
  }

  /// The heir takes the weight's name once nothing reads the weight.
  void retire(ValueId weight, ValueId heir) {
    const std::string name = graph_.value(weight).name;
    remove_if_unused(graph_, weight);
    static_cast<void>(graph_.rename(heir, name));
  }

  Graph& graph_;
  const PrecisionOptions& options_;
  int64_t layers_ = 0;
  std::map<std::tuple<ValueId, int64_t, int64_t, int64_t>, Added> weights_;
  std::map<ValueId, ValueId> tables_;
};

}  // namespace

bool is_reducible_layer(const Graph& graph, const Node& node) {
  const Value& x = graph.value(node.input(0));
  const Value& weight = graph.value(node.input(1));
  if (!is_constant(weight) || !is_float32(weight) || weight.constant->byte_size() == 0)
    return false;
  if (node.op == "Linear") return node.attributes.text("layout") == "panels16";
  return node.op == "ConvNHWC" && rank_of(x) > 0 && x.type.shape->back().is_number();
}

Result<int64_t> reduce_precision(Graph& graph, const PrecisionOptions& options) {
  std::vector<std::string> known;
  gather_node_names(graph, known);
  for (const std::string& name : options.keep) {
    if (std::ranges::count(known, name) == 0) return unknown_name("node", name, known);
  }
  if (options.precision == Precision::f32) return int64_t{0};
  MI_TRY(restore_float_panels(graph));
  MI_TRY(infer_graph(graph));
  return Reducer(graph, options).run();
}

}  // namespace mi
