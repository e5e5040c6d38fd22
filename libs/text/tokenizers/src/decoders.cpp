// A decoder is a chain of stages. Each takes tokens one at a time, and passes on what is certain.

#include "decoders.h"

#include <algorithm>
#include <charconv>
#include <functional>
#include <utility>

#include "byte_alphabet.h"
#include "mi/text/characters.h"

namespace mi::text {
namespace {

constexpr std::string_view replacement_character = "\uFFFD";

/// Transformers makes these replacements in order. WordPiece's decoder has one more.
constexpr std::pair<std::string_view, std::string_view> clean_ups[] = {
    {" .", "."},     {" ?", "?"},   {" !", "!"},   {" ,", ","},     {" ' ", "'"},
    {" n't", "n't"}, {" 'm", "'m"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"}};

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  return Pattern{.literal = from}.replace_in(text, to);
}

std::string cleaned_up(std::string token) {
  for (const auto& [from, to] : clean_ups) {
    if (token.find(from) != std::string::npos) token = replaced(token, from, to);
  }
  return replaced(token, " do not", " don't");
}

using Strings = std::vector<std::string>;

class DecoderStage {
 public:
  virtual ~DecoderStage() = default;
  virtual void push(std::string token, Strings& results) = 0;
  virtual void finish(Strings& /*results*/) {}
};

/// Changes each token by itself.
class EachToken final : public DecoderStage {
 public:
  using Change = std::function<std::string(std::string token, bool is_first)>;

  explicit EachToken(Change change) : change_(std::move(change)) {}

  void push(std::string token, Strings& results) override {
    results.push_back(change_(std::move(token), std::exchange(is_first_, false)));
  }

 private:
  Change change_;
  bool is_first_ = true;
};

/// The length of the start of `bytes` that could begin a character, and of that whole character.
std::pair<size_t, size_t> partial_character(std::string_view bytes) {
  const auto lead = static_cast<uint8_t>(bytes[0]);
  if (lead < 0xC2 || lead > 0xF4) return {1, 1};
  const size_t whole = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  size_t length = 1;
  for (; length < std::min(whole, bytes.size()); ++length) {
    std::string completed(bytes.substr(0, length + 1));
    completed.resize(whole, '\x80');
    if (!is_utf8(completed)) break;
  }
  return {length, whole};
}

/// Reads GPT-2's alphabet. Each broken character becomes one U+FFFD.
class ReadBytes final : public DecoderStage {
 public:
  void push(std::string token, Strings& results) override {
    bytes_ += bytes_spelled_by(token).value_or(token);
    std::string text;
    std::string_view rest = bytes_;
    while (true) {
      const size_t valid = valid_utf8_length(rest);
      text += rest.substr(0, valid);
      rest.remove_prefix(valid);
      if (rest.empty()) break;
      const auto [length, whole] = partial_character(rest);
      if (length == rest.size() && length < whole) break;
      text += replacement_character;
      rest.remove_prefix(length);
    }
    bytes_.erase(0, bytes_.size() - rest.size());
    results.push_back(std::move(text));
  }

  void finish(Strings& results) override {
    if (!bytes_.empty()) results.emplace_back(replacement_character);
  }

 private:
  std::string bytes_;
};

/// Reads runs of tokens such as <0xE2>. In a run that is not UTF-8 every byte becomes U+FFFD, so a
/// run is held back until it ends.
class ReadByteTokens final : public DecoderStage {
 public:
  void push(std::string token, Strings& results) override {
    uint8_t byte = 0;
    if (token.size() == 6 && token.starts_with("<0x") && token.ends_with('>') &&
        std::from_chars(&token[3], &token[5], byte, 16).ptr == &token[5]) {
      run_ += static_cast<char>(byte);
      return;
    }
    finish(results);
    results.push_back(std::move(token));
  }

  void finish(Strings& results) override {
    if (!is_utf8(run_)) {
      results.insert(results.end(), run_.size(), std::string(replacement_character));
    } else if (!run_.empty()) {
      results.push_back(run_);
    }
    run_.clear();
  }

 private:
  std::string run_;
};

/// Turns a word's suffix into a space, except in the last token.
class EndWords final : public DecoderStage {
 public:
  explicit EndWords(std::string_view suffix) : suffix_(suffix) {}

  void push(std::string token, Strings& results) override {
    if (last_) results.push_back(replaced(*last_, suffix_, " "));
    last_ = std::move(token);
  }

  void finish(Strings& results) override {
    if (last_) results.push_back(replaced(*last_, suffix_, ""));
  }

 private:
  std::string_view suffix_;
  std::optional<std::string> last_;
};

class CollapseCtc final : public DecoderStage {
 public:
  explicit CollapseCtc(const Step& step) : step_(step) {}

  void push(std::string token, Strings& results) override {
    if (std::exchange(last_, token) == token) return;
    token = replaced(token, step_.text, "");
    if (step_.first != 0) token = replaced(cleaned_up(std::move(token)), step_.content, " ");
    if (!token.empty()) results.push_back(std::move(token));
  }

 private:
  const Step& step_;
  std::optional<std::string> last_;
};

/// Joins all tokens into one, for a later stage that has to see the whole text.
class Gather final : public DecoderStage {
 public:
  void push(std::string token, Strings& /*results*/) override { text_ += token; }
  void finish(Strings& results) override { results.push_back(std::move(text_)); }

 private:
  std::string text_;
};

/// Replaces a string in text that arrives in fragments.
class ReplaceInStream final : public DecoderStage {
 public:
  ReplaceInStream(std::string_view from, std::string_view to) : from_(from), to_(to) {}

  void push(std::string token, Strings& results) override {
    held_ += token;
    std::string text;
    std::string_view rest = held_;
    while (!rest.empty() && (rest.size() >= from_.size() || !from_.starts_with(rest))) {
      const bool is_match = rest.starts_with(from_);
      text += is_match ? to_ : rest.substr(0, 1);
      rest.remove_prefix(is_match ? from_.size() : 1);
    }
    held_.erase(0, held_.size() - rest.size());
    results.push_back(std::move(text));
  }

  void finish(Strings& results) override { results.push_back(std::move(held_)); }

 private:
  std::string_view from_;
  std::string_view to_;
  std::string held_;
};

/// Removes up to `count` copies of `character` from the start of `text`, and counts them off.
void strip_start(std::string& text, std::string_view character, uint32_t& count) {
  size_t start = 0;
  for (; count > 0 && !character.empty() && text.compare(start, character.size(), character) == 0;
       --count) {
    start += character.size();
  }
  text.erase(0, start);
}

/// `is_fragment`: the tokens are the parts of one text, which loses only its start.
EachToken::Change stripper(const Step& step, bool is_fragment) {
  return [&step, is_fragment, left = step.first](std::string token, bool) mutable {
    strip_start(token, step.content, left);
    if (!is_fragment || !token.empty()) left = is_fragment ? 0 : step.first;
    for (uint32_t right = step.second;
         right > 0 && !step.content.empty() && token.ends_with(step.content); --right) {
      token.resize(token.size() - step.content.size());
    }
    return token;
  };
}

std::string join_word_piece(const Step& step, std::string token, bool is_first) {
  if (!is_first)
    token = token.starts_with(step.text) ? token.substr(step.text.size()) : " " + token;
  return step.first != 0 ? cleaned_up(std::move(token)) : token;
}

std::unique_ptr<DecoderStage> make_stage(const Step& step, bool has_fragments) {
  switch (step.kind) {
    case StepKind::read_bytes: return std::make_unique<ReadBytes>();
    case StepKind::read_byte_tokens: return std::make_unique<ReadByteTokens>();
    case StepKind::end_words: return std::make_unique<EndWords>(step.text);
    case StepKind::collapse_ctc: return std::make_unique<CollapseCtc>(step);
    case StepKind::strip_character:
      return std::make_unique<EachToken>(stripper(step, has_fragments));
    case StepKind::join_word_pieces:
      return std::make_unique<EachToken>([&step](std::string token, bool is_first) {
        return join_word_piece(step, std::move(token), is_first);
      });
    case StepKind::restore_spaces:
      return std::make_unique<EachToken>([&step](const std::string& token, bool is_first) {
        const bool was_added = static_cast<PrependScheme>(step.first) != PrependScheme::never;
        return replaced(token, step.content, is_first && was_added ? "" : " ");
      });
    default:
      return std::make_unique<EachToken>([&step](const std::string& token, bool) {
        return step.pattern.replace_in(token, step.content);
      });
  }
}

class Chain final : public DecodeStream {
 public:
  Chain(const Pipeline& pipeline, const DecodeOptions& options)
      : tables_(pipeline.tables), skips_special_(options.skips_special_tokens) {
    if (!pipeline.settings().has(setting::has_decoder)) {
      stages_.push_back(std::make_unique<EachToken>(
          [](const std::string& token, bool is_first) { return is_first ? token : " " + token; }));
    }
    // Fuse and ByteLevel make one token of all. It still travels in fragments where it can.
    bool has_fragments = false;
    for (const Step& step : pipeline.decoders) {
      const bool takes_fragments = step.kind == StepKind::fuse ||
                                   (step.kind == StepKind::strip_character && step.second == 0);
      if (has_fragments && !takes_fragments) {
        stages_.push_back(std::make_unique<Gather>());
        has_fragments = false;
      }
      if (step.kind != StepKind::fuse) stages_.push_back(make_stage(step, has_fragments));
      if (step.kind == StepKind::fuse || step.kind == StepKind::read_bytes) has_fragments = true;
    }
    if (!options.cleans_up_spaces) return;
    for (const auto& [from, to] : clean_ups) {
      stages_.push_back(std::make_unique<ReplaceInStream>(from, to));
    }
  }

  void push(TokenId id, std::string& text) override {
    const std::string_view token = tables_.spelling_to_decode(id);
    if (token.empty() || (skips_special_ && tables_.is_special(id))) return;
    tokens_.emplace_back(token);
    run(false, text);
  }

  void finish(std::string& text) override { run(true, text); }

 private:
  void run(bool is_end, std::string& text) {
    for (const auto& stage : stages_) {
      for (std::string& token : tokens_) {
        stage->push(std::move(token), results_);
      }
      if (is_end) stage->finish(results_);
      tokens_.swap(results_);
      results_.clear();
    }
    for (const std::string& token : tokens_) {
      text += token;
    }
    tokens_.clear();
  }

  const Tables& tables_;
  bool skips_special_;
  std::vector<std::unique_ptr<DecoderStage>> stages_;
  Strings tokens_;
  Strings results_;
};

}  // namespace

std::unique_ptr<DecodeStream> make_decode_stream(const Pipeline& pipeline,
                                                 const DecodeOptions& options) {
  return std::make_unique<Chain>(pipeline, options);
}

}  // namespace mi::text
