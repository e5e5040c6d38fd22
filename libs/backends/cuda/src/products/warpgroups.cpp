// Sends a product to Hopper's warpgroups, after copying the operands that they cannot read.

#include "mi/core/arithmetic.h"
#include "mi/cuda/warpgroup_product.h"
#include "products/multiply.h"
#include "step_launcher.h"

namespace mi::cuda {
namespace {

using Format = Product::Format;

/// With fewer rows, a product's time is that of reading B.
constexpr int64_t fewest_rows = 5;
/// A smaller product does not repay a launch that copies an operand.
constexpr int64_t fewest_terms_for_copy = int64_t{1} << 25;
constexpr int64_t fewest_rows_for_copy_of_b = 128;
/// Of 16 bytes, in a copy of A that is larger than C.
constexpr int64_t most_chunks_per_pixel = 4;
/// Larger integer weights are expanded in each run, and so keep their size on the device.
constexpr int64_t most_weights_kept_expanded = int64_t{1} << 22;
/// Clusters split no longer float32 sums, so those need an output that fills the chip.
constexpr int64_t deepest_split_sum = 16384;
constexpr int64_t fewest_results_of_deeper_sums = int64_t{1} << 18;

/// What has to be done before the kernel can take a product.
struct Route {
  /// What the kernel sees.
  Product product;
  bool pads_a = false;
  bool packs_b = false;
  /// Whether the packed B is made once.
  bool keeps_b = false;
};

/// Gives the product the A of `warpgroups::launch_padding_of_a`. An image's few channels would be
/// mostly padding, so those of a row of taps go together, unless that copy would be large.
void pad_channels(Product& product) {
  const int32_t chunk = 4 * product.per_word();
  kernels::WindowAxis& width = product.window.axes[2];
  const int64_t folded = product.channels * width.kernel;
  if (product.channels < chunk && width.kernel > 1 &&
      folded <= std::max<int64_t>(most_chunks_per_pixel * chunk * width.stride, product.n)) {
    product.channels = folded;
    width = {width.output, width.output};
  }
  product.channels = round_up(product.channels, chunk);
  product.a_strides = image_strides(product.window.input_pixels(), product.channels, true);
  product.is_narrow.a = product.format == Format::bfloat16;
}

std::optional<Route> route_for(const Product& product, const Arrays& arrays) {
  const bool has_integers = product.format == Format::int8 || product.format == Format::blocks;
  if (product.m() < fewest_rows || (has_integers && !arrays.may_round)) return std::nullopt;
  if (product.format == Format::float32 && product.k() > deepest_split_sum &&
      product.m() * product.n < fewest_results_of_deeper_sums)
    return std::nullopt;
  Route route = {product};
  Product& seen = route.product;
  if (has_integers) seen.format = Format::bfloat16;
  seen.has_taps_innermost = false;
  route.pads_a = !warpgroups::can_read_a(seen);
  if (route.pads_a) pad_channels(seen);
  route.packs_b = seen.channels != product.channels || !warpgroups::can_read_b(product);
  if (route.packs_b) seen.b_layout = Product::Layout::panels(seen.k() / seen.per_word());
  route.keeps_b =
      arrays.b.is_weight && (!has_integers || seen.k() * seen.n <= most_weights_kept_expanded);
  seen.has_constant_b = route.packs_b ? route.keeps_b : arrays.b.is_weight;

  const bool copies_b = route.packs_b && !route.keeps_b;
  const int64_t largest_copy = std::max(seen.k() * round_up(seen.n, 16),
                                        seen.window.input_pixels() * seen.channels * seen.images);
  if (!warpgroups::can_write_c(seen) ||
      ((route.pads_a || route.packs_b) && (product.batch.count > 1 || largest_copy > INT32_MAX)) ||
      (copies_b && product.m() < fewest_rows_for_copy_of_b))
    return std::nullopt;
  const bool adds_launch = copies_b || (route.pads_a && !arrays.replaces_copy_of_a);
  if (adds_launch && product.m() * product.n < fewest_terms_for_copy / product.k())
    return std::nullopt;
  return route;
}

/// Those of a bfloat16 product may be narrow.
void find_arrays(Step& step, const Arrays& arrays, Route& route) {
  Product& product = route.product;
  if (product.format != Format::bfloat16) {
    product.a = step.read(arrays.a);
    product.c = step.write(arrays.c);
    product.residual = step.read(arrays.residual);
    return;
  }
  step.multiplies_in_bfloat16(arrays.a, arrays.residual);
  const device::Floats c = step.write_floats(arrays.c);
  const device::Floats residual = step.read_floats(arrays.residual);
  product.c = c.data;
  product.residual = residual.data;
  product.is_narrow = {true, c.is_narrow, residual.is_narrow};
  if (route.pads_a) {
    product.a = step.read(arrays.a);
  } else if (warpgroups::can_read_a(product)) {
    const device::Floats a = step.read_floats(arrays.a);
    product.a = a.data;
    product.is_narrow.a = a.is_narrow;
  } else {
    product.a = step.read(arrays.a);
    product.is_narrow.a = false;
  }
}

const void* packed_b(Step& step, Product product, const Route& route, const Operand& b) {
  Product packed = route.product;
  const auto pack = [&](const void* source, void* destination) {
    product.b = source;
    packed.b = destination;
    warpgroups::launch_packing_of_b(product, packed, StepLauncher(step));
  };
  const int64_t bytes = 4 * ceil_div(packed.n, 16) * packed.b_layout.panel;
  if (route.keeps_b) {
    const std::string form =
        fmt::format("{} taps of {} channels, {} in a word, {} and {} apart, for {} columns",
                    packed.window.taps(), packed.channels, packed.per_word(), product.b_layout.row,
                    product.b_layout.column, packed.n);
    return step.repacked(b, form, bytes, pack);
  }
  pack(step.read(b), step.scratch<std::byte>(bytes));
  return packed.b;
}

}  // namespace

bool multiply_on_warpgroups(Step& step, Product product, const Arrays& arrays) {
  const device::Properties& chip = step.device();
  if (chip.prefers_library || !warpgroups::run_on(chip.architecture)) return false;
  std::optional<Route> route = route_for(product, arrays);
  if (!route) return false;
  if (arrays.a) find_arrays(step, arrays, *route);
  Product& seen = route->product;
  if (route->pads_a) {
    product.a = seen.a;
    seen.a = step.scratch<uint32_t>(int64_t{seen.images} * seen.a_strides.image / seen.per_word());
    warpgroups::launch_padding_of_a(product, seen, StepLauncher(step));
  }
  seen.b = route->packs_b ? packed_b(step, product, *route, arrays.b) : step.read(arrays.b);
  warpgroups::launch_product(seen, warpgroups::choose_plan(seen, chip.multiprocessors),
                             chip.multiprocessors, StepLauncher(step));
  return true;
}

}  // namespace mi::cuda
