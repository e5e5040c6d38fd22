#include "products/multiply.h"

#include <algorithm>

#include "arrays/operands.h"
#include "step_launcher.h"

namespace mi::cuda {
namespace {

/// It leaves room to round a size up to whole tiles.
constexpr int64_t most_elements = (int64_t{1} << 31) - 4096;
constexpr int64_t longest_axis = int64_t{1} << 28;

bool is_too_large(const Operand& operand) {
  return operand &&
         (operand.is_cache() ? operand.room->element_count() : operand.size()) > most_elements;
}

}  // namespace

Status check_offsets_fit(const Node& node) {
  if (std::ranges::any_of(node.inputs, is_too_large) ||
      std::ranges::any_of(node.outputs, is_too_large)) {
    return unsupported("its kernel takes arrays of under 2^31 elements");
  }
  return {};
}

Status check_float_operands(const Node& node) {
  MI_TRY(expect_float32(node));
  const auto is_empty = [](const Operand& input) { return input && input.size() == 0; };
  if (std::ranges::any_of(node.inputs, is_empty)) return unsupported("an input is empty");
  return check_offsets_fit(node);
}

Status check_window_fits(const kernels::Window& window) {
  for (const kernels::WindowAxis& axis : window.axes) {
    if (std::max({axis.input, axis.stride, axis.dilation, axis.pad_begin, axis.pad_end}) >
            longest_axis ||
        axis.kernel * axis.dilation > longest_axis) {
      return unsupported("its kernel takes windows and images of up to 2^28 along an axis");
    }
  }
  return {};
}

Status add_batch_axis(Product& product, int64_t size, const std::array<int64_t, 4>& strides) {
  if (size == 1) return {};
  Walk<4>& batch = product.batch;
  batch.count *= size;
  if (batch.rank > 0) {
    auto& last = batch.axes[batch.rank - 1];
    const int64_t inner = last.size.value;
    const auto continues = [&](int64_t outer, int32_t stride) { return outer == inner * stride; };
    if (std::ranges::equal(strides, last.strides, continues)) {
      last.size = Divisor::of(inner * size);
      return {};
    }
  }
  if (batch.rank == Walk<4>::max_rank) return unsupported("its batch has too many axes");
  auto& axis = batch.axes[batch.rank++];
  axis.size = Divisor::of(size);
  std::ranges::copy(strides, axis.strides);
  return {};
}

Product::Strides image_strides(int64_t pixels, int64_t channels, bool is_channels_last) {
  return {static_cast<int32_t>(pixels * channels),
          static_cast<int32_t>(is_channels_last ? channels : 1),
          static_cast<int32_t>(is_channels_last ? 1 : pixels)};
}

Meeting meeting_for(Step& step, Meeting::Sizes sizes) {
  if (sizes.counters == 0) return {};
  return {step.scratch<float>(sizes.floats),
          step.table<int32_t>(std::vector<int32_t>(sizes.counters))};
}

void multiply(Step& step, Product product, const Operand& b) {
  const device::Properties& chip = step.device();
  if (chip.prefers_library && multiply_on_cublas(step, product, b)) return;
  if (multiply_on_warpgroups(step, product, {b})) return;
  product.b = step.read(b);
  const Tiling tiling = choose_tiling(product, chip.multiprocessors, chip.shared_bytes);
  launch_product(product, tiling, meeting_for(step, meeting_sizes(product, tiling)),
                 StepLauncher(step));
}

}  // namespace mi::cuda
