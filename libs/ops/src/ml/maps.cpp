// Between maps and tensors. A map's two members are its keys and its values.

#include <algorithm>

#include "containers/members.h"
#include "mi/core/convert.h"
#include "mi/ops/execute.h"
#include "ml/lists.h"
#include "ml/scores.h"
#include "movement/region.h"

namespace mi {
namespace {

Status infer_zip_map(Inference& node) {
  MI_ASSIGN(const List keys, labels_of(node.attributes()));
  const std::optional<Dims>& shape = node.type(0).shape;
  if (shape && (shape->empty() || shape->size() > 2 || !may_equal(shape->back(), keys.size()))) {
    return invalid("the input must be rows of {} values, but has shape {}", keys.size(), *shape);
  }
  const Dim rows = !shape ? Dim::unknown() : shape->size() == 1 ? 1 : shape->front();
  const Type map = container_type(DataType::map, 2, {DataType::float32, Dims{keys.size()}});
  node.set_type(0, container_type(DataType::sequence, rows, map));
  return {};
}

Status zip_map(Call& call) {
  struct Row {
    Tensor map;
    Tensor values;
    const Tensor* members[2];
  };
  // All maps share the keys and one block of memory, so that a row allocates nothing.
  const Tensor* keys = call.keep(call.prepared<Tensor>());
  MI_ASSIGN(const Tensor* const table, keep_copy(call, call.input(0)));
  const std::span<const Tensor*> maps = call.output(0).mutable_values<const Tensor*>();
  const auto rows = std::make_shared<std::vector<Row>>(maps.size());
  call.keep(Tensor::view(DataType::uint8, {0}, nullptr, rows));
  for (size_t i = 0; i < maps.size(); ++i) {
    Row& row = (*rows)[i];
    row = {Tensor::view(DataType::map, {2}, row.members),
           Tensor::view(DataType::float32, keys->shape(), table->data<float>() + i * keys->size()),
           {keys, &row.values}};
    maps[i] = &row.map;
  }
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "ZipMap",
    .signature = "(x: float32) -> (maps: sequence)",
    .attributes = "classlabels_strings: strings?; classlabels_int64s: ints?",
    .infer = infer_zip_map,
    .forward = zip_map,
    .prepare = prepare_labels,
    .traits = {.accepts_unknown = true,
               .batch = {.axis = batching::table_rows, .keeps_bits = batching::always}},
});

struct Entries {
  const Tensor& keys;
  const Tensor& values;
};

Result<Entries> entries_of(const Tensor& map) {
  const auto members = map.members();
  if (members.size() != 2 || members[0]->size() != members[1]->size() ||
      is_container(members[0]->dtype()) || is_container(members[1]->dtype())) {
    return invalid("the map must have one plain value for each key");
  }
  return Entries{*members[0], *members[1]};
}

/// One row of zeros, or of empty strings.
Status allocate_blank_row(Call& call, DataType dtype, int64_t length) {
  MI_TRY(call.allocate_output(0, dtype, {1, length}));
  fill(call, Tensor(), call.output(0));
  return {};
}

Result<List> vocabulary_of(const Attributes& attributes) {
  return List::of(attributes, {"string_vocabulary", "int64_vocabulary"});
}

Status infer_dict_vectorizer(Inference& node) {
  MI_ASSIGN(const List vocabulary, vocabulary_of(node.attributes()));
  node.set_type(0, {member_type(node.type(0)).dtype, Dims{1, vocabulary.size()}});
  return {};
}

Result<Prepared> prepare_dict_vectorizer(const Preparation& node) {
  MI_ASSIGN(const List vocabulary, vocabulary_of(node.attributes));
  return std::make_shared<KeyIndex>(vocabulary.copy());
}

/// Keys outside the vocabulary are ignored, as scikit-learn does.
Status vectorize_dict(Call& call) {
  const auto& vocabulary = call.prepared<KeyIndex>();
  MI_ASSIGN(const Entries map, entries_of(call.input(0)));
  if (map.keys.size() > 0) MI_TRY(check_key_type(map.keys.dtype(), vocabulary.keys().dtype()));
  MI_TRY(allocate_blank_row(call, map.values.dtype(), vocabulary.keys().size()));
  for (int64_t i = 0; i < map.keys.size(); ++i) {
    const int64_t found = vocabulary.find(map.keys, i);
    if (found != KeyIndex::absent) copy_element(map.values, i, call.output(0), found);
  }
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "DictVectorizer",
    .signature = "(map: map) -> (y: tensor)",
    .attributes = "string_vocabulary: strings?; int64_vocabulary: ints?",
    .infer = infer_dict_vectorizer,
    .forward = vectorize_dict,
    .prepare = prepare_dict_vectorizer,
    .traits = {.sizes_outputs = true, .accepts_unknown = true},
});

DataType cast_target(const Attributes& attributes) {
  const std::string_view target = attributes.text("cast_to");
  if (target == "TO_STRING") return DataType::string;
  return target == "TO_INT64" ? DataType::int64 : DataType::float32;
}

bool is_sparse(const Attributes& attributes) { return attributes.text("map_form") == "SPARSE"; }

Status infer_cast_map(Inference& node) {
  const Attributes& attributes = node.attributes();
  const Dim length = is_sparse(attributes) ? attributes.integer("max_map") : Dim::unknown();
  node.set_type(0, {cast_target(attributes), Dims{1, length}});
  return {};
}

Status cast_map(Call& call) {
  const Attributes& attributes = call.attributes();
  MI_ASSIGN(const Entries map, entries_of(call.input(0)));
  if (map.keys.size() > 0) MI_TRY(check_key_type(map.keys.dtype(), DataType::int64));
  const Attributes target = {{"to", static_cast<int64_t>(cast_target(attributes))}};
  MI_ASSIGN(const auto cast, evaluate(*find_operator("Cast"), target, {&map.values, 1}));
  const Tensor& values = *call.keep(cast.front());
  const std::vector<int64_t> keys = elements_as<int64_t>(map.keys);
  std::vector<int64_t> sorted = keys;
  std::ranges::sort(sorted);

  const int64_t length = is_sparse(attributes) ? attributes.integer("max_map") : values.size();
  MI_TRY(allocate_blank_row(call, values.dtype(), length));
  for (int64_t i = 0; i < values.size(); ++i) {
    const int64_t place = is_sparse(attributes)
                              ? keys[i]
                              : std::ranges::lower_bound(sorted, keys[i]) - sorted.begin();
    if (place < 0 || place >= length) {
      return invalid("key {} is outside the {} places that max_map allows", place, length);
    }
    copy_element(values, i, call.output(0), place);
  }
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "CastMap",
    .signature = "(map: map) -> (y: tensor)",
    .attributes = "cast_to: string = TO_FLOAT|TO_STRING|TO_INT64; "
                  "map_form: string = DENSE|SPARSE; max_map: int = 1",
    .infer = infer_cast_map,
    .forward = cast_map,
    .traits = {.sizes_outputs = true, .accepts_unknown = true},
});

}  // namespace
}  // namespace mi
