// Kernels include this header.
#pragma once

namespace mi::device {

/// The address of a float32 operand. If it is narrow, its elements are stored as bfloat16.
struct Floats {
  void* data = nullptr;
  bool is_narrow = false;
};

}  // namespace mi::device
