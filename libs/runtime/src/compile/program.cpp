#include "compile/program.h"

#include <algorithm>

#include "graph_nodes/kinds.h"
#include "graph_nodes/named_objects.h"
#include "mi/graph/host_object.h"
#include "mi/graph/order.h"
#include "mi/ops/accuracy.h"
#include "mi/ops/execute.h"
#include "mi/ops/half_panels.h"
#include "mi/ops/infer.h"
#include "mi/runtime/edits.h"

namespace mi {
namespace {

/// By value index: whether what inference knows of the contents rests on the result of a preserved
/// node. A session may disable that node, and so these have to be computed.
std::vector<bool> find_variable_values(const Graph& graph, std::span<const NodeId> order) {
  std::vector<bool> is_variable(graph.value_index_limit());
  const auto varies = [&](ValueId id) { return id && is_variable[id.index]; };
  for (const NodeId id : order) {
    const Node& node = graph.node(id);
    if (!(node.preserved && has_known_result(graph, node)) &&
        std::ranges::none_of(node.inputs, varies))
      continue;
    for (const ValueId output : node.outputs) {
      if (output) is_variable[output.index] = true;
    }
  }
  return is_variable;
}

/// Whether a value that was a constant of the previous program still has the same contents.
bool has_same_contents(const Graph& graph, ValueId id, const Program& previous) {
  if (!previous.constants[id.index].defined()) return false;
  const Value& value = graph.value(id);
  const Value& former = previous.graph.value(previous.graph.counterpart(id));
  if (value.constant && former.constant &&
      value.constant->identity() == former.constant->identity())
    return true;
  // A new constant in the old one's memory suggests that this has been written to.
  return value.data.defined() && value.data.data() != former.data.data() &&
         identical(value.data, former.data);
}

Status load_constants(Program& program, std::span<const NodeId> order, const Program* previous) {
  const Graph& graph = program.graph;
  const std::vector<bool> is_variable = find_variable_values(graph, order);
  program.constants.resize(graph.value_index_limit());
  for (const ValueId id : graph.values()) {
    const Value& value = graph.value(id);
    if (value.is_input || is_variable[id.index] || (value.uses.empty() && !value.is_output))
      continue;
    Tensor& contents = program.constants[id.index];
    if (previous != nullptr && has_same_contents(graph, id, *previous)) {
      contents = previous->constants[id.index];
    } else if (value.data.defined() || !value.constant) {
      contents = value.data;
    } else if (value.constant->stored() && value.constant->dtype() != DataType::boolean) {
      contents = value.constant->stored()->unchecked;  // `Program::checks` sees to it.
    } else {
      MI_ASSIGN(contents, value.constant->load().context("weight \"{}\"", value.name));
    }
  }
  return {};
}

bool is_already_known(const Program& program, const Node& node) {
  return !node.preserved && !node.outputs.empty() &&
         std::ranges::all_of(node.outputs, [&](ValueId output) {
           const Value& value = program.graph.value(output);
           const bool is_read = !value.uses.empty() || value.is_output;
           return !output || (is_read ? program.constants[output.index] : value.data).defined();
         });
}

bool same_attribute(const Attributes::Entry& a, const Attributes::Entry& b) {
  const auto equals_b = [&]<class T>(const T& value) {
    const T& other = std::get<T>(b.second);
    if constexpr (std::is_same_v<T, Tensor>) {
      return is_host_object(a.second) ? value.data() == other.data() : identical(value, other);
    } else {
      return value == other;
    }
  };
  return a.first == b.first && a.second.index() == b.second.index() &&
         std::visit(equals_b, a.second);
}

bool is_unchanged(const Program& program, const Node& node, const Program& previous,
                  const Node& former) {
  const auto is_same = [&](ValueId input) {
    if (!input) return true;
    return program.constants[input.index].defined()
               ? has_same_contents(program.graph, input, previous)
               : !previous.constants[input.index].defined();
  };
  return std::ranges::all_of(node.inputs, is_same) && have_same_attributes(node, former);
}

Result<std::shared_ptr<const Compilation>> compile_operator(const Program& program,
                                                            const Node& node, const Operator& op,
                                                            const Backend& backend) {
  std::vector<Tensor> constants;
  constants.reserve(node.inputs.size());
  for (const ValueId input : node.inputs) {
    constants.push_back(input ? program.constants[input.index] : Tensor());
  }
  auto compilation = std::make_shared<Compilation>();
  const bool is_edited = program.original != &program.graph;
  if (is_edited) compilation->attributes = node.attributes;
  const Preparation preparation{is_edited ? compilation->attributes : node.attributes, constants};
  MI_ASSIGN(compilation->prepared, prepare(op, preparation));
  MI_ASSIGN(compilation->on_backend, backend.compile(op, preparation));
  return compilation;
}

Result<Instruction> compile_node(const Program& program, NodeId id, const Backend& backend,
                                 const Program* previous) {
  const Node& node = program.graph.node(id);
  Instruction instruction{program.original->counterpart(id), &node, find_operator(node.op),
                          SlotMask(node.outputs), step_kind_of(node.op)};
  instruction.uses_named_objects = uses_named_objects(node.op);
  const Instruction* former = previous != nullptr ? previous->instruction_of[id.index] : nullptr;
  if (former != nullptr && is_unchanged(program, node, *previous, *former->node)) {
    instruction.compilation = former->compilation;
  } else {
    MI_ASSIGN(instruction.compilation, compile_operator(program, node, *instruction.op, backend));
  }

  for (const auto& [name, attribute] : node.attributes) {
    const Body* body = std::get_if<Body>(&attribute);
    if (body == nullptr) continue;
    const Program* former_body = former != nullptr ? former->bodies.at(name).get() : nullptr;
    MI_ASSIGN(instruction.bodies[name],
              compile_program((*body)->clone(), backend, former_body).context("{}", name));
  }
  return instruction;
}

void index_instructions(Program& program) {
  program.instruction_of.resize(program.graph.node_index_limit());
  program.last_use.resize(program.constants.size());
  for (size_t position = 0; position < program.instructions.size(); ++position) {
    const Instruction& instruction = program.instructions[position];
    program.instruction_of[instruction.id.index] = &instruction;
    for (const ValueId input : instruction.node->inputs) {
      if (input) program.last_use[input.index] = position;
    }
  }
  for (const ValueId output : program.graph.outputs()) {
    program.last_use[output.index] = program.instructions.size();
  }
}

}  // namespace

bool have_same_attributes(const Node& a, const Node& b) {
  return std::ranges::equal(a.attributes, b.attributes, same_attribute);
}

Result<std::unique_ptr<Program>> compile_program(Graph graph, const Backend& backend,
                                                 const Program* previous) {
  MI_TRY(link_events(graph));
  if (!backend.is_built_in()) MI_TRY(restore_float_panels(graph));
  MI_TRY(infer_graph(graph));
  MI_TRY(keep_accuracy(graph));
  MI_ASSIGN(const std::vector<NodeId> order, topological_order(graph));
  MI_TRY(check_frees(graph, order));
  auto program = std::make_unique<Program>();
  program->graph = std::move(graph);
  program->original = previous != nullptr ? previous->original : &program->graph;
  MI_TRY(load_constants(*program, order, previous));

  program->instructions.reserve(order.size());
  for (const NodeId id : order) {
    const Node& node = program->graph.node(id);
    if (is_already_known(*program, node)) continue;
    Result<Instruction> instruction = compile_node(*program, id, backend, previous);
    if (!instruction.ok()) return instruction.status().context("{}", describe(node));
    program->instructions.push_back(*std::move(instruction));
  }
  index_instructions(*program);
  program->checks.plan(*program);
  if (previous != nullptr)
    program->device_weights.inherit(previous->device_weights, program->constants);
  return program;
}

}  // namespace mi
