#include "mi/records/state.h"

#include <algorithm>

#include "inputs/fitting.h"
#include "mi/core/names.h"
#include "mi/graph/ports.h"
#include "mi/io/excerpt.h"

namespace mi {
namespace {

/// The pairs of "OUTPUT=INPUT", in which one "*" on each side may stand for the same text.
class LinkParser {
 public:
  explicit LinkParser(const Graph& graph)
      : graph_(graph),
        outputs_(ports_of(graph, graph.outputs())),
        inputs_(ports_of(graph, graph.inputs())),
        input_index_(index_of(inputs_)) {}

  Status add(std::string_view pair) {
    const size_t equals = pair.find('=');
    if (equals == std::string_view::npos) return usage_error("write it as OUTPUT=INPUT");
    if (const std::optional<size_t> output = find_assigned_port(outputs_, pair)) {
      return add_link(*output, pair.substr(outputs_[*output]->name.size() + 1));
    }
    if (pair.find('*') != std::string_view::npos)
      return add_matches(pair.substr(0, equals), pair.substr(equals + 1));
    return unknown_name("output", pair.substr(0, equals), names_of(outputs_));
  }

  const std::vector<StateLink>& links() const { return links_; }

 private:
  Status add_matches(std::string_view from, std::string_view to) {
    if (std::ranges::count(from, '*') != 1 || std::ranges::count(to, '*') != 1) {
      return usage_error("a pattern has one * on each side, as in present.*=past_key_values.*");
    }
    const std::string_view before = from.substr(0, from.find('*'));
    const std::string_view after = from.substr(before.size() + 1);
    const size_t count = links_.size();
    for (size_t output = 0; output < outputs_.size(); ++output) {
      std::string_view middle = outputs_[output]->name;
      if (!middle.starts_with(before)) continue;
      middle.remove_prefix(before.size());
      if (!middle.ends_with(after)) continue;
      middle.remove_suffix(after.size());
      MI_TRY(add_link(output, std::string(to).replace(to.find('*'), 1, middle)));
    }
    if (links_.size() > count) return {};
    return usage_error("no output matches; the model has {}", list_names(names_of(outputs_)));
  }

  Status add_link(size_t output, std::string_view name) {
    const auto input = input_index_.find(name);
    if (input == input_index_.end()) return unknown_name("input", name, names_of(inputs_));
    return add_state_link(graph_, {output, input->second}, links_);
  }

  const Graph& graph_;
  Ports outputs_;
  Ports inputs_;
  PortIndex input_index_;
  std::vector<StateLink> links_;
};

/// The shape that a state starts with.
struct Start {
  StateLink link;
  DataType dtype = DataType::undefined;
  std::vector<int64_t> sizes;
  Growth growth;

  Result<Tensor> zeros() const {
    if (is_container(dtype)) return Tensor::container(dtype, {});
    MI_ASSIGN(const Shape shape, Shape::checked(sizes));
    return Tensor::zeros(dtype, shape);
  }
};

/// The first size of the one of `inputs` whose first axis has the name of `dim`, or else 1.
int64_t batch_size(const Graph& graph, const Dim& dim, std::span<const Tensor> inputs) {
  for (size_t i = 0; i < inputs.size() && dim.symbol_name(); ++i) {
    const std::optional<Dims>& dims = graph.value(graph.inputs()[i]).type.shape;
    if (!inputs[i].defined() || !dims || dims->empty()) continue;
    if (dims->front().symbol_name() == dim.symbol_name()) return inputs[i].dim(0);
  }
  return 1;
}

Result<Start> start_of(const Graph& graph, StateLink link, std::span<const Tensor> inputs) {
  const Value& input = graph.value(graph.inputs()[link.input]);
  const std::optional<Dims>& produced = graph.value(graph.outputs()[link.output]).type.shape;
  Start start = {link, element_type(input.type)};
  if (start.dtype == DataType::sequence || start.dtype == DataType::optional) return start;
  if (!input.type.shape || !is_numeric(start.dtype)) {
    return invalid("the state \"{}\" is {}; give its first value with -i", input.name, input.type);
  }
  for (const Dim& dim : *input.type.shape) {
    const Dim& size = dim.is_number() || !produced ? dim : (*produced)[start.sizes.size()];
    start.sizes.push_back(size.is_number() ? size.number() : batch_size(graph, dim, inputs));
  }
  start.growth = growth_of(graph, link);
  for (const size_t axis : start.growth.shown) {
    start.sizes[axis] = 0;
  }
  return start;
}

Status fill_zeros(std::span<const Start> starts, std::vector<Tensor>& inputs) {
  for (const Start& start : starts) {
    MI_ASSIGN(inputs[start.link.input], start.zeros());
  }
  return {};
}

bool has_grown(const Start& start, size_t axis, std::span<const Tensor> outputs) {
  const Tensor& next = outputs[start.link.output];
  return std::cmp_equal(next.rank(), start.sizes.size()) && next.dim(axis) > start.sizes[axis];
}

/// Runs the model once, to see which of the open axes grow, and empties those.
Status empty_growing_axes(const Engine& engine, std::span<Start> starts,
                          std::vector<Tensor> inputs) {
  Session trial(engine);
  MI_TRY(fill_zeros(starts, inputs));
  const Result<std::span<const Tensor>> outputs = trial.run(inputs);
  if (outputs.ok()) {
    for (Start& start : starts) {
      for (const size_t axis : start.growth.open) {
        if (has_grown(start, axis, *outputs)) start.sizes[axis] = 0;
      }
    }
    return {};
  }
  // A cache that is not empty may not fit the first record's mask.
  for (Start& start : starts) {
    if (!start.growth.open.empty()) start.sizes[start.growth.open.back()] = 0;
  }
  MI_TRY(fill_zeros(starts, inputs));
  const Result<std::span<const Tensor>> from_empty = trial.run(inputs);
  const auto grows = [&](const Start& start) {
    return start.growth.open.empty() || has_grown(start, start.growth.open.back(), *from_empty);
  };
  return from_empty.ok() && std::ranges::all_of(starts, grows) ? Status() : outputs.status();
}

}  // namespace

Result<std::vector<StateLink>> parse_state_links(const Graph& graph,
                                                 std::span<const std::string> pairs) {
  LinkParser parser(graph);
  for (const std::string& pair : pairs) {
    MI_TRY(parser.add(pair).context("--state {}", pair));
  }
  return parser.links();
}

Status add_states(Session& session, std::span<const StateLink> links) {
  const Graph& graph = session.engine().graph();
  for (const StateLink link : links) {
    MI_TRY(session.add_state(graph.value(graph.outputs()[link.output]).name,
                             graph.value(graph.inputs()[link.input]).name));
  }
  return {};
}

Result<std::vector<Tensor>> with_states(const Session& session, std::span<const StateLink> links,
                                        std::span<const Tensor> outputs) {
  const Graph& graph = session.engine().graph();
  std::vector<Tensor> all(outputs.begin(), outputs.end());
  for (const StateLink link : links) {
    MI_ASSIGN(all[link.output], session.state(graph.value(graph.inputs()[link.input]).name));
  }
  return all;
}

Result<Tensor> initial_state(const Graph& graph, StateLink link) {
  MI_ASSIGN(Start start, start_of(graph, link, {}));
  // A recurrent layer's state is [layers, batch, size] at most, and has one free axis.
  const bool is_cache = start.sizes.size() > 3 || start.growth.open.size() > 1;
  const std::optional<size_t> axis = start.growth.likeliest_axis();
  if (is_cache && axis) start.sizes[*axis] = 0;
  return start.zeros();
}

Status fill_initial_states(const Engine& engine, std::span<const StateLink> links,
                           std::vector<Tensor>& inputs) {
  std::vector<Start> starts;
  for (const StateLink link : links) {
    if (inputs[link.input].defined()) continue;
    MI_ASSIGN(starts.emplace_back(), start_of(engine.graph(), link, inputs));
  }
  const auto is_open = [](const Start& start) { return !start.growth.open.empty(); };
  if (std::ranges::any_of(starts, is_open)) MI_TRY(empty_growing_axes(engine, starts, inputs));
  return fill_zeros(starts, inputs);
}

}  // namespace mi
