#include "graph_importer.h"

#include <algorithm>

#include "mi/core/convert.h"
#include "mi/graph/provenance.h"
#include "mi/importers/onnx_lookup.h"

namespace mi::onnx_import {
namespace {

/// Of bodies and calls together.
constexpr int max_nesting = 64;
/// A few functions that each call the next twice would otherwise fill any memory.
constexpr int64_t max_inlined_nodes = 1 << 20;

std::string qualified_name(const std::string& domain, const std::string& op) {
  return domain.empty() ? op : domain + "." + op;
}

/// A body's input may have another shape in each iteration, whatever is declared.
Type without_shape(Type type) {
  if (type.member) type.member = std::make_shared<Type>(without_shape(*type.member));
  if (!is_container(type.dtype)) type.shape.reset();
  return type;
}

/// What one attribute of a Constant node holds.
Result<Constant> constant_of(const std::string& name, const SourceAttribute::Contents& contents) {
  const auto* constant = std::get_if<Constant>(&contents);
  if (constant != nullptr && name == "value") return *constant;
  const auto* plain = std::get_if<Attribute>(&contents);
  if (plain == nullptr || name != fmt::format("value_{}", kind_of(*plain))) {
    return invalid("attribute \"{}\" is not known, or is of the wrong kind", name);
  }
  if (const auto* one = std::get_if<int64_t>(plain)) return Constant(Tensor::scalar(*one));
  if (const auto* one = std::get_if<float>(plain)) return Constant(Tensor::scalar(*one));
  if (const auto* one = std::get_if<std::string>(plain)) {
    return Constant(Tensor::of_strings({}, {*one}));
  }
  if (const auto* many = std::get_if<std::vector<int64_t>>(plain)) {
    return Constant(Tensor::vector(*many));
  }
  if (const auto* many = std::get_if<std::vector<float>>(plain)) {
    return Constant(Tensor::vector(*many));
  }
  const auto& texts = std::get<std::vector<std::string>>(*plain);
  return Constant(Tensor::of_strings({std::ssize(texts)}, texts));
}

Status import_constant(ImporterContext& context, OnnxNode& node,
                       const std::map<std::string, const SourceAttribute*>& attributes) {
  if (attributes.size() != 1 || !node.inputs.empty() || node.outputs.size() != 1) {
    return invalid("it must have one attribute, no input and one output");
  }
  const auto& [name, attribute] = *attributes.begin();
  if (!node.outputs[0]) return {};
  const auto* sparse = std::get_if<SparseTensor>(&*attribute->contents);
  if (sparse != nullptr && name == "sparse_value") return import_sparse(context, node, *sparse);
  MI_ASSIGN(const Constant constant, constant_of(name, *attribute->contents));
  return context.graph().set_constant(node.outputs[0], constant);
}

/// The branch that an If takes, if its condition is known. Otherwise empty.
std::string branch_taken(const ImporterContext& context, const OnnxNode& node) {
  const Tensor& condition = context.value(node.input(0)).data;
  const bool is_known = node.op == "If" && node.domain.empty() && condition.size() == 1 &&
                        condition.dtype() == DataType::boolean;
  if (!is_known) return "";
  return element_as<bool>(condition) ? "then_branch" : "else_branch";
}

/// Names the node, unless inference has done so.
Status at_node(const Status& status, const OnnxNode& node) {
  if (status.ok() || status.message().starts_with(fmt::format("node \"{}", node.name))) {
    return status;
  }
  return status.context("node \"{}\" ({})", node.name, qualified_name(node.domain, node.op));
}

}  // namespace

Status GraphImporter::import_main_graph(ImporterContext& context, const SourceNodes& nodes,
                                        const std::vector<std::string>& outputs,
                                        const Names& replaced) {
  const NamedAttributes no_arguments;
  Scope scope{context, model_.opsets, no_arguments};
  // A node may still be needed for its other outputs.
  for (const SourceNode* node : nodes) {
    for (const std::string& name : node->outputs) {
      if (replaced.contains(name)) scope.targets[name] = context.graph().add_value(name + "/cut");
    }
  }
  return import_graph(scope, model_.graph, nodes, outputs, replaced);
}

Status GraphImporter::import_graph(Scope& scope, const SourceGraph& source,
                                   const SourceNodes& nodes,
                                   const std::vector<std::string>& outputs, const Names& replaced) {
  Graph& graph = scope.context.graph();
  // By name, so that the same file gives the same graph with any standard library.
  std::map<std::string, const Result<Constant>*> initializers;
  for (const std::string& name : initializers_read(source, nodes, outputs)) {
    if (!replaced.contains(name)) initializers[name] = &source.initializers.at(name);
  }
  for (const auto& [name, constant] : initializers) {
    MI_TRY(constant->status().context("initializer \"{}\"", name));
    MI_TRY(scope.context.define(name, graph.add_constant(scope.prefix + name, **constant)));
  }

  MI_TRY(import_nodes(scope, nodes));
  for (const std::string& name : outputs) {
    const Result<ValueId> output = scope.context.find(name);
    if (!output.ok() || !*output) return invalid("nothing computes the output \"{}\"", name);
    MI_TRY(graph.add_output(*output));
  }
  return {};
}

Status GraphImporter::import_nodes(Scope& scope, const SourceNodes& nodes) {
  if (scope.depth > max_nesting) {
    return invalid("bodies and functions nest more than {} deep", max_nesting);
  }
  MI_ASSIGN(const SourceNodes order, sorted(nodes));
  // The source's values are all named first, so that no value that we add takes one of the names.
  std::vector<std::vector<ValueId>> outputs(order.size());
  for (size_t i = 0; i < order.size(); ++i) {
    for (const std::string& name : order[i]->outputs) {
      ValueId& id = outputs[i].emplace_back();
      if (name.empty()) continue;
      if (const auto target = scope.targets.find(name); target != scope.targets.end()) {
        id = target->second;
      } else {
        id = scope.context.graph().add_value(scope.prefix + name);
        MI_TRY(scope.context.define(name, id));
      }
    }
  }
  for (size_t i = 0; i < order.size(); ++i) {
    MI_TRY(import_node(scope, *order[i], std::move(outputs[i])));
  }
  return {};
}

Status GraphImporter::import_node(Scope& scope, const SourceNode& source,
                                  std::vector<ValueId> outputs) {
  OnnxNode node{.name = scope.prefix + source.name,
                .domain = source.domain,
                .op = source.op,
                .opset = 1,
                .outputs = std::move(outputs)};
  for (const Opsets* opsets : {&model_.opsets, &scope.opsets}) {
    if (opsets->contains(node.domain)) node.opset = std::max<int64_t>(opsets->at(node.domain), 1);
  }
  for (const std::string& name : source.inputs) {
    const Result<ValueId> input = name.empty() ? ValueId() : scope.context.find(name);
    MI_TRY(at_node(input.status(), node));
    node.inputs.push_back(*input);
  }

  const int64_t kept_before = kept_nodes_;
  Status converted = at_node(convert(scope, source, node), node);
  if (converted.code() != ErrorCode::unsupported) return converted;
  const bool is_known = has_registered_operator(node.domain, node.op) ||
                        find_onnx_operator(node.domain, node.op, node.opset) != nullptr ||
                        model_.functions.contains({source.domain, source.op, source.overload}) ||
                        node.op == "Constant";
  // A node that fails because of a node in its body is not listed as well.
  if (!is_known || kept_nodes_ == kept_before) {
    unsupported_.add(qualified_name(node.domain, node.op), is_known ? converted.message() : "");
  }
  return keep(scope, node);
}

Status GraphImporter::convert(Scope& scope, const SourceNode& source, OnnxNode& node) {
  NamedAttributes attributes;
  for (const SourceAttribute& attribute : source.attributes) {
    const auto argument = scope.arguments.find(attribute.reference);
    if (!attribute.reference.empty() && argument == scope.arguments.end()) continue;
    const SourceAttribute* given = attribute.reference.empty() ? &attribute : argument->second;
    MI_TRY(given->contents);
    attributes[attribute.name] = given;
  }

  const auto function = model_.functions.find({source.domain, source.op, source.overload});
  if (function != model_.functions.end()) {
    if (!source.captures.empty()) {
      return unsupported("a graph that is passed to a function cannot read outer values");
    }
    return inline_call(scope, function->second, std::move(attributes), node);
  }
  if (node.domain.empty() && node.op == "Constant") {
    return import_constant(scope.context, node, attributes);
  }

  bool has_bodies = false;
  for (const auto& [name, attribute] : attributes) {
    if (const auto* plain = std::get_if<Attribute>(&*attribute->contents)) {
      node.attributes.set(name, *plain);
    } else if (const auto* constant = std::get_if<Constant>(&*attribute->contents)) {
      MI_ASSIGN(Tensor tensor, constant->load());
      node.attributes.set(name, std::move(tensor));
    } else if (std::holds_alternative<SparseTensor>(*attribute->contents)) {
      return unsupported("attribute \"{}\" is sparse, which only a Constant's may be", name);
    } else {
      has_bodies = true;
    }
  }
  if (has_bodies) MI_TRY(add_bodies(scope, source, attributes, node));
  // A hint about memory, which many operators had at first.
  if (node.domain.empty() && node.opset < 6) node.attributes.erase("consumed_inputs");

  const OnnxOperator* importer = find_onnx_operator(node.domain, node.op, node.opset);
  if (importer == nullptr) return import_as_is(scope.context, node);
  // The original is kept if the conversion is refused.
  OnnxNode converted = node;
  return importer->import(scope.context, converted);
}

Status GraphImporter::keep(Scope& scope, const OnnxNode& node) {
  ++kept_nodes_;
  Graph& graph = scope.context.graph();
  std::vector<ValueId> outputs = node.outputs;
  for (ValueId& output : outputs) {
    if (has_source(graph.value(output))) output = {};
  }
  const std::string op = qualified_name(node.domain, node.op);
  return graph.add_node(node.name, op, node.inputs, outputs, node.attributes).status();
}

Status GraphImporter::add_bodies(Scope& scope, const SourceNode& source,
                                 const NamedAttributes& attributes, OnnxNode& node) {
  const std::string taken = branch_taken(scope.context, node);
  std::vector<std::string> captures;
  for (const std::string& name : source.captures) {
    MI_ASSIGN(const ValueId id, scope.context.find(name));
    if (!id || scope.context.value(id).constant) continue;
    captures.push_back(name);
    node.inputs.push_back(id);
  }
  node.attributes.set("captures", int64_t{std::ssize(captures)});

  std::string dead_branch;
  for (const auto& [name, attribute] : attributes) {
    const auto* source_body = std::get_if<SourceBody>(&*attribute->contents);
    if (source_body == nullptr) continue;
    const Result<Body> body =
        import_body(scope, **source_body, captures, node.op == "Loop" ? 2 : 0);
    if (body.ok()) {
      node.attributes.set(name, *body);
    } else if (!taken.empty() && name != taken && body.status().code() == ErrorCode::invalid) {
      dead_branch = name;
    } else {
      return body.status().context("in \"{}\"", name);
    }
  }
  // Exporters guard with an If what would be an error for some shapes, such as squeezing an axis
  // that may not be 1. Once the shapes are fixed, the branch that is never taken may not infer.
  if (const Attribute* live = node.attributes.find(taken);
      live != nullptr && !dead_branch.empty()) {
    node.attributes.set(dead_branch, *live);
  }
  return {};
}

Result<Body> GraphImporter::import_body(Scope& outer, const SourceGraph& source,
                                        const std::vector<std::string>& captures,
                                        size_t control_inputs) {
  Graph graph;
  if (!source.name.empty()) graph.set_metadata("name", source.name);
  ImporterContext context(graph, &outer.context);
  Scope scope{context, outer.opsets, outer.arguments, outer.prefix, outer.depth + 1};
  Names own(source.inputs.begin(), source.inputs.end());
  for (const std::string& name : source.inputs) {
    MI_ASSIGN(Type type, source.declared_type(name).context("input \"{}\"", name));
    const bool is_single = type.shape && (type.shape->empty() || *type.shape == Dims{1});
    if (graph.inputs().size() >= control_inputs || !is_single) type = without_shape(type);
    MI_TRY(context.define(name, graph.add_input(scope.prefix + name, type)));
  }
  for (const SourceNode& node : source.nodes) {
    own.insert(node.outputs.begin(), node.outputs.end());
  }
  for (const std::string& name : captures) {
    MI_ASSIGN(const ValueId outer_id, outer.context.find(name));
    const Value& captured = outer.context.value(outer_id);
    // What one body captures, another may hide with a value of its own.
    const bool is_hidden = own.contains(name) || source.initializers.contains(name);
    const ValueId id = graph.add_input(captured.name + (is_hidden ? "/outer" : ""), captured.type);
    if (!is_hidden) MI_TRY(context.define(name, id));
  }
  MI_TRY(import_graph(scope, source, all_nodes(source), source.outputs, {}));
  return Body(std::make_shared<Graph>(std::move(graph)));
}

Status GraphImporter::inline_call(Scope& caller, const SourceFunction& function,
                                  NamedAttributes arguments, const OnnxNode& call) {
  const SourceGraph& source = function.graph;
  if (std::ranges::count(call_stack_, &function) > 0) return invalid("the function calls itself");
  inlined_nodes_ += std::ssize(source.nodes) + 1;
  if (inlined_nodes_ > max_inlined_nodes) {
    return invalid("the model's functions expand to more than {} nodes", max_inlined_nodes);
  }
  if (call.inputs.size() > source.inputs.size() || call.outputs.size() > source.outputs.size()) {
    return invalid("the function has {} inputs and {} outputs, not {} and {}", source.inputs.size(),
                   source.outputs.size(), call.inputs.size(), call.outputs.size());
  }
  for (const auto& [name, attribute] : arguments) {
    if (std::ranges::count(function.attribute_names, name) == 0) {
      return invalid("the function has no attribute \"{}\"", name);
    }
  }
  for (const SourceAttribute& fallback : function.defaults) {
    arguments.emplace(fallback.name, &fallback);
  }

  ImporterContext context(caller.context.graph());
  Scope scope{context, function.opsets, arguments, call.name + "/", caller.depth + 1};
  for (size_t i = 0; i < source.inputs.size(); ++i) {
    MI_TRY(context.define(source.inputs[i], call.input(i)));
  }
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    // An output that is also an input, or an earlier output, is copied below.
    if (call.outputs[i] && context.define(source.outputs[i], call.outputs[i]).ok()) {
      scope.targets[source.outputs[i]] = call.outputs[i];
    }
  }

  call_stack_.push_back(&function);
  const Status imported = import_nodes(scope, all_nodes(source));
  call_stack_.pop_back();
  MI_TRY(imported);

  for (size_t i = 0; i < call.outputs.size(); ++i) {
    if (!call.outputs[i] || has_source(context.value(call.outputs[i]))) continue;
    MI_ASSIGN(const ValueId result, context.find(source.outputs[i]));
    if (!has_source(context.value(result))) {
      return invalid("nothing computes the function's output \"{}\"", source.outputs[i]);
    }
    MI_TRY(context.add_node(scope.prefix + "Identity", "Identity", {result}, {call.outputs[i]}));
  }
  return {};
}

}  // namespace mi::onnx_import
