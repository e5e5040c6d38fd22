// A few rows times a matrix that is not in panels. That is bound by reading B, so B is streamed
// once, and the sums wait in L1.
#include "gemm/few_rows.h"

#include <algorithm>
#include <tuple>

#include "epilogue.h"
#include "even_parts.h"
#include "gemm/packed_index.h"

namespace mi::kernels {
namespace {

constexpr int64_t most_bands = 4;
/// A B of this size comes from L3 rather than from memory.
constexpr int64_t cached_size = 1 << 22;

}  // namespace

bool has_few_rows(const Routines& routines, const Gemm& problem) {
  // Against panels, a row has to give the same bits alone as among a few others.
  if (problem.b.layout == Layout::panels || !problem.batch.empty()) return false;
  if (problem.m == 1) return problem.a.layout == Layout::plain || problem.a.stride == 1;
  // Less would not pay for keeping the sums in memory.
  constexpr int64_t least_vectors = 12;
  constexpr int64_t least_depth_for_each_row = 24;
  return problem.m <= routines.few_rows.most_rows && problem.n * problem.k <= cached_size &&
         problem.a.layout == Layout::plain && problem.b.layout == Layout::plain &&
         problem.n >= least_vectors * routines.tuning.lanes &&
         problem.k >= least_depth_for_each_row * problem.m;
}

// Each task takes a stretch of B that is as unbroken in memory as can be: some of its columns, or,
// of a plain B, a band of its rows. The sums of the bands are added at the end, and their number
// does not depend on the threads.
void multiply_few_rows(const Routines& routines, const Gemm& problem, const Resources& resources) {
  constexpr int64_t least_work = 1 << 15;
  const auto [m, n, k] = std::tuple(problem.m, problem.n, problem.k);
  const int64_t most_tasks = std::max<int64_t>(n * k / least_work, 1);
  // Long rows that come from L3 lose less by being cut than the sums of further bands cost.
  const bool is_wide_and_cached = n >= 2048 && n * k <= cached_size;
  const bool is_plain = problem.b.layout == Layout::plain;
  const int64_t wanted_bands =
      is_plain ? std::min(most_tasks, is_wide_and_cached ? 2 : most_bands) : 1;
  const EvenParts bands(k, std::max<int64_t>(ceil_div(k, wanted_bands), 64));
  const int threads = resources.pool.size();
  const int64_t tasks = std::min<int64_t>(most_tasks, threads == 1 ? 1 : 2 * threads);
  const int64_t parts_for_l1 = m == 1 ? 1 : ceil_div(m * n, routines.tuning.size_of_sums);
  const int64_t wanted_parts = std::max(ceil_div(tasks, bands.count()), parts_for_l1);
  const int64_t width = round_up(ceil_div(n, wanted_parts), 4 * panel_width);
  const int64_t parts = ceil_div(n, width);

  const Workspace::Scope scope(resources.workspace);
  // An odd number of cache lines, so that the rows do not crowd one set of L1.
  const int64_t stride = round_up(n, panel_width) | panel_width;
  float* const scratch = resources.workspace.take<float>(bands.count() * m * stride).data();
  // Further rows of C may not start at a cache line.
  const auto sums_of = [&](int64_t band) {
    return m == 1 && band == 0 ? problem.c : scratch + band * m * stride;
  };
  resources.pool.for_each(bands.count() * parts, [&](int64_t task, int) {
    const int64_t band = task / parts;
    const int64_t first = task % parts * width;
    Gemm part{m,
              std::min(width, n - first),
              bands.size(band),
              problem.a,
              problem.b,
              sums_of(band) + first,
              stride};
    part.a.data += bands.first(band);
    part.b.data += element_index(problem.b, k, bands.first(band), first);
    for (int64_t row = 0; row < m; ++row) {
      start_sums(routines, band == 0 ? problem.epilogue : Epilogue(), first,
                 row * problem.c_stride + first, part.c + row * stride, part.n);
    }
    (is_plain ? routines.few_rows.add_rows[m - 1] : routines.few_rows.add_dots)(part);
  });
  for (int64_t row = 0; row < m; ++row) {
    std::array<const float*, most_bands> sums{};
    for (int64_t band = 0; band < bands.count(); ++band) {
      sums[band] = sums_of(band) + row * stride;
    }
    float* const y = problem.c + row * problem.c_stride;
    if (bands.count() > 1 || sums[0] != y)
      routines.fold_rows(Binary::add, std::span(sums).first(bands.count()), y, n);
    if (problem.epilogue.activation.kind != Unary::Kind::identity)
      routines.unary(problem.epilogue.activation, y, y, n);
  }
}

}  // namespace mi::kernels
