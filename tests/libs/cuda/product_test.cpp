// The product's kernels against the CPU's reference kernels, with every tile and with split sums.

#include "mi/cuda/product.h"
#include "mi/cuda/warpgroup_product.h"

#include <cstring>
#include <functional>

#include "device_array.h"
#include "libs/kernels/reduced_layers.h"
#include "libs/kernels/wild_operands.h"

namespace mi::cuda::testing {
namespace {

using namespace mi::testing;
using kernels::LayerShape;
using Floats = std::vector<float>;
using Format = Product::Format;

constexpr kernels::Unary leaky = {kernels::Unary::Kind::leaky_relu, 0.5F};

Tiling tiling_on_h100(const Product& product) { return choose_tiling(product, 132, 227 << 10); }

/// The larger tiles can need more shared memory than a GPU has.
std::vector<Tiling> tilings_for(const Product& product) {
  std::vector<Tiling> tilings = {choose_tiling(product, 132, shared_bytes())};
  const int largest = shared_bytes() >= 163 << 10 ? 0 : shared_bytes() > 64 << 10 ? 1 : 2;
  for (int tile = largest; tile < tile_count; ++tile) {
    tilings.push_back({tile, 1});
    if (product.k() > 32) tilings.push_back({tile, 3});
  }
  return tilings;
}

/// One of the kernels with one of its tiles.
struct Way {
  std::string name;
  std::function<void(const Product&)> launch;
};

Way on_warps(Tiling tiling) {
  return {fmt::format("tile {} in {}", tiling.tile, tiling.splits), [=](const Product& product) {
            const Meeting::Sizes sizes = meeting_sizes(product, tiling);
            const DeviceArray<float> parts(sizes.floats);
            const DeviceArray counters(std::vector<int32_t>(sizes.counters, 0));
            launch_product(product, tiling, {parts.data(), counters.data()}, TestLauncher());
            EXPECT_EQ(counters.download(), std::vector<int32_t>(sizes.counters, 0));
          }};
}

/// Each tile whole and with its most splits, and once on a chip so small that blocks take many.
std::vector<Way> on_warpgroups(const Product& product) {
  std::vector<Way> ways;
  if (!warpgroups::run_on(architecture()) || !warpgroups::can_write_c(product) ||
      !warpgroups::can_read_a(product) || !warpgroups::can_read_b(product))
    return ways;
  const std::vector<warpgroups::Plan> plans = warpgroups::possible_plans(product, 132);
  for (size_t i = 0; i < plans.size(); ++i) {
    const warpgroups::Plan plan = plans[i];
    if (plan.splits > 1 && i + 1 < plans.size() && plans[i + 1].tile == plan.tile) continue;
    ways.push_back({fmt::format("warpgroups' tile {} in {}", plan.tile, plan.splits),
                    [=](const Product& given) {
                      warpgroups::launch_product(given, plan, 1, TestLauncher());
                    }});
  }
  return ways;
}

std::vector<Way> ways_for(const Product& product) {
  std::vector<Way> ways = on_warpgroups(product);
  std::ranges::transform(tilings_for(product), std::back_inserter(ways), on_warps);
  return ways;
}

class Products : public ::testing::Test {
 protected:
  /// A copy on the device that lasts for the test.
  template <class Values>
  auto* uploaded(const Values& values) {
    const auto array = std::make_shared<DeviceArray<typename Values::value_type>>(
        std::vector(values.begin(), values.end()));
    arrays_.push_back(array);
    return array->data();
  }

  /// Of channels-last images and packed weights. It lacks the addresses.
  static Product layer(const LayerShape& shape, Format format) {
    const auto narrow = [](int64_t number) { return static_cast<int32_t>(number); };
    const kernels::Filter& filter = shape.filter;
    Product product = {format, narrow(shape.batch), narrow(filter.group_inputs()),
                       narrow(filter.group_outputs()), shape.window};
    product.a_strides = {narrow(input_size(shape) / shape.batch), narrow(filter.input_channels)};
    product.c_strides = {narrow(output_size(shape) / shape.batch), narrow(filter.output_channels)};
    product.b_layout = Product::Layout::panels(product.k() / product.per_word());
    product.has_constant_b = shape.batch % 2 == 0;
    const int32_t words = ceil_div(product.n, kernels::panel_width) * product.b_layout.panel;
    if (filter.groups == 1) return product;
    product.batch = {
        {{Divisor::of(filter.groups), {product.channels, words, product.n, product.n}}},
        1,
        narrow(filter.groups)};
    return product;
  }

  /// Launches twice, and expects the same bits.
  static Floats result_of(Product product, const Way& way) {
    Floats results[2];
    for (Floats& result : results) {
      const DeviceArray<float> c(product.batch.count * product.m() * product.n);
      product.c = c.data();
      way.launch(product);
      result = c.download();
    }
    EXPECT_EQ(std::memcmp(results[0].data(), results[1].data(), 4 * results[0].size()), 0);
    return results[0];
  }

  /// Within `bound` times each of `sizes`.
  static void expect_results(const Product& product, const Floats& expected, const Floats& sizes,
                             double bound) {
    for (const Way& way : ways_for(product)) {
      EXPECT_LE(worst_error(result_of(product, way), expected, sizes), bound)
          << product.m() << " x " << product.n << " x " << product.k() << ", " << way.name;
    }
  }

  static void expect_results(const Product& product, const Floats& expected) {
    const float largest = std::abs(std::ranges::max(expected, {}, fabsf));
    expect_results(product, expected, Floats(expected.size(), largest), 2e-6);
  }

  /// Gives the product a bias, a residual and an activation, and the same for the CPU.
  kernels::Epilogue add_epilogue(Product& product) {
    bias_ = noise(product.batch.count * product.n, 3);
    residual_ = noise(product.m() * std::ssize(bias_), 4);
    product.bias.data = uploaded(bias_);
    product.residual = uploaded(residual_);
    product.activation = leaky;
    return {bias_.data(), residual_.data(), leaky};
  }

  /// Of a plain matrix B.
  Product matrices(const Floats& a, const Floats& b, int32_t k) {
    Product product = Product::of_matrices(a.size() / k, b.size() / k, k);
    product.a = uploaded(a);
    product.b = uploaded(b);
    return product;
  }

  Floats on_cpu(const kernels::KernelSet& set, const Floats& a, const Floats& b, int64_t k) {
    const int64_t n = std::ssize(b) / k;
    Floats c(a.size() / k * n);
    set.gemm({std::ssize(a) / k, n, k, {a.data(), k}, {b.data(), n}, c.data(), n}, resources_);
    return c;
  }

  void expect_own_terms(Floats a, Floats b, int32_t k) {
    const Product product = matrices(a, b, k);
    const Floats expected = on_cpu(reference_, a, b, k);
    std::ranges::transform(a, a.begin(), fabsf);
    std::ranges::transform(b, b.begin(), fabsf);
    const Floats sizes = on_cpu(reference_, a, b, k);
    if (k < 10'000) return expect_results(product, expected, sizes, 1e-4);
    EXPECT_LE(worst_error(result_of(product, on_warps(tiling_on_h100(product))), expected, sizes),
              1e-4);
    if (const std::vector<Way> ways = on_warpgroups(product); !ways.empty()) {
      EXPECT_LE(worst_error(result_of(product, ways.back()), expected, sizes), 1e-4);
    }
  }

  const kernels::KernelSet& reference_ = kernels::reference_kernels();
  const kernels::ReducedKernels& reduced_ = kernels::reduced_kernels(reference_);
  ThreadPool pool_{1};
  Workspace workspace_;
  const kernels::Resources resources_{pool_, workspace_};

 private:
  std::vector<std::shared_ptr<void>> arrays_;
  Floats bias_;
  Floats residual_;
};

/// Ragged in each size, with padding, strides, dilation, depth and groups.
std::vector<LayerShape> shapes() {
  const kernels::WindowAxis dilated = {9, 4, 3, 2, 2, 1, 1};
  const kernels::WindowAxis deep = {3, 3, 2, 1, 1, 0, 1};
  return {LayerShape::of_product(1, 1, 1),
          LayerShape::of_product(1, 40, 601),
          LayerShape::of_product(4, 19, 64),
          LayerShape::of_product(5, 16, 1100),
          LayerShape::of_product(33, 65, 31),
          LayerShape::of_product(130, 132, 144),
          convolution(7, 3, 1, 1, 16, 20),
          convolution(9, 7, 2, 3, 3, 17),
          convolution(2, 1, 2, 0, 18, 33),
          convolution(4, 3, 1, 1, 12, 15, 3),
          convolution(13, 3, 2, 1, 24, 12, 3),
          {3, {{kernels::WindowAxis(), dilated, dilated}}, {40, 66, 1, 9}},
          LayerShape::of_product(270, 6, 520),
          convolution(1, 3, 1, 1, 5, 4),
          {1, {{deep, dilated, dilated}}, {8, 8, 2, 18}}};
}

TEST_F(Products, AgreeWithTheReferenceInFloat32) {
  for (const LayerShape& shape : shapes()) {
    const Floats x = noise(input_size(shape), 1);
    Floats weights(packed_size(shape.filter));
    pack_filter(shape.filter, noise(weights.size(), 2).data(), weights.data());
    Product product = layer(shape, Format::float32);
    product.a = uploaded(x);
    product.b = uploaded(weights);
    Floats y(output_size(shape));
    reference_.convolve({shape.batch, shape.window, shape.filter, x.data(), weights.data(),
                         y.data(), add_epilogue(product)},
                        resources_);
    expect_results(product, y);
  }
}

TEST_F(Products, AgreeWithTheReferenceInBfloat16) {
  for (const LayerShape& shape : shapes()) {
    const Floats x = noise(input_size(shape), 1);
    std::vector<uint16_t> weights(word_panels_shape(shape.filter, 2).element_count());
    std::vector<uint16_t> plain;
    for (const float weight : noise(weights.size(), 2)) {
      plain.push_back(std::bit_cast<uint32_t>(weight) >> 16);
    }
    pack_words(shape.filter, plain.data(), weights.data());
    Product product = layer(shape, Format::bfloat16);
    product.a = uploaded(x);
    product.b = uploaded(weights);
    Floats y(output_size(shape));
    reduced_.run(kernels::Bf16Layer{shape, x.data(), nullptr, weights.data(), y.data(),
                                    add_epilogue(product)},
                 resources_);
    expect_results(product, y);
  }
}

TEST_F(Products, GiveTheSameBitsFromArraysOfBfloat16AsFromFloatsOfThoseValues) {
  const auto narrowed = [](Floats& floats) {
    std::vector<uint16_t> halves;
    for (float& x : floats) {
      halves.push_back(std::bit_cast<uint32_t>(x) >> 16);
      x = std::bit_cast<float>(uint32_t{halves.back()} << 16);
    }
    return halves;
  };
  const LayerShape shape = convolution(9, 3, 1, 1, 24, 70);
  Floats x = noise(input_size(shape), 1);
  Floats residual = noise(output_size(shape), 2);
  Floats weights = noise(word_panels_shape(shape.filter, 2).element_count(), 3);
  Product narrow = layer(shape, Format::bfloat16);
  narrow.b = uploaded(narrowed(weights));
  Product wide = narrow;
  narrow.is_narrow = {true, true, true};
  narrow.a = uploaded(narrowed(x));
  narrow.residual = uploaded(narrowed(residual));
  wide.a = uploaded(x);
  wide.residual = uploaded(residual);
  if (on_warpgroups(wide).empty()) GTEST_SKIP() << "this GPU has no warpgroups";
  for (const Way& way : on_warpgroups(wide)) {
    std::vector<uint16_t> expected;
    for (const float y : result_of(wide, way)) {
      expected.push_back(
          (std::bit_cast<uint32_t>(y) + 0x7fff + (std::bit_cast<uint32_t>(y) >> 16 & 1)) >> 16);
    }
    const DeviceArray<uint16_t> c(expected.size());
    narrow.c = c.data();
    way.launch(narrow);
    EXPECT_EQ(c.download(), expected) << way.name;
  }
}

TEST_F(Products, AgreeWithTheReferenceInInt8) {
  bool has_zero_points = false;
  for (const LayerShape& shape : shapes()) {
    has_zero_points = !has_zero_points;
    const Guarded<uint8_t> x(input_size(shape), 1);
    const RandomWeights random(shape, 128, has_zero_points);
    Product product = layer(shape, Format::int8);
    product.a = uploaded(x.values());
    product.b = uploaded(random.packed.values());
    product.integers = {
        .scales = uploaded(random.scales.values()),
        .sums = uploaded(random.sums.values()),
        .zero_points = has_zero_points ? uploaded(random.zero_points.values()) : nullptr,
        .input = {0.25F, 77}};
    const kernels::Epilogue epilogue = add_epilogue(product);
    Floats y(output_size(shape));
    reduced_.run(kernels::Int8Layer{.shape = shape,
                                    .input = {nullptr, x.data(), {0.25F, 77}},
                                    .weights = random.weights,
                                    .bias = epilogue.bias,
                                    .residual = {epilogue.residual},
                                    .activation = epilogue.activation,
                                    .output = {y.data()}},
                 resources_);
    expect_results(product, y);
  }
}

TEST_F(Products, AgreeWithTheReferenceOnBlockwiseWeights) {
  for (const auto& [m, n, k, bits, block] : {std::array{1, 40, 600, 4, 32},
                                             {3, 19, 45, 8, 8},
                                             {2, 16, 130, 4, 128},
                                             {35, 70, 101, 4, 24},
                                             {9, 33, 96, 8, 64}}) {
    const int64_t blocks = ceil_div(k, block);
    const int64_t parameters = round_up(n, kernels::panel_width) * blocks;
    const Guarded<uint8_t> fields(parameters * block * bits / 8, 1);
    const Guarded<uint8_t> zero_points(parameters, 2, 0, (1 << bits) - 1);
    const Guarded<uint16_t> narrow_scales(parameters, 3, 0x3c00, 0x3e00);
    const Floats scales = noise(parameters, 4);
    const Floats x = noise(m * k, 5);
    const bool is_narrow = m % 2 == 1;
    const bool has_zero_points = n % 2 == 0;
    Product product = layer(LayerShape::of_product(m, n, k), Format::blocks);
    product.a = uploaded(x);
    product.b = uploaded(fields.values());
    product.b_layout = Product::Layout::panels(blocks * block * bits / 32);
    product.blocks = {uploaded(scales), has_zero_points ? uploaded(zero_points.values()) : nullptr,
                      bits, block, is_narrow};
    if (is_narrow) product.blocks.scales = uploaded(narrow_scales.values());
    const kernels::BlockwiseMatrix matrix = {bits,
                                             block,
                                             reinterpret_cast<const uint32_t*>(fields.data()),
                                             scales.data(),
                                             has_zero_points ? zero_points.data() : nullptr,
                                             is_narrow ? narrow_scales.data() : nullptr};
    Floats y(m * n);
    reduced_.run(
        kernels::BlockwiseProduct{m, n, k, x.data(), matrix, y.data(), add_epilogue(product)},
        resources_);
    expect_results(product, y);
  }
}

TEST_F(Products, KeepEachResultToItsOwnTerms) {
  for (unsigned seed = 0; seed < 24; ++seed) {
    const int32_t m = seed % 4 == 0 ? 2 : 21;
    const int32_t n = seed % 3 == 0 ? 27 : 28;
    const int32_t k = seed % 2 == 0 ? 72 : 71;
    std::mt19937 random(seed);
    Floats a(m * k);
    Floats b(k * n);
    fill_wildly(a, k, random);
    fill_wildly(b, n, random);
    SCOPED_TRACE(seed);
    expect_own_terms(a, b, k);
  }
}

TEST_F(Products, KeepTheirBoundAtTheEndsOfTheRange) {
  constexpr int32_t k = 40;
  const Floats largest(8 * k, std::numeric_limits<float>::max());
  const Floats smallest(8 * k, 0x1.000ffeP-126F);
  expect_own_terms(largest, smallest, k);
  expect_own_terms(Floats(8 * k, 1e20F), smallest, k);
  expect_own_terms(smallest, Floats(8 * k, 1e20F), k);
}

TEST_F(Products, KeepTheirBoundInLongSumsOfEqualTerms) {
  for (const int32_t k : {32'768, 100'000}) {
    expect_own_terms(Floats(k, 0.1F), Floats(4 * k, 0.7F), k);
  }
}

TEST_F(Products, HaveAtMostTwiceTheErrorOfTheCpuAtADepthOf4096) {
  constexpr int32_t k = 4096;
  const kernels::KernelSet& vectors = *kernels::available_kernel_sets().front();
  if (&vectors == &reference_) GTEST_SKIP() << "this CPU has no vector kernels";
  for (const int64_t m : {4, 32}) {
    for (const float shift : {0, 1}) {
      Floats a = noise(m * k, 1);
      Floats b = noise(k * 64, 2);
      for (Floats* matrix : {&a, &b}) {
        std::ranges::for_each(*matrix, [&](float& x) { x += shift; });
      }
      const Floats exact = on_cpu(reference_, a, b, k);
      const auto error_of = [&](const Floats& c) {
        return worst_error(c, exact, Floats(c.size(), 1));
      };
      const double cpu_error = error_of(on_cpu(vectors, a, b, k));
      const Product product = matrices(a, b, k);
      // One split has the longest sums.
      std::vector<Way> ways = on_warpgroups(product);
      if (!ways.empty()) ways.erase(ways.begin(), ways.end() - 2);
      ways.push_back(on_warps(tiling_on_h100(product)));
      ways.push_back(on_warps({tile_count - 1, 1}));
      for (const Way& way : ways) {
        const double ratio = error_of(result_of(product, way)) / cpu_error;
        EXPECT_LE(ratio, 2) << m << " rows, shifted by " << shift << ", " << way.name;
      }
    }
  }
}

TEST(Tiling, SplitsTheSumsOfASmallOutputAndGivesALargeOneTheLargestTile) {
  EXPECT_GT(tiling_on_h100(Product::of_matrices(49, 512, 4608)).splits, 4);
  const Tiling large = tiling_on_h100(Product::of_matrices(4096, 4096, 4096));
  EXPECT_EQ(large.tile, 0);
  EXPECT_EQ(large.splits, 1);
  EXPECT_EQ(tiling_on_h100(Product::of_matrices(1, 4096, 4096)).tile, Tiling::matrix_vector);
}

}  // namespace
}  // namespace mi::cuda::testing
