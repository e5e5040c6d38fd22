// Chooses how a product is multiplied. docs/gemm.md describes each method.
#include "gemm/product.h"
#include "mi/kernels/sum_order.h"

namespace mi::kernels {
namespace {

enum class Method { ordinary, dots, shallow, split, skipping_zeros, strassen, paired, amx };

/// The share of the ordinary time that a method usually saves, which skipping zeros has to beat.
constexpr float saving_by_strassen = 0.06F;
constexpr float saving_by_pairing = 0.15F;

Method choose_method(const Routines& routines, const Product& product) {
  if (suits_amx(product)) return Method::amx;
  if (suits_dots(routines, product)) return Method::dots;
  if (suits_shallow(routines, product)) return Method::shallow;
  if (suits_splitting(product)) return Method::split;
  const float by_skipping = saving_by_skipping(routines, product);
  const bool may_mix_rows = product.m > most_rows_summed_alike;
  if (may_mix_rows && suits_pairing(routines, product))
    return by_skipping > saving_by_pairing ? Method::skipping_zeros : Method::paired;
  if (may_mix_rows && suits_strassen(routines, product))
    return by_skipping > saving_by_strassen ? Method::skipping_zeros : Method::strassen;
  return by_skipping > 0 ? Method::skipping_zeros : Method::ordinary;
}

}  // namespace

void multiply(const Routines& routines, const Product& product, const Resources& resources) {
  switch (choose_method(routines, product)) {
    case Method::ordinary: return multiply_ordinarily(routines, product, resources);
    case Method::dots: return multiply_as_dots(routines, product, resources);
    case Method::shallow: return multiply_shallow(routines, product, resources);
    case Method::split: return multiply_split(routines, product, resources);
    case Method::skipping_zeros: return multiply_skipping_zeros(routines, product, resources);
    case Method::strassen: return multiply_strassen(routines, product, resources);
    case Method::paired: return multiply_paired(routines, product, resources);
    case Method::amx: return multiply_on_amx(routines, product, resources);
  }
}

}  // namespace mi::kernels
