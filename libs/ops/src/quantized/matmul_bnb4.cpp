// A product with bitsandbytes' 4-bit weights. The matrix of N rows by K columns is one run of
// codes, two to a byte from the high end, with a scale for each block of the run.

#include <array>

#include "mi/core/arithmetic.h"
#include "quantized/packed_product.h"
#include "quantized/parameters.h"

namespace mi {
namespace {

/// What each code stands for, by "quant_type": FP4, and NF4 (quantiles of a normal distribution).
constexpr std::array<float, 16> code_books[] = {
    {0, 1.0F / 192, 2.0F / 3, 1, 1.0F / 3, 0.5F, 1.0F / 6, 0.25F,  //
     0, -1.0F / 192, -2.0F / 3, -1, -1.0F / 3, -0.5F, -1.0F / 6, -0.25F},
    {-1, -0.6961928F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F, -0.091050036F, 0,
     0.0795803F, 0.1609302F, 0.2461123F, 0.33791524F, 0.44070983F, 0.562617F, 0.72295684F, 1}};

Status infer_matmul_bnb4(Inference& node) {
  const Attributes& attributes = node.attributes();
  const int64_t type = attributes.integer("quant_type");
  if (type != 0 && type != 1) return invalid("quant_type must be 0 or 1, not {}", type);
  const int64_t block = attributes.integer("block_size");
  if (block < 1 || block > max_elements) return invalid("block_size cannot be {}", block);
  const int64_t k = attributes.integer("K");
  const int64_t n = attributes.integer("N");
  MI_TRY(attributes.flag("transB") ? infer_packed_product(node, k, n)
                                   : infer_packed_product(node, n, k));
  MI_TRY(check_count(node, 1, "the packed weights", ceil_div(n * k, 2)));
  return check_count(node, 2, "absmax", ceil_div(n * k, block));
}

Status matmul_bnb4(Call& call) {
  const Attributes& attributes = call.attributes();
  const std::array<float, 16>& book = code_books[attributes.integer("quant_type")];
  const int64_t block = attributes.integer("block_size");
  const auto* codes = call.input(1).data<uint8_t>();
  const auto* scales = call.input(2).data<float>();
  const int64_t depth = call.input(0).dim(-1);
  const bool is_transposed = attributes.flag("transB");
  const int64_t step = is_transposed ? 1 : attributes.integer("K");
  const auto expand = [&](int64_t column, float* values) {
    int64_t at = is_transposed ? column * depth : column;
    for (const float* end = values + depth; values < end;) {
      const float scale = scales[at / block];
      for (const int64_t next = round_up(at + 1, block); at < next && values < end; at += step) {
        *values++ = book[field_at(codes, at ^ 1, 4)] * scale;
      }
    }
  };
  multiply_packed(call, product_of(call, {}), {expand, depth});
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "com.microsoft.MatMulBnb4",
    .signature = "(a: T, b: uint8, absmax: T) -> (y: T)",
    .types = "T: float32",
    .attributes = "K: int; N: int; block_size: int; quant_type: int; training_mode: int = 0; "
                  "transB: int = 1",
    .infer = infer_matmul_bnb4,
    .forward = matmul_bnb4,
    .traits = {.batch = {.axis = batching::before_last_axis}},
});

}  // namespace
}  // namespace mi
