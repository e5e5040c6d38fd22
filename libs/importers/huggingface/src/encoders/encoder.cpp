#include "encoders/encoder.h"

#include <algorithm>

#include "mi/core/function_ref.h"
#include "mi/graph/ports.h"
#include "mi/io/excerpt.h"

namespace mi::huggingface {
namespace {

/// A graph that scores more classes than this for each token predicts words.
constexpr int64_t most_tags = 1000;
/// For a model that states no limit. Attention's time grows with the square of the length.
constexpr int64_t default_max_length = 8192;

bool has_part(const std::string& name, std::string_view part) {
  return name.find(part) != std::string::npos;
}

ValueId find_output_of_rank(const Graph& graph, size_t rank,
                            FunctionRef<bool(const std::string&)> is_named) {
  for (const ValueId id : graph.outputs()) {
    const Value& output = graph.value(id);
    if (is_floating(output.type.dtype) && rank_of(output) == rank && is_named(output.name))
      return id;
  }
  return {};
}

EncoderHead encoder_head_by_configuration(const Folder& folder) {
  if (folder.has_architecture("ForTokenClassification")) return EncoderHead::token_scores;
  if (!folder.has_architecture("ForSequenceClassification")) return EncoderHead::features;
  const bool has_one_label = folder.config()["id2label"].keys().size() == 1;
  return has_one_label ? EncoderHead::one_score : EncoderHead::class_scores;
}

EncoderHead head_by_outputs(const Folder& folder, const Graph& graph) {
  const auto is_logits = [](const Value* output) { return has_part(output->name, "logits"); };
  const Ports outputs = ports_of(graph, graph.outputs());
  const auto logits = std::ranges::find_if(outputs, is_logits);
  const EncoderHead configured = encoder_head_by_configuration(folder);
  if (logits == outputs.end()) {
    const bool is_named = graph.find_value("last_hidden_state") || find_text_features(graph);
    if (is_named || (configured == EncoderHead::features && find_token_features(graph))) {
      return EncoderHead::features;
    }
  }
  const Value& scores = logits == outputs.end() ? *outputs[0] : **logits;
  if (rank_of(scores) == 0 || !scores.type.shape->back().is_number()) return EncoderHead::none;
  const int64_t classes = scores.type.shape->back().number();
  if (rank_of(scores) == 2)
    return classes == 1 ? EncoderHead::one_score : EncoderHead::class_scores;
  const bool may_tag = folder.config()["architectures"].is_null() && classes <= most_tags;
  return rank_of(scores) == 3 && (configured == EncoderHead::token_scores || may_tag)
             ? EncoderHead::token_scores
             : EncoderHead::none;
}

/// Empty if the name does not tell.
std::string_view role_by_name(const Value& input) {
  const std::string& name = input.name;
  if (name.starts_with("past") && rank_of(input) > 2) return "cache";
  if (rank_of(input) != 2 || !is_numeric(input.type.dtype)) return {};
  if (has_part(name, "global")) return {};
  if (has_part(name, "mask")) return "mask";
  if (has_part(name, "type") || has_part(name, "segment")) return "types";
  if (has_part(name, "position")) return "positions";
  return is_integer(input.type.dtype) ? "tokens" : "";
}

Result<std::vector<std::string>> roles_of_inputs(const Graph& graph) {
  std::vector<std::string> roles;
  for (const Value* input : ports_of(graph, graph.inputs())) {
    const std::string_view role = role_by_name(*input);
    if (role.empty() || (role != "cache" && std::ranges::count(roles, role) > 0)) {
      return unsupported("cannot make the input {} ({}) from a text; import with --task tensors",
                         excerpt(input->name), input->type);
    }
    roles.emplace_back(role);
  }
  if (std::ranges::count(roles, "tokens") > 0) return roles;
  return unsupported("no input takes the ids of tokens; import with --task tensors");
}

/// RoBERTa's family counts positions on from the id of its padding token.
bool counts_from_padding(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [&](NodeId id) {
    const Node& node = graph.node(id);
    if (node.op != "CumSum") return false;
    // It counts the tokens that differ from the padding's, where others count the mask.
    ValueId counted = node.input(0);
    while (graph.producer(counted).op == "Cast" || graph.producer(counted).op == "Not") {
      counted = graph.producer(counted).input(0);
    }
    return graph.producer(counted).op == "Equal";
  });
}

/// The rows of the table of positions: one that is as wide as the vocabulary's, but shorter.
std::optional<int64_t> rows_of_position_table(const Graph& graph) {
  constexpr int64_t most_token_types = 16;
  std::vector<Shape> tables;
  for (const NodeId id : graph.nodes()) {
    const std::optional<Constant>& table = graph.value(graph.node(id).input(0)).constant;
    if (graph.node(id).op != "Gather" || !table || table->shape().rank() != 2) continue;
    if (table->shape()[0] > most_token_types) tables.push_back(table->shape());
  }
  std::ranges::sort(tables, std::greater(), [](const Shape& shape) { return shape[0]; });
  const bool has_table = tables.size() == 2 && tables[0][1] == tables[1][1];
  return has_table ? std::optional(tables[1][0]) : std::nullopt;
}

/// The most tokens that the graph can take, if anything tells.
Result<std::optional<int64_t>> count_positions(const Folder& folder, const Graph& graph) {
  const Json& config = folder.config();
  MI_ASSIGN(std::optional<int64_t> rows,
            read_size(folder, "config.json", "max_position_embeddings"));
  if (!rows) rows = config["n_positions"].integer();
  if (!rows) rows = rows_of_position_table(graph);
  if (rows && counts_from_padding(graph)) *rows -= config["pad_token_id"].integer().value_or(1) + 1;
  return rows > 0 ? rows : std::nullopt;
}

Status record_limits(const Folder& folder, ModelBundle& bundle) {
  MI_ASSIGN(const std::optional<int64_t> positions,
            count_positions(folder, bundle.graphs[0].graph));
  MI_ASSIGN(std::optional<int64_t> stated,
            read_size(folder, "sentence_bert_config.json", "max_seq_length"));
  if (!stated) {
    MI_ASSIGN(stated, read_size(folder, "tokenizer_config.json", "model_max_length"));
  }
  const int64_t max_length = stated.value_or(positions.value_or(default_max_length));
  bundle.settings.set("max_length", std::min(max_length, positions.value_or(max_length)));
  if (positions) bundle.settings.set("positions", *positions);
  MI_ASSIGN(const Json tokenizer, folder.read_json("tokenizer_config.json"));
  if (tokenizer["truncation_side"].text() == "left") bundle.settings.set("cuts_start", int64_t{1});
  bundle.settings.set("pad_token", folder.config()["pad_token_id"].integer().value_or(0));
  return {};
}

EncoderHead head_of(const Folder& folder) {
  const Result<Graph> graph = folder.import_graph({"model"}, "");
  if (!graph.ok()) return encoder_head_by_configuration(folder);
  return graph->outputs().empty() ? EncoderHead::none : head_by_outputs(folder, *graph);
}

}  // namespace

Fit fit_of_head(const Folder& folder, EncoderHead head) {
  if (!takes_text(folder)) return Fit::none;
  if (head_of(folder) != head) return Fit::if_asked;
  const bool is_named = head != EncoderHead::features && folder.has_architecture("Classification");
  return is_named ? Fit::architecture : Fit::guess;
}

Result<ValueId> find_scores(const Graph& graph, size_t rank, std::string_view export_task) {
  ValueId scores =
      find_output_of_rank(graph, rank, [](const std::string& name) { return name == "logits"; });
  if (!scores && !graph.find_value("last_hidden_state")) {
    scores = find_output_of_rank(graph, rank, [](const std::string&) { return true; });
  }
  if (scores && graph.value(scores).type.shape->back().is_number()) return scores;
  return invalid("none of the outputs {} holds a score for each class{}; export with --task {}",
                 list_names(names_of(ports_of(graph, graph.outputs()))),
                 rank == 3 ? " of each token" : "", export_task);
}

ValueId find_token_features(const Graph& graph) {
  const ValueId named = find_output_of_rank(graph, 3, [](const std::string& name) {
    return name == "last_hidden_state" || name == "token_embeddings";
  });
  if (named) return named;
  return find_output_of_rank(graph, 3,
                             [](const std::string& name) { return !has_part(name, "logits"); });
}

ValueId find_text_features(const Graph& graph) {
  return find_output_of_rank(graph, 2,
                             [](const std::string& name) { return has_part(name, "embed"); });
}

Result<std::optional<int64_t>> read_size(const Folder& folder, std::string_view file,
                                         std::string_view key) {
  MI_ASSIGN(const Json contents, folder.read_json(file));
  const Json& size = contents[key];
  if (!size.is_null() && !size.number()) return invalid("{}: {} must be a number", file, key);
  return size.integer() > 0 ? size.integer() : std::nullopt;
}

Result<ModelBundle> bundle_encoder(const Folder& folder, Graph graph, ValueId output) {
  MI_TRY(graph.set_outputs({output}));
  MI_ASSIGN(std::vector<std::string> roles, roles_of_inputs(graph));
  ModelBundle bundle = ModelBundle::of(std::move(graph));
  bundle.settings.set("input_roles", std::move(roles));
  MI_TRY(record_limits(folder, bundle));
  MI_TRY(add_tokenizer(folder, bundle));
  return bundle;
}

}  // namespace mi::huggingface
