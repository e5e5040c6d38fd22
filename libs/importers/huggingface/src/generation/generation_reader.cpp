// The task "generate": a decoder or an encoder-decoder of text, and its chat template.
#include "generation/decoder_folder.h"
#include "generation/decoder_graphs.h"
#include "mi/graph/decoder_ports.h"
#include "mi/text/chat_template.h"
#include "task_reader.h"

namespace mi::huggingface {
namespace {

constexpr std::string_view special_tokens[] = {"bos_token", "eos_token", "unk_token", "sep_token",
                                               "pad_token", "cls_token", "mask_token"};

bool has_decoder_files(const Folder& folder) {
  return folder.has_onnx("decoder_model") || folder.has_onnx("decoder_model_merged");
}

/// Whether model.onnx has a KV cache and gives logits.
bool has_decoder_ports(const Folder& folder) {
  const Result<Graph> graph = folder.import_graph({"model"}, "");
  return graph.ok() && has_caches(*graph) &&
         graph->value(graph->find_value(decoder_ports::logits)).is_output;
}

bool names_an_architecture(const Folder& folder) {
  return !folder.config()["architectures"].items().empty();
}

Fit fit_generator(const Folder& folder) {
  if (!takes_text(folder)) return Fit::none;
  if (folder.has("genai_config.json")) return Fit::purpose;
  for (const char* const suffix :
       {"ForCausalLM", "LMHeadModel", "ForConditionalGeneration", "MTModel"}) {
    if (folder.has_architecture(suffix)) return Fit::architecture;
  }
  const bool is_decoder =
      has_decoder_files(folder) || (!names_an_architecture(folder) && has_decoder_ports(folder));
  return is_decoder ? Fit::architecture : Fit::if_asked;
}

/// A template is a string, or a list of named ones.
std::optional<std::string> default_template(const Json& templates) {
  for (const Json& named : templates.items()) {
    if (named["name"].text() == "default") return named["template"].text();
  }
  return templates.text();
}

Result<std::optional<std::string>> find_chat_template(const Folder& folder, const Json& tokenizer) {
  MI_ASSIGN(std::optional<std::string> source, folder.read_text("chat_template.jinja"));
  if (!source) source = default_template(tokenizer["chat_template"]);
  if (source) return source;
  MI_ASSIGN(const Json processor, folder.read_json("chat_template.json"));
  return default_template(processor["chat_template"]);
}

Status add_text_settings(const Folder& folder, ModelBundle& bundle) {
  MI_ASSIGN(const Json tokenizer, folder.read_json("tokenizer_config.json"));
  MI_ASSIGN(const Json older, folder.read_json("special_tokens_map.json"));
  for (const std::string_view name : special_tokens) {
    const Json& token = tokenizer[name].is_null() ? older[name] : tokenizer[name];
    const std::optional<std::string> text =
        token.is_object() ? token["content"].text() : token.text();
    if (text) bundle.settings.set(fmt::format("special.{}", name), *text);
  }
  if (tokenizer["clean_up_tokenization_spaces"].flag() == true) {
    bundle.settings.set("clean_up_tokenization_spaces", int64_t{1});
  }

  MI_ASSIGN(const std::optional<std::string> source, find_chat_template(folder, tokenizer));
  if (!source) return {};
  // The model can still continue a text, and a chat meets the same error.
  if (const auto parsed = parse_chat_template(*source); !parsed.ok()) {
    folder.warn(fmt::format("the model will refuse to chat: {}", parsed.status().message()));
  }
  bundle.set_asset("chat_template", *source);
  return {};
}

Result<ModelBundle> read_generator(const Folder& folder) {
  // A classifier gives logits too, but they are not those of the next token.
  if (fit_generator(folder) == Fit::if_asked && names_an_architecture(folder) &&
      !has_decoder_ports(folder)) {
    return usage_error("its architecture is {}, which does not generate text",
                       folder.config()["architectures"].items().front().text().value_or("unknown"));
  }
  const bool has_encoder = folder.config()["is_encoder_decoder"].flag().value_or(false);
  MI_ASSIGN(ModelBundle bundle,
            read_decoder_folder(folder, has_encoder ? "text2text-generation-with-past"
                                                    : "text-generation-with-past"));
  MI_TRY(add_text_settings(folder, bundle));
  if (bundle.settings.has("lacking_settings")) {
    folder.warn(
        fmt::format("the folder's setting {} is not supported, so a run must give a "
                    "temperature to do without it",
                    join(bundle.settings.texts("lacking_settings"))));
  }
  return bundle;
}

MI_REGISTER_TASK_READER(
    {.task = "generate", .input = "text", .fit = fit_generator, .read = read_generator});

}  // namespace
}  // namespace mi::huggingface
