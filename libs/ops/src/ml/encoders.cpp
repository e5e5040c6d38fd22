// Operators that look each element up in a table.

#include <algorithm>

#include "mi/core/convert.h"
#include "mi/kernels/strided_loop.h"
#include "ml/lists.h"

namespace mi {
namespace {

struct Table {
  List keys;
  List values;
  /// One element, for what is not among the keys.
  Tensor fallback;
};

struct Mapping {
  explicit Mapping(const Table& table)
      : index(table.keys.copy()), values(table.values.copy()), fallback(table.fallback) {}

  KeyIndex index;
  Tensor values;
  Tensor fallback;
};

Result<Tensor> fallback_for(const Attributes& attributes, DataType dtype) {
  if (const List given(attributes, {"default_tensor"}); given.size() > 0) {
    return convert(given.copy(), dtype).context("default_tensor");
  }
  if (dtype == DataType::string) {
    return Tensor::of_strings({}, {std::string(attributes.text("default_string"))});
  }
  return convert(is_floating(dtype) ? Tensor::scalar(attributes.real("default_float"))
                                    : Tensor::scalar(attributes.integer("default_int64")),
                 dtype);
}

Result<Table> read_table(const Attributes& attributes, Names key_names, Names value_names) {
  MI_ASSIGN(const List keys, List::of(attributes, key_names));
  MI_ASSIGN(const List values, List::of(attributes, value_names));
  if (keys.size() != values.size()) {
    return invalid("it has {} keys, but {} values", keys.size(), values.size());
  }
  MI_ASSIGN(const Tensor fallback, fallback_for(attributes, values.dtype()));
  return Table{keys, values, fallback};
}

Status infer_mapped(Inference& node, const Result<Table>& table) {
  MI_TRY(table);
  node.set_type(0, {table->values.dtype(), node.type(0).shape});
  return node.dtype(0) == DataType::undefined ? Status()
                                              : check_key_type(node.dtype(0), table->keys.dtype());
}

void apply(const Mapping& mapping, Call& call) {
  const auto& [index, values, fallback] = mapping;
  // Strings in the output belong to the mapping.
  if (values.dtype() == DataType::string) {
    call.keep(values);
    call.keep(fallback);
  }
  const std::span<const int64_t> positions = index.find_all(call, call.input(0));
  kernels::with_element_of_size(size_of(values.dtype()), [&]<class Element>(Element) {
    const auto* known = reinterpret_cast<const Element*>(mapping.values.data());
    const auto* other = reinterpret_cast<const Element*>(mapping.fallback.data());
    std::ranges::transform(positions, reinterpret_cast<Element*>(call.output(0).mutable_data()),
                           [=](int64_t position) {
                             return *(position == KeyIndex::absent ? other : known + position);
                           });
  });
}

Result<Table> label_table(const Attributes& attributes) {
  return read_table(attributes, {"keys_strings", "keys_int64s", "keys_floats", "keys_tensor"},
                    {"values_strings", "values_int64s", "values_floats", "values_tensor"});
}

Result<Prepared> prepare_label_encoder(const Preparation& node) {
  MI_ASSIGN(const Table table, label_table(node.attributes));
  return std::make_shared<Mapping>(table);
}

Status encode_labels(Call& call) {
  apply(call.prepared<Mapping>(), call);
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "LabelEncoder",
    .signature = "(x: tensor) -> (y: tensor)",
    .attributes = "keys_strings: strings?; keys_int64s: ints?; keys_floats: floats?; "
                  "keys_tensor: tensor?; values_strings: strings?; values_int64s: ints?; "
                  "values_floats: floats?; values_tensor: tensor?; default_tensor: tensor?; "
                  "default_string: string = _Unused; default_int64: int = -1; "
                  "default_float: float = -0.0",
    .infer = [](Inference& node) { return infer_mapped(node, label_table(node.attributes())); },
    .forward = encode_labels,
    .prepare = prepare_label_encoder,
    .traits = {.accepts_unknown = true,
               .batch = {.axis = batching::any_axis, .keeps_bits = batching::always}},
});

/// The input's type decides in which direction CategoryMapper maps.
Result<Table> category_table(const Attributes& attributes, DataType input) {
  return input == DataType::string ? read_table(attributes, {"cats_strings"}, {"cats_int64s"})
                                   : read_table(attributes, {"cats_int64s"}, {"cats_strings"});
}

struct Categories {
  Mapping from_strings;
  Mapping from_numbers;
};

Status infer_categories(Inference& node) {
  if (node.dtype(0) == DataType::undefined) return {};
  return infer_mapped(node, category_table(node.attributes(), node.dtype(0)));
}

Result<Prepared> prepare_categories(const Preparation& node) {
  MI_ASSIGN(const Table from_strings, category_table(node.attributes, DataType::string));
  MI_ASSIGN(const Table from_numbers, category_table(node.attributes, DataType::int64));
  return std::make_shared<Categories>(Categories{Mapping(from_strings), Mapping(from_numbers)});
}

Status map_categories(Call& call) {
  const auto& [from_strings, from_numbers] = call.prepared<Categories>();
  apply(call.input(0).dtype() == DataType::string ? from_strings : from_numbers, call);
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "CategoryMapper",
    .signature = "(x: tensor) -> (y: tensor)",
    .attributes = "cats_strings: strings; cats_int64s: ints; default_string: string = _Unused; "
                  "default_int64: int = -1",
    .infer = infer_categories,
    .forward = map_categories,
    .prepare = prepare_categories,
    .traits = {.accepts_unknown = true,
               .batch = {.axis = batching::any_axis, .keeps_bits = batching::always}},
});

Result<List> categories_of(const Attributes& attributes) {
  return List::of(attributes, {"cats_strings", "cats_int64s"});
}

Status infer_one_hot(Inference& node) {
  MI_ASSIGN(const List categories, categories_of(node.attributes()));
  Dims shape = node.shape(0);
  shape.emplace_back(categories.size());
  node.set_shape(0, std::move(shape));
  return check_key_type(node.dtype(0), categories.dtype());
}

Result<Prepared> prepare_one_hot(const Preparation& node) {
  MI_ASSIGN(const List categories, categories_of(node.attributes));
  return std::make_shared<KeyIndex>(categories.copy());
}

Status encode_one_hot(Call& call) {
  const auto& categories = call.prepared<KeyIndex>();
  const Tensor& x = call.input(0);
  const std::span<float> y = call.output(0).mutable_values<float>();
  std::ranges::fill(y, 0.0F);
  const std::span<const int64_t> positions = categories.find_all(call, x);
  const int64_t width = categories.keys().size();
  const bool allows_others = call.attributes().flag("zeros");
  for (int64_t i = 0; i < std::ssize(positions); ++i) {
    if (positions[i] != KeyIndex::absent) {
      y[i * width + positions[i]] = 1;
    } else if (!allows_others) {
      return invalid("{} is none of its {} categories", describe_element(x, i), width);
    }
  }
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "OneHotEncoder",
    .signature = "(x: tensor) -> (y: float32)",
    .attributes = "cats_strings: strings?; cats_int64s: ints?; zeros: int = 1",
    .infer = infer_one_hot,
    .forward = encode_one_hot,
    .prepare = prepare_one_hot,
    .traits = {.batch = {.axis = batching::any_axis, .keeps_bits = batching::always}},
});

}  // namespace
}  // namespace mi
