#include <cblas.h>

#include <cstdlib>

#include "buffers.h"
#include "mi/vendor/finish.h"
#include "mi/vendor/lowering.h"
#include "mi/vendor/vendor_backend.h"

namespace mi::blas {
namespace {

CBLAS_TRANSPOSE transposed_if(bool condition) { return condition ? CblasTrans : CblasNoTrans; }

/// The count is global to OpenBLAS, and another engine may have changed it.
void use_threads(int threads) {
  if (openblas_get_num_threads() != threads) openblas_set_num_threads(threads);
}

/// C = alpha A B + beta C.
using Multiply = void(const GemmShape& shape, const GemmOperands& operands, float alpha,
                      float beta);

void sgemm(const GemmShape& shape, const GemmOperands& operands, float alpha, float beta) {
  cblas_sgemm(CblasRowMajor, transposed_if(shape.transpose_a), transposed_if(shape.transpose_b),
              shape.m, shape.n, shape.k, alpha, operands.a, shape.a_stride(), operands.b,
              shape.b_stride(), beta, operands.c, shape.n);
}

bool has_vector(const GemmShape& shape) { return shape.m == 1 || shape.n == 1; }

/// Only if `has_vector`. It reads the matrix where it is, while sgemm would first pack it.
void sgemv(const GemmShape& shape, const GemmOperands& operands, float alpha, float beta) {
  const bool a_is_vector = shape.m == 1;
  const bool k_is_rows = a_is_vector ? !shape.transpose_b : shape.transpose_a;
  const int64_t outputs = shape.m * shape.n;
  const int64_t columns = k_is_rows ? outputs : shape.k;
  cblas_sgemv(CblasRowMajor, transposed_if(k_is_rows), k_is_rows ? shape.k : outputs, columns,
              alpha, a_is_vector ? operands.b : operands.a, columns,
              a_is_vector ? operands.a : operands.b, 1, beta, operands.c, 1);
}

class Routine : public GemmRoutine {
 public:
  Routine(std::string_view name, Multiply* multiply, const GemmShape& shape, int threads)
      : name_(name), multiply_(multiply), shape_(shape), threads_(threads) {}

  std::string_view name() const override { return name_; }

  Status run(const GemmOperands& operands, const kernels::Resources& /*resources*/) override {
    use_threads(threads_);
    multiply_(shape_, operands, 1, 0);
    return {};
  }

 private:
  std::string_view name_;
  Multiply* multiply_;
  GemmShape shape_;
  int threads_;
};

/// `weights` is undefined if they come at run time.
void compute(const vendor::Lowering& lowering, const Tensor& weights, Call& call) {
  const Tensor& matrix = weights.defined() ? weights : call.input(vendor::weight_slot);
  const auto [a, b] = lowering.as_a_and_b(lowering.data(call), matrix.data<float>());
  float* const c = call.output(0).mutable_data<float>();
  const vendor::Finish& finish = lowering.finish();
  Multiply* const multiply = has_vector(lowering.shape()) ? sgemv : sgemm;
  vendor::write_addends(finish, call);
  for (const kernels::BatchOffsets& at : lowering.batch()) {
    multiply(lowering.shape(), {a + at.a, b + at.b, c + at.c}, lowering.alpha(),
             finish.has_addends() ? 1 : 0);
  }
  vendor::activate(finish.activation, call);
}

class Binder : public vendor::NodeBinder {
 public:
  explicit Binder(int threads) : threads_(threads) {}

  Result<vendor::Steps> bind(const vendor::Work& work, const Tensor& weights) override {
    std::optional<vendor::Lowering> lowering = vendor::Lowering::of(work);
    if (!lowering) return vendor::Steps();
    if (weights.defined() && !plain_weights_.defined()) {
      MI_ASSIGN(plain_weights_, lowering->constant_weights(weights));
    }
    const auto run = [lowering = *std::move(lowering), plain = plain_weights_,
                      threads = threads_](Call& call) {
      use_threads(threads);
      compute(lowering, plain, call);
      return Status();
    };
    return vendor::Steps{{StepKind::compute, run}};
  }

 private:
  int threads_;
  Tensor plain_weights_;
};

class BlasBackend : public vendor::VendorBackend {
 public:
  explicit BlasBackend(int threads) : threads_(threads) {}

  std::string_view name() const override { return "blas"; }

  std::string version() const override {
    // The configuration begins "OpenBLAS 0.3.21 ".
    const std::string_view configuration = openblas_get_config();
    const std::string_view release = configuration.substr(0, configuration.find(' ', 9));
    const bool pinned = std::getenv("OPENBLAS_CORETYPE") != nullptr;
    return fmt::format("{}, {} kernels{}", release, openblas_get_corename(),
                       pinned ? " (OPENBLAS_CORETYPE is set)" : "");
  }

  /// OpenBLAS has no way to prepare B beforehand.
  Result<GemmRoutines> gemm_routines(const GemmShape& shape,
                                     const float* /*constant_b*/) const override {
    MI_TRY(vendor::check_blas_sizes(shape));
    GemmRoutines routines;
    if (has_vector(shape))
      routines.push_back(std::make_unique<Routine>("sgemv", sgemv, shape, threads_));
    routines.push_back(std::make_unique<Routine>("sgemm", sgemm, shape, threads_));
    return routines;
  }

 private:
  std::unique_ptr<vendor::NodeBinder> new_binder() const override {
    return std::make_unique<Binder>(threads_);
  }

  int threads_;
};

Result<std::shared_ptr<const Backend>> open(int threads) {
  MI_TRY(reserve_buffers(threads));
  return std::make_shared<BlasBackend>(threads);
}

}  // namespace
}  // namespace mi::blas

MI_BACKEND_MODULE(mi::blas::open)
