#pragma once

#include <cstdint>
#include <span>

#include "mi/kernels/formulas.h"

namespace mi::kernels {

/// How many columns a panel of a packed matrix has, on every CPU.
inline constexpr int64_t panel_width = 16;

enum class Layout {
  /// Element (row, column) is at `row * stride + column`.
  plain,
  /// At `column * stride + row`.
  transposed,
  /// Packed as [ceil(columns / 16)][rows][16], padded with zeros. Only for B; it has no stride.
  panels,
};

enum class Element { float32, bfloat16, float16 };

struct Matrix {
  const float* data = nullptr;
  int64_t stride = 0;
  Layout layout = Layout::plain;
  /// Only the panels of a product without a batch may hold halves, two in the place of each float.
  /// They are widened exactly, so the arithmetic is float32's.
  Element element = Element::float32;

  bool has_halves() const { return element != Element::float32; }
};

/// Where one product of a batch finds its matrices, in elements from their `data`.
struct BatchOffsets {
  int64_t a = 0;
  int64_t b = 0;
  int64_t c = 0;
};

/// C = epilogue(A B), where A is m by k and B is k by n. Any size may be zero.
struct Gemm {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  Matrix a;
  Matrix b;
  float* c = nullptr;
  int64_t c_stride = 0;
  Epilogue epilogue;
  /// Empty for a single product.
  std::span<const BatchOffsets> batch;
};

/// How many floats a k by n matrix takes in panels.
int64_t packed_size(int64_t k, int64_t n);

/// Copies a plain or transposed k by n matrix into panels.
void pack_panels(const Matrix& b, int64_t k, int64_t n, float* panels);

/// Copies panels into a plain k by n matrix.
void unpack_panels(const float* panels, int64_t k, int64_t n, float* plain);

}  // namespace mi::kernels
