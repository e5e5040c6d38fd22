#include "compile/steps.h"

#include "compile/regex_dialect.h"

namespace mi::text {
namespace {

struct KnownRegex {
  std::string_view source;
  PatternKind kind;
  uint32_t count;
};

/// These are matched without PCRE2.
constexpr KnownRegex known_regexes[] = {
    {R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)",
     PatternKind::gpt2_words, 0},
    {R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|)"
     R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
     PatternKind::llama3_words, 3},
    {R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}|)"
     R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
     PatternKind::llama3_words, 1},
};

/// `step` with the "pattern" of `part`.
StoredStep with_pattern(StoredStep step, const Part& part, Draft& draft) {
  const Part pattern = part.part("pattern");
  if (!pattern.has("Regex")) {
    step.text = draft.store(pattern.text("String"));
    if (step.text.size == 0) pattern.fail(unsupported("an empty string is not supported"));
    return step;
  }
  const bool has_syntax = pattern.json()["Regex"].as<Json::Object>() != nullptr;
  const std::string_view source =
      has_syntax ? pattern.part("Regex").text("pattern") : pattern.text("Regex");
  for (const KnownRegex& known : known_regexes) {
    if (source != known.source) continue;
    step.pattern = known.kind;
    step.count = known.count;
    return step;
  }
  const uint32_t dialect = has_syntax ? pattern.part("Regex").choice(
                                            "syntax", {"oniguruma", "fancyregex"}, "fancy_regex")
                                      : 0;
  const Result<std::string> regex = translate_regex(source, static_cast<Dialect>(dialect));
  if (!regex.ok()) part.fail(regex.status());
  step.pattern = PatternKind::regex;
  step.text = draft.store(regex.ok() ? *regex : "");
  return step;
}

StoredStep replace_step(const Part& part, Draft& draft) {
  return with_pattern({.kind = StepKind::replace, .content = draft.store(part.text("content"))},
                      part, draft);
}

StoredStep split_step(PatternKind pattern, Behavior behavior) {
  return {.kind = StepKind::split, .first = static_cast<uint32_t>(behavior), .pattern = pattern};
}

/// Keeps only the matches.
StoredStep words_step(PatternKind pattern) {
  StoredStep step = split_step(pattern, Behavior::removed);
  step.second = 1;
  return step;
}

StoredStep literal_split_step(Slice text, Behavior behavior) {
  StoredStep step = split_step(PatternKind::literal, behavior);
  step.text = text;
  return step;
}

Behavior behavior_of(const Part& part) {
  return static_cast<Behavior>(part.choice(
      "behavior", {"removed", "isolated", "mergedwithprevious", "mergedwithnext", "contiguous"},
      "isolated"));
}

/// Old files have "add_prefix_space" in place of the scheme.
StoredStep marker_step(StepKind kind, const Part& part, std::string_view scheme_key, Draft& draft) {
  const std::string_view old_scheme = part.flag("add_prefix_space", true) ? "always" : "never";
  return {.kind = kind,
          .first = part.choice(scheme_key, {"never", "first", "always"}, old_scheme),
          .content = draft.store(part.text("replacement", space_marker))};
}

std::string from_base64(const Part& part, std::string_view key) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const std::string_view text = part.text(key, "");
  std::string bytes;
  uint32_t bits = 0;
  int count = 0;
  for (const char digit : text.substr(0, text.find_last_not_of('=') + 1)) {
    const size_t value = digits.find(digit);
    if (value == std::string_view::npos) part.fail(invalid("\"{}\" is not base64", key));
    bits = bits << 6 | (value & 63);
    count += 6;
    if (count >= 8) bytes += static_cast<char>(bits >> (count -= 8));
  }
  return bytes;
}

void add_bert_normalizer(const Part& part, std::vector<StoredStep>& steps) {
  using enum StepKind;
  const bool lowers = part.flag("lowercase", true);
  if (part.flag("clean_text", true)) steps.push_back({clean_bert});
  if (part.flag("handle_chinese_chars", true)) steps.push_back({isolate_chinese});
  if (part.flag("strip_accents", lowers)) {
    steps.push_back({unicode_form});
    steps.push_back({remove_marks, 1});
  }
  if (lowers) steps.push_back({lowercase});
}

void add_each(const Part& sequence, std::string_view key, void (*add)(const Part&, Draft&),
              Draft& draft) {
  for (const Part& part : sequence.parts(key)) {
    if (!part.has_failed()) add(part, draft);
  }
}

/// Appends an item of TemplateProcessing, in the spelling of version 1.0 or 2.0.
void add_template_item(const Part& processor, const Part& item, std::vector<TemplateItem>& items) {
  const bool is_old_text = item.has("Sequence");
  const bool is_old_token = item.has("SpecialToken");
  const Part fields =
      is_old_text || is_old_token ? item.part(is_old_text ? "Sequence" : "SpecialToken") : item;
  const auto type_id = static_cast<int32_t>(fields.number("type_id", 0));
  if (is_old_text || item.has("seq")) {
    const bool is_first = fields.choice(is_old_text ? "id" : "seq", {"A", "B"}) == 0;
    items.push_back({is_first ? TemplateItem::first_text : TemplateItem::second_text, type_id});
    return;
  }
  const Part token = is_old_token ? processor.part("special_tokens").part(fields.text("id")) : item;
  for (const Json& id : token.list("ids")) {
    items.push_back({static_cast<TokenId>(token.as_number(id, "ids")), type_id});
  }
}

void add_template(const Part& part, Draft& draft) {
  for (const Part& item : part.parts("single")) {
    add_template_item(part, item, draft.single_template);
    if (!draft.single_template.empty() &&
        draft.single_template.back().id == TemplateItem::second_text) {
      item.fail(invalid("a single text has no sequence B"));
    }
  }
  for (const Part& item : part.parts("pair")) {
    add_template_item(part, item, draft.pair_template);
  }
}

void add_bert_template(const Part& part, bool is_roberta, Draft& draft) {
  const auto id_of = [&](std::string_view key) {
    const Json::Array& token = part.list(key);
    return static_cast<TokenId>(part.as_number(token.size() == 2 ? token[1] : Json(), key));
  };
  const TokenId separator = id_of("sep");
  draft.single_template = {{id_of("cls"), 0}, {TemplateItem::first_text, 0}, {separator, 0}};
  draft.pair_template = draft.single_template;
  if (is_roberta) draft.pair_template.push_back({separator, 0});
  const int32_t type_id = is_roberta ? 0 : 1;
  draft.pair_template.push_back({TemplateItem::second_text, type_id});
  draft.pair_template.push_back({separator, type_id});
}

void add_offset_trimming(const Part& part, Draft& draft) {
  if (!part.flag("trim_offsets", true)) return;
  draft.settings[0].flags |= setting::trims_offsets;
  if (part.flag("add_prefix_space", true)) draft.settings[0].flags |= setting::keeps_first_space;
}

}  // namespace

void add_normalizer(const Part& part, Draft& draft) {
  using enum StepKind;
  std::vector<StoredStep>& steps = draft.normalizers;
  const std::string_view type = part.type();
  if (type == "Sequence") return add_each(part, "normalizers", add_normalizer, draft);
  if (type == "BertNormalizer") return add_bert_normalizer(part, steps);
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
    return steps.push_back({unicode_form, type.ends_with('C'), type.starts_with("NFK")});
  }
  if (type == "Lowercase") return steps.push_back({lowercase});
  if (type == "StripAccents") return steps.push_back({remove_marks});
  if (type == "Nmt") return steps.push_back({clean_nmt});
  if (type == "ByteLevel") return steps.push_back({spell_bytes});
  if (type == "Replace") return steps.push_back(replace_step(part, draft));
  if (type == "Strip") {
    return steps.push_back(
        {strip_spaces, part.flag("strip_left", true), part.flag("strip_right", true)});
  }
  if (type == "Prepend") {
    return steps.push_back({.kind = prepend, .content = draft.store(part.text("prepend"))});
  }
  if (type == "Precompiled") {
    return steps.push_back(
        {.kind = precompiled, .text = draft.store(from_base64(part, "precompiled_charsmap"))});
  }
  part.refuse_type();
}

void add_piece_normalizer(const Part& part, Draft& draft) {
  std::vector<StoredStep>& steps = draft.pre_tokenizers;
  if (part.type() == "PrefixSpace") return steps.push_back({StepKind::prefix_space});
  if (part.type() != "Metaspace") return part.refuse_type();
  const StoredStep step = marker_step(StepKind::metaspace, part, "prepend", draft);
  if (part.choice("whitespace_match", {"onlyspace", "anyunicode"}, "only_space") == 1) {
    if (static_cast<PrependScheme>(step.first) != PrependScheme::always) {
      part.fail(unsupported("\"any_unicode\" is supported only where \"prepend\" is \"always\""));
    }
    steps.push_back(words_step(PatternKind::non_spaces));
  }
  steps.push_back(step);
}

void add_pre_tokenizer(const Part& part, Draft& draft) {
  using enum StepKind;
  using enum PatternKind;
  std::vector<StoredStep>& steps = draft.pre_tokenizers;
  const std::string_view type = part.type();
  if (type == "Sequence") {
    add_each(part, "pretokenizers", add_pre_tokenizer, draft);
  } else if (type == "BertPreTokenizer") {
    steps.push_back(words_step(bert_words));
  } else if (type == "Whitespace") {
    steps.push_back(words_step(words_and_symbols));
  } else if (type == "WhitespaceSplit") {
    steps.push_back(words_step(non_spaces));
  } else if (type == "Punctuation") {
    steps.push_back(split_step(punctuation, behavior_of(part)));
  } else if (type == "Digits") {
    const bool is_each = part.flag("individual_digits", false);
    steps.push_back(split_step(digit, is_each ? Behavior::isolated : Behavior::contiguous));
  } else if (type == "FixedLength") {
    steps.push_back(split_step(fixed_length, Behavior::isolated));
    steps.back().count = part.number("length", 5);
  } else if (type == "CharDelimiterSplit") {
    steps.push_back(literal_split_step(draft.store(part.text("delimiter")), Behavior::removed));
  } else if (type == "Split") {
    steps.push_back(with_pattern(split_step(literal, behavior_of(part)), part, draft));
    steps.back().second = part.flag("invert", false);
  } else if (type == "Metaspace") {
    steps.push_back(marker_step(metaspace, part, "prepend_scheme", draft));
    if (part.flag("split", true)) {
      steps.push_back(literal_split_step(steps.back().content, Behavior::merged_with_next));
    }
  } else if (type == "ByteLevel") {
    if (part.flag("add_prefix_space", true)) steps.push_back({prefix_space});
    if (part.flag("use_regex", true)) steps.push_back(split_step(gpt2_words, Behavior::isolated));
    steps.push_back({spell_bytes});
  } else {
    part.refuse_type();
  }
}

void add_post_processor(const Part& part, Draft& draft) {
  const std::string_view type = part.type();
  if (type == "Sequence") return add_each(part, "processors", add_post_processor, draft);
  if (type == "ByteLevel") return add_offset_trimming(part, draft);
  if (!draft.single_template.empty()) {
    return part.fail(unsupported("a second post-processor that adds tokens is not supported"));
  }
  if (type == "TemplateProcessing") return add_template(part, draft);
  if (type == "BertProcessing") return add_bert_template(part, false, draft);
  if (type != "RobertaProcessing") return part.refuse_type();
  add_bert_template(part, true, draft);
  add_offset_trimming(part, draft);
}

void add_decoder(const Part& part, Draft& draft) {
  using enum StepKind;
  std::vector<StoredStep>& steps = draft.decoders;
  const auto text = [&](std::string_view key, std::string_view otherwise) {
    return draft.store(part.text(key, otherwise));
  };
  draft.settings[0].flags |= setting::has_decoder;
  const std::string_view type = part.type();
  if (type == "Sequence") return add_each(part, "decoders", add_decoder, draft);
  if (type == "ByteLevel") return steps.push_back({read_bytes});
  if (type == "ByteFallback") return steps.push_back({read_byte_tokens});
  if (type == "Fuse") return steps.push_back({fuse});
  if (type == "Replace") return steps.push_back(replace_step(part, draft));
  if (type == "BPEDecoder")
    return steps.push_back({.kind = end_words, .text = text("suffix", "</w>")});
  if (type == "Metaspace") {
    return steps.push_back(marker_step(restore_spaces, part, "prepend_scheme", draft));
  }
  if (type == "WordPiece") {
    return steps.push_back({.kind = join_word_pieces,
                            .first = part.flag("cleanup", true),
                            .text = text("prefix", "##")});
  }
  if (type == "CTC") {
    return steps.push_back({.kind = collapse_ctc,
                            .first = part.flag("cleanup", true),
                            .text = text("pad_token", "<pad>"),
                            .content = text("word_delimiter_token", "|")});
  }
  if (type == "Strip") {
    return steps.push_back({.kind = strip_character,
                            .first = part.number("start", 0),
                            .second = part.number("stop", 0),
                            .content = text("content", " ")});
  }
  part.refuse_type();
}

}  // namespace mi::text
