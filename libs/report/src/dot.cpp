#include "mi/report/dot.h"

#include <algorithm>
#include <map>
#include <set>

#include "escape.h"
#include "mi/graph/bodies.h"
#include "mi/graph/order.h"
#include "overlays.h"

namespace mi::report {
namespace {

constexpr std::string_view preamble = R"(digraph model {
  graph [compound=true, ranksep=0.22, nodesep=0.3, fontname="Helvetica", fontsize=11];
  node [fontname="Helvetica", fontsize=12, color="#555555", margin="0.14,0.07", height=0.35];
  edge [fontname="Helvetica", fontsize=9, color="#777777", fontcolor="#444444", arrowsize=0.7];
)";

std::string label_of(const Box& box) {
  // A table, because Graphviz spaces plain lines of different sizes badly.
  std::string rows = fmt::format("<tr><td><b>{}</b></td></tr>", label_text(box.title));
  for (const std::string& line : box.lines) {
    rows += fmt::format("<tr><td><font point-size=\"9\">{}</font></td></tr>", label_text(line));
  }
  if (!box.highlight.empty()) {
    rows += fmt::format("<tr><td><font point-size=\"10\"><b>{}</b></font></td></tr>",
                        label_text(box.highlight));
  }
  return fmt::format("<<table border=\"0\" cellspacing=\"0\" cellpadding=\"1\">{}</table>>", rows);
}

/// The boxes of one graph or body, by number, and the arrows between them.
struct Level {
  const Graph& graph;
  /// Gives the types on the arrows: `graph` itself, or a clone with other sizes.
  const Graph& typed;
  Folding folding;
  /// By the index of the node.
  std::vector<std::optional<size_t>> node_boxes;
  std::map<ValueId, size_t> input_boxes;
  /// Only of the outputs that are in bundles.
  std::map<ValueId, size_t> output_boxes;
  std::set<size_t> bundle_boxes;
  /// The values that flow from one box to another: none, for an ordering edge.
  std::map<std::pair<size_t, size_t>, std::set<ValueId>> arrows;
  /// How many arrows carry each value.
  std::map<ValueId, size_t> fan_out;

  const Type& type(ValueId id) const { return typed.value(typed.counterpart(id)).type; }
  size_t rank(ValueId id) const { return type(id).shape ? type(id).shape->size() : 0; }

  void connect(size_t from, size_t to, ValueId value) {
    if (from == to) return;
    std::set<ValueId>& values = arrows[{from, to}];
    if (value && values.insert(value).second) ++fan_out[value];
  }

  /// Whether a value goes everywhere, as an attention mask does.
  bool is_broadcast(ValueId id) const { return fan_out.at(id) > 4; }

  /// The value that says most about an arrow.
  ValueId chief(const std::set<ValueId>& values) const {
    return std::ranges::max(values, {},
                            [&](ValueId id) { return std::pair(!is_broadcast(id), rank(id)); });
  }

  /// The type of the chief value, and what else the arrow stands for.
  std::string arrow_text(size_t from, size_t to, const std::set<ValueId>& values) const {
    const ValueId id = chief(values);
    std::string text = type(id).dtype == DataType::undefined ? "?" : to_string(type(id));
    if (bundle_boxes.contains(from) || bundle_boxes.contains(to)) return text;
    if (values.size() > 1) return fmt::format("{} and {} more", text, values.size() - 1);
    // What leaves a frame comes from its last layer, unless the arrow says otherwise.
    const auto copy = folding.copies.find(graph.value(id).producer);
    if (copy == folding.copies.end() || copy->second.layer == copy->second.count) return text;
    const auto is_within = [&](const Frame& frame) {
      const auto box_of = [&](size_t i) { return *node_boxes[folding.groups[i].nodes[0].index]; };
      return box_of(frame.first) <= std::min(from, to) &&
             std::max(from, to) <= box_of(frame.end - 1);
    };
    if (std::ranges::any_of(folding.frames, is_within)) return text;
    return fmt::format("{} from layer {} of {}", text, copy->second.layer, copy->second.count);
  }
};

class Painter {
 public:
  Painter(const Survey& survey, const DotOptions& options) : survey_(survey), options_(options) {}

  Result<Drawing> paint() {
    MI_ASSIGN(Folding folding, choose_groups());
    if (options_.run != nullptr) plan_.emplace(survey_, *options_.run);
    if (options_.times != nullptr) {
      MI_ASSIGN(heat_, HeatOverlay::create(survey_.graph, *options_.times, folding.groups));
    }
    dot_ = preamble;
    // Collapsed boxes show FLOPs, and plans have sizes, that hold only for the sample.
    if ((plan_ || options_.collapse) && survey_.sample && !survey_.assumptions.empty()) {
      dot_ += fmt::format("  label=<{} {}>;\n", plan_ ? "Planned" : "FLOPs are",
                          label_text(describe_assumptions(survey_)));
    }
    Level level = {survey_.graph, plan_ ? *survey_.sample : survey_.graph, std::move(folding)};
    paint_level(level, options_.around.has_value());
    return Drawing{std::move(dot_ += "}\n"), box_count_};
  }

 private:
  /// Only the default picture is folded: the others have something to say about each node.
  Folding whole(const Graph& graph, const std::vector<NodeId>& nodes) const {
    const bool folds = !options_.all_nodes && !options_.around && options_.times == nullptr &&
                       options_.run == nullptr;
    return folds ? fold(graph, nodes) : Folding{one_group_each(nodes)};
  }

  Result<Folding> choose_groups() const {
    std::vector<NodeId> nodes = survey_.order;
    if (options_.around) {
      MI_ASSIGN(const std::vector<bool> shown,
                neighbourhood(survey_.graph, *options_.around, options_.hops));
      std::erase_if(nodes, [&](NodeId id) { return !shown[id.index]; });
    }
    if (options_.collapse) return Folding{group_by_scope(survey_.graph, nodes, *options_.collapse)};
    return whole(survey_.graph, nodes);
  }

  size_t add_box(const Box& box) {
    const Style& style = style_of(box.kind);
    dot_ += fmt::format("  n{} [shape={}, style=\"{}\", fillcolor=\"{}\", label={}];\n", box_count_,
                        box.shape.empty() ? style.shape : box.shape,
                        box.style.empty() ? style.style : box.style,
                        box.fill.empty() ? style.fill : box.fill, label_of(box));
    return box_count_++;
  }

  /// A view of part of a graph shows only the inputs that it reads and the outputs that it makes.
  void paint_level(Level& level, bool is_partial) {
    const Graph& graph = level.graph;
    level.node_boxes.resize(graph.node_index_limit());
    for (const Bundle& bundle : level.folding.bundles) {
      paint_bundle(level, bundle);
    }
    for (const ValueId id : graph.inputs()) {
      if (!is_partial) source_of(level, id);
    }
    paint_groups(level);
    for (const Group& group : level.folding.groups) {
      connect_group(level, group);
    }
    for (const ValueId id : graph.outputs()) {
      if (is_partial && !graph.value(id).producer) continue;
      const std::optional<size_t> source = source_of(level, id);
      if (!source && graph.value(id).producer) continue;
      const size_t box = level.output_boxes.contains(id)
                             ? level.output_boxes[id]
                             : add_box(port_box(Kind::output, graph.value(id)));
      if (source) level.connect(*source, box, id);
    }
    paint_arrows(level);
  }

  void paint_bundle(Level& level, const Bundle& bundle) {
    const size_t number = add_box(bundle_box(level.graph, bundle));
    level.bundle_boxes.insert(number);
    for (const ValueId id : bundle.inputs) {
      level.input_boxes[id] = number;
    }
    for (const ValueId id : bundle.outputs) {
      level.output_boxes[id] = number;
    }
  }

  void paint_groups(Level& level) {
    const Folding& folding = level.folding;
    size_t next = 0;
    const auto paint_up_to = [&](size_t end) {
      while (next < end)
        paint_group(level, folding.groups[next++]);
    };
    for (const Frame& frame : folding.frames) {
      paint_up_to(frame.first);
      dot_ += fmt::format(
          "  subgraph cluster_{} {{\n  label=<<b>{} &#215;</b>>; fontsize=22; labeljust=l; "
          "labelloc=t; margin=14; style=\"filled,rounded\"; color=\"#5577aa\"; "
          "fillcolor=\"#5577aa12\";\n",
          cluster_count_++, frame.count);
      paint_up_to(frame.end);
      dot_ += "  }\n";
    }
    paint_up_to(folding.groups.size());
    for (const auto& [id, copy] : folding.copies) {
      level.node_boxes[id.index] = level.node_boxes[copy.original.index];
    }
  }

  void paint_group(Level& level, const Group& group) {
    const Node& first = level.graph.node(group.nodes.front());
    const bool is_single = group.nodes.size() == 1;
    Box box = is_single ? node_box(level.graph, first) : group_box(level.graph, group);
    if (!is_single && options_.collapse) add_costs(survey_, group, box);
    if (&level.graph == &survey_.graph) {
      if (plan_) plan_->apply(group.nodes, box);
      if (heat_) heat_->apply(group.nodes, box);
    }
    const size_t number = add_box(box);
    for (const NodeId id : group.nodes) {
      level.node_boxes[id.index] = number;
    }
    if (!is_single || options_.collapse) return;
    for (const auto& [attribute, body] : bodies_of(first)) {
      paint_body(number, attribute, *body);
    }
  }

  void paint_body(size_t owner, const std::string& attribute, const Graph& body) {
    const size_t first_box = box_count_;
    const size_t cluster = cluster_count_++;
    dot_ += fmt::format(
        "  subgraph cluster_{} {{\n  label=<<b>{}</b>>; labeljust=l; labelloc=t; "
        "style=\"filled,rounded\"; color=\"#9a7fc0\"; fillcolor=\"#9a7fc018\";\n",
        cluster, label_text(attribute));
    const Result<std::vector<NodeId>> order = topological_order(body);
    Level level = {body, body,
                   order.ok() ? whole(body, *order) : Folding{one_group_each(body.nodes())}};
    paint_level(level, false);
    dot_ += "  }\n";
    if (box_count_ == first_box) return;
    dot_ +=
        fmt::format("  n{} -> n{} [lhead=cluster_{}, style=dashed, color=\"#9a7fc0\", minlen=2];\n",
                    owner, first_box, cluster);
  }

  /// The box that a value comes out of. A constant has none, nor has a node that is not shown.
  std::optional<size_t> source_of(Level& level, ValueId id) {
    const Value& value = level.graph.value(id);
    if (value.producer) return level.node_boxes[value.producer.index];
    if (!value.is_input) return std::nullopt;
    if (!level.input_boxes.contains(id))
      level.input_boxes[id] = add_box(port_box(Kind::input, value));
    return level.input_boxes[id];
  }

  void connect_group(Level& level, const Group& group) {
    const size_t box = *level.node_boxes[group.nodes.front().index];
    std::set<NodeId> hidden_before;
    std::set<NodeId> hidden_after;
    for (const NodeId id : group.nodes) {
      for (const ValueId input : level.graph.node(id).inputs) {
        if (const auto source = source_of(level, input)) level.connect(*source, box, input);
      }
      for (const NodeId earlier : level.graph.node(id).runs_after) {
        if (const auto source = level.node_boxes[earlier.index]) level.connect(*source, box, {});
      }
      for (const NodeId earlier : predecessors(level.graph, id)) {
        if (!level.node_boxes[earlier.index]) hidden_before.insert(earlier);
      }
      for (const NodeId later : successors(level.graph, id)) {
        if (!level.node_boxes[later.index]) hidden_after.insert(later);
      }
    }
    paint_stub(fmt::format("before{}", box), hidden_before.size(),
               fmt::format("before{0} -> n{0}", box));
    paint_stub(fmt::format("after{}", box), hidden_after.size(),
               fmt::format("n{0} -> after{0}", box));
  }

  /// Stands for the neighbours of a box that are not shown.
  void paint_stub(const std::string& id, size_t hidden, const std::string& edge) {
    if (hidden == 0) return;
    dot_ += fmt::format(
        "  {} [shape=plain, fontsize=9, fontcolor=\"#777777\", label=\"{} more\"];\n"
        "  {} [style=dotted];\n",
        id, hidden, edge);
  }

  /// The arrows of a value that goes everywhere are faint, are labelled once, and do not pull the
  /// boxes out of line.
  void paint_arrows(const Level& level) {
    std::set<ValueId> labelled;
    for (const auto& [ends, values] : level.arrows) {
      const auto [from, to] = ends;
      // A node that reads the cache and writes it has one arrow, with two heads.
      const bool is_two_way =
          level.arrows.contains({to, from}) &&
          (level.bundle_boxes.contains(from) || level.bundle_boxes.contains(to));
      if (is_two_way && level.bundle_boxes.contains(to)) continue;
      dot_ += fmt::format("  n{} -> n{} ", from, to);
      if (values.empty()) {
        dot_ += "[style=dashed];\n";
        continue;
      }
      const ValueId chief = level.chief(values);
      const bool is_faint = level.is_broadcast(chief);
      dot_ += is_faint ? "[color=\"#bbbbbb\"" : "[weight=20";
      if (is_two_way) dot_ += ", dir=both";
      if (!is_faint || labelled.insert(chief).second) {
        dot_ += fmt::format(", label=< {}>", label_text(level.arrow_text(from, to, values)));
      }
      dot_ += "];\n";
    }
  }

  const Survey& survey_;
  const DotOptions& options_;
  std::optional<HeatOverlay> heat_;
  std::optional<PlanOverlay> plan_;
  std::string dot_;
  size_t box_count_ = 0;
  size_t cluster_count_ = 0;
};

}  // namespace

Result<Drawing> draw(const Survey& survey, const DotOptions& options) {
  return Painter(survey, options).paint();
}

}  // namespace mi::report
