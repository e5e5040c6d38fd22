#include "weight_archive.h"

#include "param_file.h"

namespace mi::pnnx {
namespace {

Result<Tensor> load(const ZipArchive& archive, size_t index, DataType dtype, const Shape& shape) {
  MI_ASSIGN(Tensor tensor, Tensor::allocate(dtype, shape));
  MI_TRY(archive.read(index, {tensor.mutable_data(), static_cast<size_t>(tensor.byte_size())}));
  if (dtype == DataType::boolean) {
    for (uint8_t& byte : tensor.mutable_values<uint8_t>()) {
      byte = byte != 0 ? 1 : 0;
    }
  }
  return tensor;
}

}  // namespace

Status WeightArchive::open() {
  constexpr std::string_view extension = ".param";
  if (!param_path_.ends_with(extension)) {
    return invalid("weights are found beside the model by name, so it must be NAME.pnnx.param");
  }
  path_ = param_path_.substr(0, param_path_.size() - extension.size()) + ".bin";
  MI_ASSIGN(archive_, open_zip_file(path_));
  for (size_t index = 0; index < archive_->members().size(); ++index) {
    indices_[archive_->members()[index].name] = index;
  }
  return {};
}

Result<Constant> WeightArchive::weight(const std::string& name, const Type& type) {
  if (!archive_) MI_TRY(open());
  const auto found = indices_.find(name);
  if (found == indices_.end()) return invalid("{} has no weight {}", path_, quoted(name));
  const size_t index = found->second;
  const Shape shape(*numbers_of(*type.shape));
  const int64_t size = shape.element_count() * size_of(type.dtype);
  if (const int64_t stored = archive_->members()[index].size; stored != size) {
    return invalid("weight {} is {}, which takes {} bytes, but has {} in {}", quoted(name), type,
                   size, stored, path_);
  }
  return Constant(type.dtype, shape, [archive = archive_, index, dtype = type.dtype, shape] {
    return load(*archive, index, dtype, shape);
  });
}

}  // namespace mi::pnnx
