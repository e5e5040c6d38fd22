// Operators that work on each string by itself.

#include <algorithm>
#include <unordered_set>

#include "mi/ops/broadcasting.h"
#include "mi/ops/operator.h"
#include "mi/ops/regex.h"
#include "movement/region.h"
#include "text/letter_case.h"

namespace mi {
namespace {

/// Makes new strings the elements of output 0.
void store_strings(Call& call, std::vector<std::string> strings) {
  Tensor& y = call.output(0);
  const Tensor* kept = call.keep(Tensor::of_strings(y.shape(), std::move(strings)));
  std::ranges::copy(kept->values<std::string_view>(), y.mutable_data<std::string_view>());
}

Status concatenate(Call& call) {
  Tensor& z = call.output(0);
  std::vector<std::string> joined(z.size());
  constexpr size_t most_bytes = size_t{1} << 28;
  size_t bytes = 0;
  for (const Tensor* input : {&call.input(0), &call.input(1)}) {
    // The output lends its memory to each input in turn, broadcast.
    copy_region(call, z.shape(), *input, {broadcast_strides(input->shape(), z.rank())}, z);
    for (int64_t i = 0; i < z.size(); ++i) {
      const std::string_view part = z.data<std::string_view>()[i];
      bytes += part.size();
      if (bytes > most_bytes) return invalid("its text is past the limit of {} bytes", most_bytes);
      joined[i] += part;
    }
  }
  store_strings(call, std::move(joined));
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "StringConcat",
    .signature = "(x: string, y: string) -> (z: string)",
    .infer = infer_broadcast,
    .forward = concatenate,
    .traits = {.batch = {.axis = batching::by_broadcasting, .keeps_bits = batching::always}},
});

Result<Prepared> prepare_pattern(const Preparation& node) {
  MI_ASSIGN(std::shared_ptr<const Regex> regex, compile_regex(node.attributes.text("pattern")));
  return regex;
}

Status match_fully(Call& call) {
  const auto& regex = call.prepared<Regex>();
  std::ranges::transform(call.input(0).values<std::string_view>(),
                         call.output(0).mutable_data<bool>(),
                         [&](std::string_view text) { return regex.matches_all(text); });
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "RegexFullMatch",
    .signature = "(x: string) -> (y: bool)",
    .attributes = "pattern: string?",
    .infer = infer_same_shape,
    .forward = match_fully,
    .prepare = prepare_pattern,
    .traits = {.batch = {.axis = batching::any_axis, .keeps_bits = batching::always}},
});

using Stopwords = std::unordered_set<std::string>;

std::string comparable(const Attributes& attributes, std::string_view word) {
  return attributes.flag("is_case_sensitive") ? std::string(word) : with_case(word, Case::lower);
}

Status infer_normalizer(Inference& node) {
  Dims shape = node.shape(0);
  if (shape.size() != 1 && (shape.size() != 2 || !may_equal(shape[0], 1))) {
    return invalid("the input must have shape [C] or [1,C], not {}", shape);
  }
  // These are the languages in which i and I are not each other's other case.
  const std::string_view locale = node.attributes().text("locale");
  if (locale.starts_with("tr") || locale.starts_with("az")) {
    return unsupported("the locale \"{}\" is not supported", locale);
  }
  shape.back() = Dim::unknown();
  node.set_shape(0, std::move(shape));
  return {};
}

Result<Prepared> prepare_stopwords(const Preparation& node) {
  MI_TRY(check_case_tables());
  auto stopwords = std::make_shared<Stopwords>();
  for (const std::string& word : node.attributes.texts("stopwords")) {
    stopwords->insert(comparable(node.attributes, word));
  }
  return stopwords;
}

Status normalize_strings(Call& call) {
  const auto& stopwords = call.prepared<Stopwords>();
  const std::string_view action = call.attributes().text("case_change_action");
  std::vector<std::string> kept;
  for (const std::string_view word : call.input(0).values<std::string_view>()) {
    if (!stopwords.empty() && stopwords.contains(comparable(call.attributes(), word))) continue;
    kept.push_back(action == "NONE"
                       ? std::string(word)
                       : with_case(word, action == "LOWER" ? Case::lower : Case::upper));
  }
  if (kept.empty()) kept.emplace_back();
  Shape shape = call.input(0).shape();
  shape[-1] = std::ssize(kept);
  MI_TRY(call.allocate_output(0, DataType::string, shape));
  store_strings(call, std::move(kept));
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "StringNormalizer",
    .signature = "(x: string) -> (y: string)",
    .attributes = "case_change_action: string = NONE|LOWER|UPPER; is_case_sensitive: int = 0; "
                  "locale: string?; stopwords: strings?",
    .infer = infer_normalizer,
    .forward = normalize_strings,
    .prepare = prepare_stopwords,
    .traits = {.sizes_outputs = true},
});

}  // namespace
}  // namespace mi
