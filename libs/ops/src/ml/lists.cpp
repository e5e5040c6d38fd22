#include "ml/lists.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "mi/core/convert.h"

namespace mi {

List::List(const Attributes& attributes, Names names) {
  for (const std::string_view name : names) {
    const auto consider = [&](DataType dtype, int64_t size) {
      if (size_ > 0 || size == 0 || is_container(dtype)) return;
      attribute_ = attributes.find(name);
      dtype_ = dtype;
      size_ = size;
    };
    if (const Tensor* tensor = attributes.tensor(name)) consider(tensor->dtype(), tensor->size());
    consider(DataType::string, std::ssize(attributes.texts(name)));
    consider(DataType::float32, std::ssize(attributes.reals(name)));
    consider(DataType::int64, std::ssize(attributes.integers(name)));
  }
}

Result<List> List::of(const Attributes& attributes, Names names) {
  if (const List list(attributes, names); list.size() > 0) return list;
  return invalid("it needs entries in {}", join(names, " or "));
}

Tensor List::copy() const {
  if (size_ == 0) return {};
  if (const auto* tensor = std::get_if<Tensor>(attribute_)) return tensor->reshaped({size_});
  if (const auto* texts = std::get_if<std::vector<std::string>>(attribute_)) {
    return Tensor::of_strings({size_}, *texts);
  }
  if (const auto* reals = std::get_if<std::vector<float>>(attribute_))
    return Tensor::vector(*reals);
  return Tensor::vector(std::get<std::vector<int64_t>>(*attribute_));
}

void copy_element(const Tensor& source, int64_t from, Tensor& destination, int64_t to) {
  const int64_t size = size_of(source.dtype());
  std::memcpy(destination.mutable_data() + to * size, source.data() + from * size, size);
}

Status check_key_type(DataType sought, DataType keys) {
  if (sought == keys || (is_numeric(sought) && is_numeric(keys))) return {};
  return invalid("cannot look up {} among keys of type {}", sought, keys);
}

KeyIndex::KeyIndex(Tensor keys) : keys_(std::move(keys)) {
  if (is_integer(keys_.dtype())) low_codes_.assign(2 * keys_.size() + 256, absent);
  for (int64_t i = 0; i < keys_.size(); ++i) {
    if (keys_.dtype() == DataType::string) {
      strings_[keys_.data<std::string_view>()[i]] = i;
    } else if (const uint64_t code = code_of(keys_, i); code < low_codes_.size()) {
      low_codes_[code] = i;
    } else {
      numbers_[static_cast<int64_t>(code)] = i;
    }
  }
}

int64_t KeyIndex::code_of(const Tensor& numbers, int64_t element) const {
  if (!is_floating(keys_.dtype())) return element_as<int64_t>(numbers, element);
  const auto value = element_as<double>(numbers, element);
  // Adding zero turns minus zero into zero, and all ones is itself a NaN.
  return std::isnan(value) ? -1 : std::bit_cast<int64_t>(value + 0.0);
}

int64_t KeyIndex::position_of(int64_t code) const {
  if (static_cast<uint64_t>(code) < low_codes_.size()) return low_codes_[code];
  const auto found = numbers_.find(code);
  return found == numbers_.end() ? absent : found->second;
}

int64_t KeyIndex::find(const Tensor& sought, int64_t element) const {
  if (keys_.dtype() == DataType::string) {
    const auto found = strings_.find(sought.data<std::string_view>()[element]);
    return found == strings_.end() ? absent : found->second;
  }
  // NaN would be converted to 0, and a missing value is not category 0.
  const bool is_converted = is_floating(sought.dtype()) && !is_floating(keys_.dtype());
  if (is_converted && std::isnan(element_as<double>(sought, element))) return absent;
  return position_of(code_of(sought, element));
}

std::span<const int64_t> KeyIndex::find_all(Call& call, const Tensor& sought) const {
  const std::span<int64_t> positions = call.scratch<int64_t>(sought.size());
  const bool are_codes = sought.dtype() == DataType::int64 && is_integer(keys_.dtype());
  const int64_t* const codes = are_codes ? sought.data<int64_t>() : nullptr;
  call.pool().for_ranges(sought.size(), are_codes ? 2 : 32, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      positions[i] = are_codes ? position_of(codes[i]) : find(sought, i);
    }
  });
  return positions;
}

std::string describe_element(const Tensor& tensor, int64_t element) {
  if (tensor.dtype() != DataType::string)
    return fmt::format("{}", element_as<double>(tensor, element));
  return fmt::format("\"{}\"", tensor.data<std::string_view>()[element]);
}

}  // namespace mi
