// Counts the n-grams of each row of tokens.

#include <algorithm>

#include "ml/lists.h"

namespace mi {
namespace {

/// The n-grams of the pool as a tree, in which each token leads from a prefix to a longer one.
class Ngrams {
 public:
  static constexpr int64_t root = 0;
  static constexpr int64_t none = -1;

  explicit Ngrams(const Tensor& pool) : tokens_(pool), first_edges_(pool.size(), none) {}

  /// Numbers the tokens, as `extend` needs them.
  const KeyIndex& tokens() const { return tokens_; }

  /// Adds the n-gram that is a stretch of the pool.
  void add(int64_t first, int64_t length, int64_t column) {
    int64_t prefix = root;
    for (int64_t i = first; i < first + length; ++i) {
      const int64_t token = tokens_.find(tokens_.keys(), i);
      int64_t& longer = prefix == root
                            ? first_edges_[token]
                            : edges_.try_emplace(key_of(prefix, token), none).first->second;
      if (longer == none) {
        longer = std::ssize(columns_);
        columns_.push_back(none);
      }
      prefix = longer;
    }
    columns_[prefix] = column;
  }

  int64_t extend(int64_t prefix, int64_t token) const {
    if (token == KeyIndex::absent) return none;
    if (prefix == root) return first_edges_[token];
    const auto edge = edges_.find(key_of(prefix, token));
    return edge == edges_.end() ? none : edge->second;
  }

  /// Where the output counts this prefix, or `none` if it is no n-gram itself.
  int64_t column_of(int64_t prefix) const { return columns_[prefix]; }

 private:
  int64_t key_of(int64_t prefix, int64_t token) const {
    return prefix * tokens_.keys().size() + token;
  }

  KeyIndex tokens_;
  /// Those from the root, for each token.
  std::vector<int64_t> first_edges_;
  std::unordered_map<int64_t, int64_t> edges_;
  std::vector<int64_t> columns_ = {none};
};

Status infer_tf_idf(Inference& node) {
  const Attributes& attributes = node.attributes();
  if (node.rank(0) != 1 && node.rank(0) != 2) {
    return invalid("the input must be a row or a table, but has shape {}", node.shape(0));
  }
  const bool has_strings = !attributes.texts("pool_strings").empty();
  MI_TRY(check_key_type(node.dtype(0), has_strings ? DataType::string : DataType::int64));
  const int64_t shortest = attributes.integer("min_gram_length");
  if (shortest < 1 || attributes.integer("max_gram_length") < shortest ||
      attributes.integer("max_skip_count") < 0) {
    return invalid("it needs 1 <= min_gram_length <= max_gram_length, and max_skip_count >= 0");
  }
  const std::span<const int64_t> columns = attributes.integers("ngram_indexes");
  if (columns.empty() || std::ranges::min(columns) < 0 ||
      std::ranges::max(columns) >= max_elements) {
    return invalid("ngram_indexes must hold positions in the output");
  }
  Dims shape = node.shape(0);
  shape.back() = std::ranges::max(columns) + 1;
  const int64_t weights = std::ssize(attributes.reals("weights"));
  if (weights != 0 && weights != shape.back() && attributes.text("mode") != "TF") {
    return invalid("it has {} weights for {} counts", weights, shape.back());
  }
  node.set_shape(0, std::move(shape));
  return {};
}

Result<Prepared> prepare_ngrams(const Preparation& node) {
  MI_ASSIGN(const List pool, List::of(node.attributes, {"pool_strings", "pool_int64s"}));
  const std::span<const int64_t> starts = node.attributes.integers("ngram_counts");
  const std::span<const int64_t> columns = node.attributes.integers("ngram_indexes");
  auto ngrams = std::make_shared<Ngrams>(pool.copy());
  size_t count = 0;
  for (int64_t length = 1; length <= std::ssize(starts); ++length) {
    const int64_t begin = starts[length - 1];
    const int64_t end = length < std::ssize(starts) ? starts[length] : pool.size();
    if (begin < 0 || end < begin || end > pool.size() || (end - begin) % length != 0) {
      return invalid("ngram_counts does not divide a pool of {} into n-grams", pool.size());
    }
    for (int64_t first = begin; first < end; first += length) {
      if (count == columns.size()) return invalid("the pool has more n-grams than ngram_indexes");
      ngrams->add(first, length, columns[count++]);
    }
  }
  return ngrams;
}

struct NgramLimits {
  int64_t shortest;
  int64_t longest;
  int64_t most_skipped;
};

void count_ngrams(const Ngrams& ngrams, const NgramLimits& limits, std::span<const int64_t> tokens,
                  float* counts) {
  const int64_t size = std::ssize(tokens);
  const auto [shortest, longest, skips] = limits;
  const int64_t most_skipped = longest > 1 ? std::min(skips, size) : 0;
  for (int64_t skipped = 0; skipped <= most_skipped; ++skipped) {
    for (int64_t start = 0; start < size; ++start) {
      int64_t prefix = Ngrams::root;
      for (int64_t length = 1, i = start; length <= longest && i < size;
           ++length, i += skipped + 1) {
        prefix = ngrams.extend(prefix, tokens[i]);
        if (prefix == Ngrams::none) break;
        // A single token skips nothing, so it counts only once.
        const bool counts_here = length >= shortest && (length > 1 || skipped == 0);
        if (counts_here && ngrams.column_of(prefix) != Ngrams::none)
          ++counts[ngrams.column_of(prefix)];
      }
    }
  }
}

Status tf_idf(Call& call) {
  const auto& ngrams = call.prepared<Ngrams>();
  const Tensor& x = call.input(0);
  Tensor& y = call.output(0);
  const std::string_view mode = call.attributes().text("mode");
  const std::span<const float> weights =
      mode == "TF" ? std::span<float>() : call.attributes().reals("weights");
  const NgramLimits limits{call.attributes().integer("min_gram_length"),
                           call.attributes().integer("max_gram_length"),
                           call.attributes().integer("max_skip_count")};
  const std::span<const int64_t> tokens = ngrams.tokens().find_all(call, x);
  const int64_t length = x.dim(-1);
  call.pool().for_ranges(
      y.size() / y.dim(-1), 16 * length + y.dim(-1), [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
          const std::span<float> counts =
              y.mutable_values<float>().subspan(row * y.dim(-1), y.dim(-1));
          std::ranges::fill(counts, 0.0F);
          count_ngrams(ngrams, limits, tokens.subspan(row * length, length), counts.data());
          if (mode == "IDF") {
            std::ranges::replace_if(
                counts, [](float count) { return count > 1; }, 1.0F);
          }
          // ONNX's text orders the weights like the pool, but its reference implementation,
          // onnxruntime and the converters order them like the output.
          std::ranges::transform(counts, weights, counts.begin(), std::multiplies());
        }
      });
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "TfIdfVectorizer",
    .signature = "(x: tensor) -> (y: float32)",
    .attributes = "mode: string in TF|IDF|TFIDF; min_gram_length: int; max_gram_length: int; "
                  "max_skip_count: int; ngram_counts: ints; ngram_indexes: ints; "
                  "pool_strings: strings?; pool_int64s: ints?; weights: floats?",
    .infer = infer_tf_idf,
    .forward = tf_idf,
    .prepare = prepare_ngrams,
    .traits = {.batch = {.axis = batching::table_rows, .keeps_bits = batching::always}},
});

}  // namespace
}  // namespace mi
