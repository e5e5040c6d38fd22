#include <algorithm>
#include <cmath>

#include "registry.h"

namespace mi::pnnx {
namespace {

/// ONNX's name for an interpolation, in any number of dimensions.
std::string interpolation_of(Layer& layer, std::string_view mode) {
  if (mode == "nearest" || mode == "nearest-exact") return "nearest";
  if (mode == "linear" || mode == "bilinear" || mode == "trilinear") return "linear";
  if (mode != "bicubic") layer.fail(unsupported("the mode {} is not supported", quoted(mode)));
  return "cubic";
}

Attributes resize_attributes(Layer& layer, std::string_view mode, bool align_corners) {
  std::string coordinates = align_corners ? "align_corners" : "half_pixel";
  if (mode == "nearest") coordinates = "asymmetric";
  return {{"mode", interpolation_of(layer, mode)},
          {"coordinate_transformation_mode", coordinates},
          {"nearest_mode", std::string(mode == "nearest-exact" ? "round_prefer_ceil" : "floor")}};
}

/// pnnx rounds a scale to float32, but PyTorch works with 4/3, say, in float64. So a scale stands
/// for the simplest fraction that rounds to it.
double unrounded(double scale) {
  constexpr int largest_denominator = 1000;
  for (int denominator = 1; denominator <= largest_denominator; ++denominator) {
    const double fraction = std::round(scale * denominator) / denominator;
    if (static_cast<float>(fraction) == static_cast<float>(scale)) return fraction;
  }
  return scale;
}

/// Up to this factor, PyTorch's coordinates in float32 pick the same pixels as exact ones.
constexpr int64_t largest_plain_factor = 16;

bool is_whole(double scale) { return scale == std::floor(scale) && scale <= largest_plain_factor; }

bool is_plain(double scale) {
  int exponent = 0;
  return is_whole(scale) || std::frexp(scale, &exponent) == 0.5;
}

/// F.interpolate. Its coordinates are ONNX's, except where a size or a coordinate is rounded.
class Interpolation {
 public:
  explicit Interpolation(Layer& layer)
      : layer_(layer),
        x_(layer.input()),
        rank_(layer.rank(x_) - 2),
        old_sizes_(layer.shape_of(x_, 2)) {}

  ValueId convert() {
    if (rank_ < 1) return layer_.fail(invalid("its input has no spatial axis"));
    const bool is_bilinear =
        layer_.function() == "upsample_bilinear" || layer_.function() == "UpsamplingBilinear2d";
    const bool align_corners = layer_.flag("align_corners", is_bilinear);
    const bool recompute = layer_.flag("recompute_scale_factor", false);
    mode_ = layer_.text("mode", is_bilinear ? "bilinear" : "nearest");
    attributes_ = resize_attributes(layer_, mode_, align_corners);
    const bool is_nearest = mode_.starts_with("nearest");
    if (!is_nearest && !is_floating(layer_.dtype(x_))) {
      return layer_.fail(unsupported("only floats can be blended"));
    }

    if (layer_.has("scale_factor") && !layer_.has("size")) {
      read_scales();
      // In these two modes PyTorch maps coordinates by the rounded sizes, and not by the scales.
      const bool maps_by_sizes = align_corners || recompute;
      if (std::ranges::all_of(scales_, maps_by_sizes ? is_whole : is_plain)) {
        return resize_by(layer_.cast(layer_.constant(Tensor::vector(scales_)), DataType::float32));
      }
      sizes_ = scaled_sizes();
      if (maps_by_sizes) scales_.clear();
    } else {
      sizes_ = layer_.add("Expand", {layer_.sizes("size"), layer_.list({rank_})});
    }
    if (is_nearest && !(scales_.empty() && multiplies_sizes())) return pick_nearest();
    if (!scales_.empty()) return blend_by_scales();
    const ValueId shape = layer_.concat({layer_.shape_of(x_, 0, 2), sizes_}, 0);
    return layer_.add("Resize", {x_, {}, {}, shape}, attributes_);
  }

 private:
  void read_scales() {
    scales_ = layer_.reals("scale_factor");
    if (scales_.size() == 1) scales_.assign(rank_, double{scales_[0]});
    const auto is_valid = [](double scale) { return scale > 0 && scale < max_elements; };
    if (std::ssize(scales_) != rank_ || !std::ranges::all_of(scales_, is_valid)) {
      layer_.fail(invalid("it needs a positive scale for each of {} axes", rank_));
      scales_.assign(rank_, 1);
    }
    std::ranges::transform(scales_, scales_.begin(), unrounded);
  }

  /// Rounded down. Scales that are whole 256ths are applied to integers, so that sizes stay
  /// symbolic.
  ValueId scaled_sizes() {
    constexpr int64_t parts = 256;
    Integers numerators;
    for (const double scale : scales_) {
      if (scale * parts == std::floor(scale * parts)) numerators.push_back(scale * parts);
    }
    if (std::ssize(numerators) == rank_) {
      const ValueId product = layer_.add("Mul", {old_sizes_, layer_.list(numerators)});
      return layer_.add("Div", {product, layer_.list({parts})});
    }
    const ValueId sizes = layer_.cast(old_sizes_, DataType::float64);
    return layer_.cast(layer_.add("Mul", {sizes, layer_.constant(Tensor::vector(scales_))}),
                       DataType::int64);
  }

  /// Whether each new size is known to be a small multiple of the old one.
  bool multiplies_sizes() {
    const Dims sizes = layer_.known_elements(sizes_).value_or(Dims());
    return std::ssize(sizes) == rank_ && std::ranges::all_of(range_of(0, rank_), [&](int64_t axis) {
             return std::ranges::any_of(range_of(1, largest_plain_factor + 1), [&](int64_t factor) {
               return sizes[axis] == layer_.dim(x_, 2 + axis) * factor;
             });
           });
  }

  ValueId resize_by(ValueId scales) {
    const ValueId ones = layer_.constant(Tensor::vector<float>({1, 1}));
    return layer_.add("Resize", {x_, {}, layer_.concat({ones, scales}, 0)}, attributes_);
  }

  /// `otherwise`, but `value` for each axis whose size is multiplied by exactly `factor`.
  ValueId where_multiplied(int64_t factor, double value, ValueId otherwise) {
    const ValueId multiples = layer_.add("Mul", {old_sizes_, layer_.list({factor})});
    const ValueId is_multiple = layer_.add("Equal", {sizes_, multiples});
    return layer_.add("Where", {is_multiple, layer_.scalar_like(value, otherwise), otherwise});
  }

  /// Resize takes its sizes from scales in float32, so those are rounded up, and the excess is cut.
  ValueId blend_by_scales() {
    std::vector<float> rounded_up;
    for (const double scale : scales_) {
      const float nearest = scale;
      rounded_up.push_back(nearest < scale ? std::nextafter(nearest, HUGE_VALF) : nearest);
    }
    ValueId scales = layer_.constant(Tensor::vector(rounded_up));
    // A linear mode copies an axis that keeps its size, as it can under a scale of less than 1.5.
    const auto may_keep_size = [](double scale) { return scale > 1 && scale < 1.5; };
    if (mode_ != "bicubic" && std::ranges::any_of(scales_, may_keep_size)) {
      scales = where_multiplied(1, 1, scales);
    }
    const ValueId resized = resize_by(scales);
    const std::optional<Dims> known = layer_.known_elements(sizes_);
    if (known && known == layer_.known_elements(layer_.shape_of(resized, 2))) return resized;
    return layer_.add("Slice", {resized, layer_.list(Integers(rank_, 0)), sizes_,
                                layer_.list(range_of(2, 2 + rank_))});
  }

  /// `small` where PyTorch takes its kernel for small images, which rounds in its own way.
  ValueId by_kernel(ValueId small, ValueId general) {
    constexpr int64_t most_rows_and_columns = 128;
    if (rank_ != 2) return general;
    const ValueId is_small = layer_.add(
        "LessOrEqual", {layer_.add("ReduceSum", {sizes_}), layer_.list({most_rows_and_columns})});
    return layer_.add("Where", {is_small, small, general});
  }

  /// For each axis, how far one new pixel is from the next, in old pixels.
  ValueId nearest_steps() {
    if (scales_.empty()) {
      return layer_.add("Div", {layer_.cast(old_sizes_, DataType::float32),
                                layer_.cast(sizes_, DataType::float32)});
    }
    std::vector<float> inverses(rank_);
    std::ranges::transform(scales_, inverses.begin(), [](double scale) { return 1 / scale; });
    const ValueId steps = layer_.constant(Tensor::vector(inverses));
    if (mode_ != "nearest") return steps;
    return by_kernel(where_multiplied(1, 1, where_multiplied(2, 0.5, steps)), steps);
  }

  /// Where `count` new pixels lie among the old ones, in float32.
  ValueId nearest_places(ValueId count, ValueId step) {
    const auto plus = [&](ValueId x, double number) {
      return layer_.add("Add", {x, layer_.scalar_like(number, x)});
    };
    const auto narrow = [&](ValueId x) { return layer_.cast(x, DataType::float32); };
    ValueId pixels = layer_.cast(layer_.count_to(count), DataType::float64);
    if (mode_ == "nearest-exact") pixels = plus(pixels, 0.5);
    const ValueId exact = layer_.add("Mul", {pixels, layer_.cast(step, DataType::float64)});
    if (mode_ == "nearest") return narrow(exact);
    return by_kernel(narrow(exact), plus(narrow(plus(exact, -0.5)), 0.5));
  }

  /// Rounds coordinates as PyTorch does: exact arithmetic would at times pick another pixel.
  ValueId pick_nearest() {
    const ValueId steps = nearest_steps();
    const ValueId lasts = layer_.add("Sub", {old_sizes_, layer_.list({1})});
    ValueId x = x_;
    for (int64_t axis = rank_ - 1; axis >= 0; --axis) {
      const auto of_axis = [&](ValueId all) {
        return layer_.add("Gather", {all, layer_.constant(Tensor::scalar(axis))});
      };
      const ValueId places = nearest_places(of_axis(sizes_), of_axis(steps));
      const ValueId picks =
          layer_.add("Min", {layer_.cast(places, DataType::int64), of_axis(lasts)});
      x = layer_.add("Gather", {x, picks}, {{"axis", 2 + axis}});
    }
    return x;
  }

  Layer& layer_;
  ValueId x_;
  /// This and the rest are of the spatial axes only.
  int64_t rank_;
  ValueId old_sizes_;
  ValueId sizes_;
  /// Empty where coordinates follow from the sizes.
  std::vector<double> scales_;
  std::string_view mode_;
  Attributes attributes_;
};

Values interpolate(Layer& layer) { return {Interpolation(layer).convert()}; }
MI_REGISTER_PNNX_OPERATOR(
    "F.interpolate F.upsample F.upsample_nearest F.upsample_bilinear nn.Upsample "
    "nn.UpsamplingNearest2d nn.UpsamplingBilinear2d",
    interpolate);

Values grid_sample(Layer& layer) {
  const Attributes attributes = {{"mode", interpolation_of(layer, layer.text("mode", "bilinear"))},
                                 {"padding_mode", std::string(layer.text("padding_mode", "zeros"))},
                                 {"align_corners", layer.flag("align_corners", false) ? 1 : 0}};
  return {layer.add("GridSample", {layer.input(), layer.tensor("grid", 1)}, attributes)};
}
MI_REGISTER_PNNX_OPERATOR("F.grid_sample", grid_sample);

Values pixel_shuffle(Layer& layer) {
  return {
      layer.add("DepthToSpace", {layer.input()},
                {{"blocksize", layer.integer("upscale_factor")}, {"mode", std::string("CRD")}})};
}
MI_REGISTER_PNNX_OPERATOR("nn.PixelShuffle F.pixel_shuffle", pixel_shuffle);

/// Splits the channels of `x` into `groups` and takes one of each group in turn.
ValueId interleave_channels(Layer& layer, ValueId x, int64_t groups) {
  const ValueId shape = layer.concat({layer.list({0, groups, -1}), layer.shape_of(x, 2)}, 0);
  const ValueId grouped = layer.add("Reshape", {x, shape});
  return layer.add("Reshape", {layer.swap_axes(grouped, 1, 2), layer.shape_of(x)});
}

Values pixel_unshuffle(Layer& layer) {
  const int64_t factor = layer.integer("downscale_factor");
  const ValueId blocks = layer.add("SpaceToDepth", {layer.input()}, {{"blocksize", factor}});
  // ONNX orders the new channels by offset first, and PyTorch by old channel first.
  return {interleave_channels(layer, blocks, (Dim(factor) * factor).number())};
}
MI_REGISTER_PNNX_OPERATOR("nn.PixelUnshuffle F.pixel_unshuffle", pixel_unshuffle);

Values channel_shuffle(Layer& layer) {
  return {interleave_channels(layer, layer.input(), layer.integer("groups"))};
}
MI_REGISTER_PNNX_OPERATOR("nn.ChannelShuffle", channel_shuffle);

}  // namespace
}  // namespace mi::pnnx
