#include "mi/graph/constant.h"

#include "mi/graph/stored_weight.h"

namespace mi {

struct Constant::Source {
  DataType dtype;
  Shape shape;
  Loader loader;
  std::unique_ptr<const StoredWeight> stored;
};

Constant::Constant(const Tensor& tensor)
    : Constant(tensor.dtype(), tensor.shape(), [tensor]() -> Result<Tensor> { return tensor; }) {}

Constant::Constant(DataType dtype, const Shape& shape, Loader loader)
    : source_(std::make_shared<Source>(Source{dtype, shape, std::move(loader)})) {}

Constant::Constant(const StoredWeight& weight, Loader loader)
    : source_(std::make_shared<Source>(Source{weight.unchecked.dtype(), weight.unchecked.shape(),
                                              std::move(loader),
                                              std::make_unique<StoredWeight>(weight)})) {}

const StoredWeight* Constant::stored() const { return source_->stored.get(); }

DataType Constant::dtype() const { return source_->dtype; }

const Shape& Constant::shape() const { return source_->shape; }

Result<Tensor> Constant::load() const {
  MI_ASSIGN(Tensor tensor, source_->loader());
  if (tensor.dtype() != dtype() || tensor.shape() != shape()) {
    return invalid("a constant declared as {} {} is {}", dtype(), shape(), describe(tensor));
  }
  return tensor;
}

}  // namespace mi
