// Resize, one axis at a time.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

#include "mi/core/convert.h"
#include "mi/ops/operator.h"
#include "mi/ops/resized_axes.h"
#include "nn/checks.h"
#include "resampling/resize_pass.h"
#include "shape/symbolic.h"

namespace mi {
namespace {

constexpr size_t roi_input = 1;
constexpr size_t scales_input = 2;
constexpr size_t sizes_input = 3;

bool crops(const Attributes& attributes) {
  return attributes.text("coordinate_transformation_mode") == "tf_crop_and_resize";
}

bool keeps_aspect(const Attributes& attributes) {
  return attributes.text("keep_aspect_ratio_policy") != "stretch";
}

/// The one scale that keeps the aspect ratio while the listed axes meet `sizes`.
double common_scale(const Attributes& attributes, std::span<const int64_t> shape,
                    std::span<const int64_t> sizes) {
  const bool not_larger = attributes.text("keep_aspect_ratio_policy") == "not_larger";
  const Shape axes = resized_axes(attributes, shape.size());
  double scale = not_larger ? HUGE_VAL : 0;
  for (int i = 0; i < axes.rank(); ++i) {
    if (shape[axes[i]] == 0) continue;
    const double own = static_cast<double>(sizes[i]) / shape[axes[i]];
    scale = not_larger ? std::min(scale, own) : std::max(scale, own);
  }
  return std::isinf(scale) ? 0 : scale;
}

/// Scales that are a whole number of these steps give exact sizes, even symbolic ones.
constexpr int64_t steps_in_one = 256;

bool is_exact(float scale) { return scale * steps_in_one == std::floor(scale * steps_in_one); }

/// `size * scale`. Rounding it to float32 makes up for that of the scale: 10 times 0.7 is 7.
double scaled_length(int64_t size, float scale) {
  const double length = static_cast<double>(size) * scale;
  return is_exact(scale) ? length : static_cast<float>(length);
}

/// The axes that change. Those that shrink come first, so that later passes have less to do. The
/// last axis, where each element is fetched by itself, is done while the tensor is at its smallest.
Shape order_of_passes(std::span<const ResizeAxis> axes) {
  Shape order;
  for (int64_t axis = 0; axis < std::ssize(axes); ++axis) {
    if (axes[axis].output < axes[axis].input) order.push_back(axis);
  }
  for (int64_t axis = std::ssize(axes) - 1; axis >= 0; --axis) {
    if (axes[axis].output >= axes[axis].input && !axes[axis].is_identity()) order.push_back(axis);
  }
  return order;
}

void resize_into(Call& call, Tensor x, Tensor& result) {
  const std::array<ResizeAxis, max_rank> axes =
      describe_resize_axes(call.attributes(), x.shape(), result.shape(), call.input(roi_input),
                           call.input(scales_input), call.input(sizes_input));
  const Shape order = order_of_passes(std::span(axes).first(x.rank()));
  if (order.rank() == 0) std::memcpy(result.mutable_data(), x.data(), x.byte_size());

  alignas(std::string_view) std::byte filler[sizeof(std::string_view)];
  if (x.dtype() == DataType::string) {
    new (filler) std::string_view();
  } else {
    const float value = call.attributes().real("extrapolation_value");
    convert(DataType::float32, &value, x.dtype(), filler, 1);
  }
  for (const int64_t index : order) {
    const ResizeAxis& axis = axes[index];
    Shape shape = x.shape();
    shape[index] = axis.output;
    Tensor y = index == order[-1] ? result : call.scratch_tensor(x.dtype(), shape);
    const int64_t inner = shape.product(index + 1, shape.rank());
    const ResizeTable table = make_resize_table(call.attributes(), axis, call.workspace());
    resize_along_axis({table, axis.input, axis.output, inner, x, y, filler}, call);
    x = y;
  }
}

/// Interpolated values become the nearest integers that the type holds.
void round_to_range(std::span<double> values, DataType dtype) {
  const DataTypeInfo& info = info_of(dtype);
  const bool is_signed = info.family == TypeFamily::signed_integer;
  const double limit = std::ldexp(1, info.bits - (is_signed ? 1 : 0));
  const double highest = std::floor(std::nextafter(limit, 0));
  for (double& value : values) {
    value = std::clamp(std::nearbyint(value), is_signed ? -limit : 0, highest);
  }
}

Status resize(Call& call) {
  const Tensor& x = call.input(0);
  Tensor& y = call.output(0);
  const bool native = x.dtype() == DataType::float32 || x.dtype() == DataType::float64;
  if (native || call.attributes().text("mode") == "nearest") {
    resize_into(call, x, y);
    return {};
  }
  const DataType wide = is_floating(x.dtype()) ? DataType::float32 : DataType::float64;
  Tensor wide_x = call.scratch_tensor(wide, x.shape());
  Tensor wide_y = call.scratch_tensor(wide, y.shape());
  convert(x.dtype(), x.data(), wide, wide_x.mutable_data(), x.size());
  resize_into(call, wide_x, wide_y);
  if (is_integer(y.dtype())) round_to_range(wide_y.mutable_values<double>(), y.dtype());
  convert(wide, wide_y.data(), y.dtype(), y.mutable_data(), y.size());
  return {};
}

Result<Dims> sizes_from_scales(Inference& node, const Shape& axes) {
  const Tensor* scales = node.data(scales_input);
  if (scales == nullptr) return unknown_sizes(axes.rank());
  Dims sizes;
  for (int i = 0; i < axes.rank(); ++i) {
    const Dim& size = node.dim(0, axes[i]);
    const auto scale = element_as<float>(*scales, i);
    if (!(scale > 0) || scale * (size.is_number() ? size.number() + 1 : 1) > max_elements) {
      return invalid("a scale of {} is out of range", scale);
    }
    if (is_exact(scale)) {
      const auto steps = static_cast<int64_t>(scale * steps_in_one);
      const int64_t common = std::gcd(steps, steps_in_one);
      sizes.push_back(floor_div(size * (steps / common), steps_in_one / common));
    } else if (size.is_number()) {
      sizes.emplace_back(static_cast<int64_t>(scaled_length(size.number(), scale)));
    } else {
      sizes.push_back(Dim::unknown());
    }
  }
  return sizes;
}

Result<Dims> sizes_from_sizes(Inference& node, const Shape& axes) {
  Dims wanted = sizes_in(node, sizes_input, axes.rank());
  if (!keeps_aspect(node.attributes())) return wanted;
  const auto limits = numbers_of(wanted);
  const auto shape = numbers_of(node.shape(0));
  if (!limits || !shape) return unknown_sizes(axes.rank());
  MI_TRY(Shape::checked(*limits));
  const double scale = common_scale(node.attributes(), *shape, *limits);
  Dims sizes;
  for (const int64_t axis : axes) {
    sizes.emplace_back(std::llround(std::min(scale * (*shape)[axis], 2.0 * max_elements)));
  }
  return sizes;
}

Status check_resize(const Inference& node) {
  const Attributes& attributes = node.attributes();
  if (attributes.text("mode") != "nearest" && !is_floating(node.dtype(0)) &&
      !is_integer(node.dtype(0))) {
    return unsupported("{} can be resized only in the mode \"nearest\"", node.dtype(0));
  }
  return checked_axes(attributes.integers("axes"), node.rank(0)).status();
}

/// Older files give an empty tensor for an input that they leave out.
bool is_given(const Inference& node, size_t input) {
  return node.has_input(input) && product(node.shape(input)) != 0;
}

Status infer_resize(Inference& node) {
  MI_TRY(check_resize(node));
  if (node.rank(0) == 0) return infer_same_shape(node);
  const Shape axes = resized_axes(node.attributes(), node.rank(0));
  if (crops(node.attributes()) && is_given(node, roi_input)) {
    MI_TRY(expect_shape(node, roi_input, "roi", {2 * axes.rank()}));
  }
  const bool scaled = is_given(node, scales_input);
  if (scaled == is_given(node, sizes_input)) {
    // One of the two may yet turn out to be empty.
    if (!scaled ||
        (node.type(scales_input).is_concrete() && node.type(sizes_input).is_concrete())) {
      return invalid("exactly one of scales and sizes must be given");
    }
    node.set_shape(0, unknown_sizes(node.rank(0)));
    return {};
  }
  MI_TRY(expect_shape(node, scaled ? scales_input : sizes_input, scaled ? "scales" : "sizes",
                      {axes.rank()}));
  MI_ASSIGN(const Dims sizes,
            scaled ? sizes_from_scales(node, axes) : sizes_from_sizes(node, axes));

  Dims shape = node.shape(0);
  for (int i = 0; i < axes.rank(); ++i) {
    shape[axes[i]] = sizes[i];
  }
  if (product(node.shape(0)) == 0 && !may_equal(product(shape), 0)) {
    return invalid("an empty tensor of shape {} cannot be resized to {}", node.shape(0), shape);
  }
  if (node.attributes().text("mode") != "nearest") node.set_flops(product(shape) * 6);
  node.set_shape(0, shape);
  return {};
}

batching::Answer resize_batch_axis(const batching::Question& node) {
  const std::span<const int64_t> listed = node.attributes.integers("axes");
  const auto scales = node.numbers(2);
  if (node.input != 0 || !scales || node.attributes.text("keep_aspect_ratio_policy") != "stretch") {
    return {};
  }
  const auto place = node.place_in(std::vector<double>(listed.begin(), listed.end()));
  const bool shifts = node.attributes.text("coordinate_transformation_mode").starts_with("tf_");
  return batching::answer_if(!place || (!shifts && (scales->empty() || (*scales)[*place] == 1)),
                             node.axis);
}

// The last two ways to transform coordinates are for older opsets.
MI_REGISTER_OPERATOR({
    .name = "Resize",
    .signature = "(x: T, roi: R?, scales: float32?, sizes: int64?) -> (y: T)",
    .types = "T: tensor; R: float32 float64",
    .attributes =
        "antialias: int = 0; axes: ints?; "
        "coordinate_transformation_mode: string = half_pixel|half_pixel_symmetric|"
        "pytorch_half_pixel|align_corners|asymmetric|tf_crop_and_resize|tf_half_pixel_for_nn|"
        "align_corners_rounded; "
        "cubic_coeff_a: float = -0.75; exclude_outside: int = 0; extrapolation_value: float = 0; "
        "keep_aspect_ratio_policy: string = stretch|not_larger|not_smaller; "
        "mode: string = nearest|linear|cubic; "
        "nearest_mode: string = round_prefer_floor|round_prefer_ceil|floor|ceil",
    .infer = infer_resize,
    .forward = resize,
    .traits = {.batch = {.axis = resize_batch_axis, .sizes_input = 3}},
});

}  // namespace

std::array<ResizeAxis, max_rank> describe_resize_axes(const Attributes& attributes,
                                                      const Shape& from, const Shape& to,
                                                      const Tensor& roi, const Tensor& scales,
                                                      const Tensor& sizes) {
  const Shape listed = resized_axes(attributes, from.rank());

  std::array<ResizeAxis, max_rank> axes;
  for (int i = 0; i < listed.rank(); ++i) {
    ResizeAxis& axis = axes[listed[i]];
    axis.input = from[listed[i]];
    axis.output = to[listed[i]];
    if (scales.size() > 0) {
      axis.scale = scales.data<float>()[i];
      axis.length = scaled_length(axis.input, scales.data<float>()[i]);
    } else if (keeps_aspect(attributes)) {
      axis.scale = common_scale(attributes, from.dims(), sizes.values<int64_t>());
      axis.length = axis.input * axis.scale;
    } else {
      axis.length = axis.output;
      axis.scale = axis.length / axis.input;
    }
    if (crops(attributes) && roi.size() > 0) {
      axis.begin = element_as<double>(roi, i);
      axis.end = element_as<double>(roi, listed.rank() + i);
    }
  }
  return axes;
}

}  // namespace mi
