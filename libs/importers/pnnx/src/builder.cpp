#include "builder.h"

#include "mi/core/convert.h"

namespace mi::pnnx {

ValueId Builder::fail(const Status& error) {
  if (ok()) status_ = error;
  return {};
}

Dims Builder::dims(ValueId id) {
  const std::optional<Dims>& shape = value(id).type.shape;
  if (!shape) fail(unsupported("the rank of an input is not known at import"));
  return shape.value_or(Dims());
}

Dim Builder::dim(ValueId id, int64_t axis) {
  const Dims shape = dims(id);
  const int64_t index = axis_in(std::ssize(shape), axis);
  return ok() ? shape[index] : 1;
}

int64_t Builder::fixed_dim(ValueId id, int64_t axis) {
  const Dim size = dim(id, axis);
  if (size.is_number()) return size.number();
  fail(unsupported("the size of axis {} must be known at import; fix it with --shape", axis));
  return 1;
}

int64_t Builder::axis_in(int64_t rank, int64_t axis) {
  if (axis >= -rank && axis < rank) return axis < 0 ? axis + rank : axis;
  fail(invalid("a tensor of rank {} has no axis {}", rank, axis));
  return 0;
}

std::optional<Dims> Builder::known_elements(ValueId id) const {
  const Value& known = value(id);
  if (!is_integer(known.type.dtype)) return std::nullopt;
  if (known.data.defined()) return to_dims(elements_as<int64_t>(known.data));
  return known.symbols;
}

ValueId Builder::constant(const Tensor& tensor) {
  return ok() ? context_.add_constant(owner_, "constant", tensor) : ValueId();
}

ValueId Builder::scalar(double number, DataType dtype) {
  return cast(constant(Tensor::scalar(number)), dtype);
}

ValueId Builder::number(const Tensor& exact) {
  const ValueId id =
      cast(constant(exact), is_floating(exact.dtype()) ? DataType::float32 : exact.dtype());
  if (id) numbers_[id] = exact;
  return id;
}

ValueId Builder::add(std::string_view op, const Values& inputs, Attributes attributes) {
  return add_with_outputs(1, op, inputs, std::move(attributes))[0];
}

Values Builder::add_with_outputs(size_t count, std::string_view op, const Values& inputs,
                                 Attributes attributes) {
  if (!ok()) return Values(count);
  const std::string name = fmt::format("{}/{}", owner_, op);
  Values outputs;
  while (outputs.size() < count) {
    outputs.push_back(context_.graph().add_value(name));
  }
  fail(context_.add_node(name, op, inputs, outputs, std::move(attributes)));
  return ok() ? outputs : Values(count);
}

ValueId Builder::cast(ValueId x, DataType dtype) {
  if (!ok() || this->dtype(x) == dtype) return x;
  if (value(x).constant && value(x).data.defined() && is_numeric(dtype)) {
    const Result<Tensor> converted = convert(is_number(x) ? numbers_.at(x) : value(x).data, dtype);
    return converted.ok() ? constant(*converted) : fail(converted.status());
  }
  return add("Cast", {x}, {{"to", static_cast<int64_t>(dtype)}});
}

ValueId Builder::transpose(ValueId x, const Integers& order) {
  return add("Transpose", {x}, {{"perm", order}});
}

ValueId Builder::swap_axes(ValueId x, int64_t first, int64_t second) {
  Integers order = range_of(0, rank(x));
  first = axis_in(rank(x), first);
  second = axis_in(rank(x), second);
  if (!ok()) return {};
  std::swap(order[first], order[second]);
  return transpose(x, order);
}

ValueId Builder::concat(const Values& parts, int64_t axis) {
  return add("Concat", parts, {{"axis", axis}});
}

ValueId Builder::slice(ValueId x, int64_t axis, int64_t start, int64_t end) {
  return add("Slice", {x, list({start}), list({end}), list({axis})});
}

ValueId Builder::shape_of(ValueId x, int64_t first, int64_t last) {
  return add("Shape", {x}, {{"start", first}, {"end", last}});
}

ValueId Builder::size_of(ValueId x, int64_t axis) {
  return add("Gather", {shape_of(x), constant(Tensor::scalar(axis))});
}

ValueId Builder::count_to(ValueId count) {
  return add("Range", {scalar_like(0, count), count, scalar_like(1, count)});
}

Integers range_of(int64_t first, int64_t last) {
  Integers numbers;
  for (int64_t number = first; number < last; ++number) {
    numbers.push_back(number);
  }
  return numbers;
}

}  // namespace mi::pnnx
