// The task "transcribe": Whisper, or a CTC model on a waveform.
#include "encoders/encoder.h"
#include "generation/decoder_folder.h"
#include "mi/passes/decoder_rewrites.h"
#include "speech/sound_features.h"

namespace mi::huggingface {
namespace {

/// That of the models that know only English.
constexpr int64_t english_vocabulary = 51864;

/// Each is of generation_config.json, and would change which windows are read or kept.
constexpr std::string_view lacking_long_form_settings[] = {
    "condition_on_prev_tokens", "no_speech_threshold", "logprob_threshold",
    "compression_ratio_threshold"};

bool has_whisper_features(const Json& features) {
  return features["feature_extractor_type"].text() == "WhisperFeatureExtractor";
}

Fit fit_transcriber(const Folder& folder) {
  const Result<Json> features = read_sound_features(folder);
  const bool is_whisper = folder.has_architecture("WhisperForConditionalGeneration");
  if (is_whisper || folder.has_architecture("ForCTC")) return Fit::architecture;
  if (!features.ok() || features->is_null()) return Fit::none;
  return has_whisper_features(*features) && folder.has_onnx("encoder_model") ? Fit::architecture
                                                                             : Fit::if_asked;
}

/// `fallback` is transformers' default.
Status copy_size(const Json& features, const std::string& name, int64_t fallback,
                 Attributes& settings) {
  const std::optional<int64_t> size =
      features[name].is_null() ? fallback : features[name].integer();
  if (size <= 0) return invalid("the feature extractor's {} must be a positive whole number", name);
  settings.set(name, *size);
  return {};
}

void warn_of_lacking_settings(const Folder& folder, const Json& generation,
                              const Attributes& settings) {
  const std::span<const std::string> known = settings.texts("lacking_settings");
  std::vector<std::string> names(known.begin(), known.end());
  if (settings.flag("do_sample")) names.emplace_back("do_sample");
  for (const std::string_view name : lacking_long_form_settings) {
    if (!generation[name].is_null() && generation[name].flag() != false) names.emplace_back(name);
  }
  if (names.empty()) return;
  folder.warn(
      fmt::format("transcription is greedy, and does without the folder's {}", join(names)));
}

Result<ModelBundle> read_whisper(const Folder& folder, const Json& features) {
  MI_ASSIGN(ModelBundle bundle,
            read_decoder_folder(folder, "automatic-speech-recognition-with-past"));
  if (bundle.find_graph("encoder") == nullptr) return invalid("the model has no encoder");
  Attributes& settings = bundle.settings;
  settings.set("method", std::string("whisper"));
  const std::pair<const char*, int64_t> sizes[] = {
      {"feature_size", 80}, {"n_fft", 400}, {"hop_length", 160}, {"chunk_length", 30}};
  for (const auto& [name, fallback] : sizes) {
    MI_TRY(copy_size(features, name, fallback, settings));
  }

  MI_ASSIGN(const Json generation, folder.read_json("generation_config.json"));
  const bool is_large_enough = folder.config()["vocab_size"].integer() != english_vocabulary;
  if (generation["is_multilingual"].flag().value_or(is_large_enough)) {
    settings.set("is_multilingual", int64_t{1});
  }
  if (const auto latest = generation["max_initial_timestamp_index"].integer()) {
    settings.set("max_initial_timestamp_index", *latest);
  }
  if (const auto language = generation["language"].text()) settings.set("language", *language);
  if (generation["task"].text() == "translate") settings.set("translates", int64_t{1});
  // Those of config.json force English on every multilingual model.
  if (generation.is_null()) settings.erase("forced_decoder_ids");
  warn_of_lacking_settings(folder, generation, settings);
  return bundle;
}

Result<ModelBundle> read_ctc(const Folder& folder, const Json& features) {
  constexpr std::string_view export_task = "automatic-speech-recognition";
  MI_ASSIGN(Graph graph, folder.import_graph({"model"}, export_task));
  MI_ASSIGN(const ValueId scores, find_scores(graph, 3, export_task));
  MI_TRY(keep_outputs(graph, {scores}));
  MI_TRY(widen_ports(graph));
  int waveforms = 0;
  for (const ValueId id : graph.inputs()) {
    const Value& input = graph.value(id);
    if (input.name == "attention_mask" && input.type.dtype == DataType::int64) continue;
    if (input.type.dtype == DataType::float32 && ++waveforms == 1) continue;
    return unsupported("transcription has nothing to feed the input \"{}\" with", input.name);
  }
  MI_TRY(add_waveform_metadata(folder, graph));
  ModelBundle bundle = ModelBundle::of(std::move(graph));
  bundle.settings.set("method", std::string("ctc"));
  if (features["do_normalize"].flag() != false) bundle.settings.set("do_normalize", int64_t{1});
  MI_TRY(add_tokenizer(folder, bundle));
  return bundle;
}

Result<ModelBundle> read_transcriber(const Folder& folder) {
  MI_ASSIGN(const Json features, read_sound_features(folder));
  if (features.is_null()) {
    return invalid(
        "the folder has no preprocessor_config.json with a sampling_rate; write one with "
        "transformers' AutoProcessor.from_pretrained(MODEL).save_pretrained(FOLDER)");
  }
  const bool is_whisper = has_whisper_features(features);
  if (!is_whisper && (!takes_waveform(features) || folder.has_onnx("encoder_model"))) {
    return unsupported(
        "only Whisper and CTC models on a waveform can transcribe; --task tensors runs the graph "
        "alone");
  }
  MI_ASSIGN(ModelBundle bundle,
            is_whisper ? read_whisper(folder, features) : read_ctc(folder, features));
  MI_TRY(copy_size(features, "sampling_rate", 0, bundle.settings));
  return bundle;
}

MI_REGISTER_TASK_READER(
    {.task = "transcribe", .input = "sound", .fit = fit_transcriber, .read = read_transcriber});

}  // namespace
}  // namespace mi::huggingface
