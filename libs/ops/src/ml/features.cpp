// Preparing a table of features: scaling, filling in, picking and joining its columns.

#include <algorithm>
#include <cmath>
#include <functional>

#include "indexing/positions.h"
#include "mi/core/convert.h"
#include "mi/core/vectorized.h"
#include "ml/lists.h"
#include "reduction/lane_fold.h"

namespace mi {
namespace {

/// Refuses a list that has neither one entry nor one for each position of the input's last axis.
Status check_per_feature(const Inference& node, std::string_view name, int64_t count) {
  if (count == 1 || (count > 0 && node.rank(0) > 0 && may_equal(node.dim(0, -1), count))) return {};
  return invalid("{} has {} entries, which does not fit an input of shape {}", name, count,
                 node.shape(0));
}

/// Calls `body(element, entry)` for each element, with the entry that `count` of them give it.
template <class Body>
void for_each_feature(const Tensor& x, int64_t count, const Body& body) {
  vectorized([body, count, size = x.size()] {
    for (int64_t first = 0; first < size; first += count) {
      for (int64_t entry = 0; entry < count; ++entry) {
        body(first + entry, entry);
      }
    }
  });
}

Status infer_scaler(Inference& node) {
  for (const char* name : {"offset", "scale"}) {
    MI_TRY(check_per_feature(node, name, std::ssize(node.attributes().reals(name))));
  }
  return infer_same_shape(node);
}

Status scale_features(Call& call) {
  const std::span<const float> offsets = call.attributes().reals("offset");
  const std::span<const float> scales = call.attributes().reals("scale");
  auto* y = call.output(0).mutable_data<float>();
  return dispatch<float, double>(call.input(0).dtype(), [&]<class T>(T) {
    const T* x = call.input(0).data<T>();
    const int64_t count = std::max(std::ssize(offsets), std::ssize(scales));
    for_each_feature(call.input(0), count, [=](int64_t i, int64_t entry) {
      y[i] = static_cast<float>((x[i] - offsets[offsets.size() == 1 ? 0 : entry]) *
                                scales[scales.size() == 1 ? 0 : entry]);
    });
    return Status();
  });
}

MI_REGISTER_OPERATOR({
    .name = "Scaler",
    .signature = "(x: T) -> (y: float32)",
    .types = "T: float32 float64 +int32 +int64",
    .attributes = "offset: floats = 0; scale: floats = 1",
    .infer = infer_scaler,
    .forward = scale_features,
    .traits = {.batch = {.axis = batching::before_last_axis, .keeps_bits = batching::always}},
});

Status infer_normalizer(Inference& node) {
  if (node.rank(0) == 1 || node.rank(0) == 2) return infer_same_shape(node);
  return invalid("the input must be a row or a table, but has shape {}", node.shape(0));
}

void normalize_row(const float* x, float* y, int64_t count, std::string_view norm) {
  const auto sum = [=](const auto& term) { return fold_in_lanes(count, 0.0, std::plus(), term); };
  const double divisor = norm == "MAX" ? *std::max_element(x, x + count)
                         : norm == "L1"
                             ? sum([=](int64_t i) { return std::abs(double{x[i]}); })
                             : std::sqrt(sum([=](int64_t i) { return double{x[i]} * x[i]; }));
  const double factor = divisor == 0 ? 1 : 1 / divisor;
  std::transform(x, x + count, y, [=](float value) { return static_cast<float>(value * factor); });
}

Status normalize_rows(Call& call) {
  const auto* x = call.input(0).data<float>();
  auto* y = call.output(0).mutable_data<float>();
  const int64_t columns = call.input(0).dim(-1);
  const std::string_view norm = call.attributes().text("norm");
  call.pool().for_ranges(call.input(0).size() / columns, columns, [&](int64_t begin, int64_t end) {
    vectorized([=] {
      for (int64_t first = begin * columns; first < end * columns; first += columns) {
        normalize_row(x + first, y + first, columns, norm);
      }
    });
  });
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "Normalizer",
    .signature = "(x: T) -> (y: float32)",
    .types = "T: float32 +float64 +int32 +int64",
    .attributes = "norm: string = MAX|L1|L2",
    .infer = infer_normalizer,
    .forward = normalize_rows,
    .traits = {.batch = {.axis = batching::table_rows, .keeps_bits = batching::always}},
});

Status infer_imputer(Inference& node) {
  const char* name = is_floating(node.dtype(0)) ? "imputed_value_floats" : "imputed_value_int64s";
  MI_TRY(check_per_feature(node, name, List(node.attributes(), {name}).size()));
  return infer_same_shape(node);
}

template <class T, class Entry>
void replace(Call& call, Entry replaced, std::span<const Entry> replacements) {
  const T* x = call.input(0).data<T>();
  T* y = call.output(0).mutable_data<T>();
  const bool seeks_nan = std::isnan(replaced);
  for_each_feature(call.input(0), std::ssize(replacements), [=](int64_t i, int64_t entry) {
    const bool is_nan = std::isnan(x[i]);
    const bool is_missing = (is_nan & seeks_nan) | (x[i] == replaced);
    y[i] = blend<T>(is_missing, replacements[entry], x[i]);
  });
}

Status impute(Call& call) {
  const Attributes& attributes = call.attributes();
  if (call.input(0).dtype() == DataType::int64) {
    replace<int64_t>(call, attributes.integer("replaced_value_int64"),
                     attributes.integers("imputed_value_int64s"));
    return {};
  }
  return dispatch<float, double>(call.input(0).dtype(), [&]<class T>(T) {
    replace<T>(call, attributes.real("replaced_value_float"),
               attributes.reals("imputed_value_floats"));
    return Status();
  });
}

MI_REGISTER_OPERATOR({
    .name = "Imputer",
    .signature = "(x: T) -> (y: T)",
    .types = "T: float32 float64 int64",
    .attributes = "imputed_value_floats: floats?; imputed_value_int64s: ints?; "
                  "replaced_value_float: float = 0; replaced_value_int64: int = 0",
    .infer = infer_imputer,
    .forward = impute,
    .traits = {.batch = {.axis = batching::before_last_axis, .keeps_bits = batching::always}},
});

Status binarize(Call& call) {
  const double threshold = call.attributes().real("threshold");
  std::ranges::transform(call.input(0).values<double>(), call.output(0).mutable_data<double>(),
                         [=](double value) { return value > threshold ? 1 : 0; });
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "Binarizer",
    .signature = "(x: T) -> (y: T)",
    .types = "T: float64 +int32 +int64",
    .attributes = "threshold: float = 0",
    .infer = infer_same_shape,
    .forward = binarize,
    .traits = {.batch = {.axis = batching::any_axis, .keeps_bits = batching::always}},
});

Status infer_extractor(Inference& node) {
  if (node.rank(0) == 0) return invalid("a scalar has no features to pick");
  // A single row comes out as a table of one row.
  Dims shape = node.rank(0) == 1 ? Dims{1, 0} : node.shape(0);
  shape.back() = product(node.shape(1));
  node.set_shape(0, std::move(shape));
  return {};
}

Status extract_features(Call& call) {
  const Tensor& x = call.input(0);
  const std::span<const int64_t> indices = call.input(1).values<int64_t>();
  const int64_t features = x.dim(-1);
  for (const int64_t index : indices) {
    if (index < 0 || index >= features) {
      return invalid("index {} is outside the {} features", index, features);
    }
  }
  take(call, x, {x.size() / features, features, 1}, indices, call.output(0));
  return {};
}

batching::Answer extractor_batch_axis(const batching::Question& node) {
  if (node.input == 0) return batching::before_last_axis(node);
  return batching::answer_if(node.rank(0) == 1, batching::same_order);
}

MI_REGISTER_OPERATOR({
    .name = "ArrayFeatureExtractor",
    .signature = "(x: T, indices: int64) -> (y: T)",
    .types = "T: tensor",
    .infer = infer_extractor,
    .forward = extract_features,
    .traits = {.picks_columns = true,
               .batch = {.axis = extractor_batch_axis, .keeps_bits = batching::always}},
});

Status infer_vectorizer(Inference& node) {
  const std::span<const int64_t> widths = node.attributes().integers("inputdimensions");
  if (widths.empty() || widths.size() != node.input_count()) {
    return invalid("inputdimensions has {} entries for {} inputs", widths.size(),
                   node.input_count());
  }
  Dims shape = {Dim::unknown(), 0};
  for (size_t slot = 0; slot < widths.size(); ++slot) {
    if (widths[slot] < 0) return invalid("inputdimensions cannot hold {}", widths[slot]);
    const Dim rows = node.rank(slot) < 2 ? 1 : node.dim(slot, 0);
    if (!is_numeric(node.dtype(slot)) || !may_equal(rows, shape[0])) {
      return invalid("input {} must be {} rows of numbers, not {}", slot, shape[0],
                     node.type(slot));
    }
    shape = {rows, shape[1] + widths[slot]};
  }
  node.set_shape(0, std::move(shape));
  return {};
}

/// An input that is wider than its entry of "inputdimensions" is cut, and a narrower one padded.
Status join_features(Call& call) {
  Tensor& y = call.output(0);
  std::ranges::fill(y.mutable_values<float>(), 0.0F);
  float* column = y.mutable_data<float>();
  for (size_t slot = 0; slot < call.input_count(); ++slot) {
    const Tensor& x = call.input(slot);
    const int64_t width = call.attributes().integers("inputdimensions")[slot];
    const int64_t features = x.size() / y.dim(0);
    for (int64_t row = 0; row < y.dim(0); ++row) {
      convert(x.dtype(), x.data() + row * features * size_of(x.dtype()), DataType::float32,
              column + row * y.dim(1), std::min(width, features));
    }
    column += width;
  }
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "FeatureVectorizer",
    .signature = "(inputs: tensor...) -> (y: float32)",
    .attributes = "inputdimensions: ints",
    .infer = infer_vectorizer,
    .forward = join_features,
    .traits = {.batch = {.axis = batching::table_rows, .keeps_bits = batching::always}},
});

}  // namespace
}  // namespace mi
