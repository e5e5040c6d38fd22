#include "mi/kernels/strided_copy.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

namespace mi::kernels {
namespace {

/// Where the elements of a shape lie in a buffer.
struct CopyLayout {
  Shape strides;
  int64_t start = 0;

  int64_t offset(const Shape& index) const {
    return std::inner_product(index.begin(), index.end(), strides.begin(), start);
  }

  /// With room to spare, which must stay as it was.
  int64_t buffer_size(const Shape& shape) const {
    int64_t size = start + 32;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      size += shape[axis] * std::max<int64_t>(strides[axis], 0);
    }
    return size;
  }
};

/// Compares with a copy of one element at a time.
void expect_copy(const Shape& shape, const CopyLayout& from, const CopyLayout& to,
                 int64_t size = 4) {
  std::vector<std::byte> source(from.buffer_size(shape) * size);
  uint32_t state = 1;
  for (std::byte& byte : source) {
    state = state * 1664525 + 1013904223;
    byte = static_cast<std::byte>(state >> 24);
  }
  const std::vector<std::byte> untouched(to.buffer_size(shape) * size, std::byte{0xA5});
  std::vector<std::byte> expected = untouched;
  Shape index = Shape::filled(shape.rank(), 0);
  for (int64_t i = 0; i < shape.element_count(); ++i, advance(index, shape)) {
    std::memcpy(&expected[to.offset(index) * size], &source[from.offset(index) * size], size);
  }

  ThreadPool pool(2);
  for (const KernelSet* kernels : available_kernel_sets()) {
    std::vector<std::byte> actual = untouched;
    copy({shape, size, &source[from.start * size], from.strides, &actual[to.start * size],
          to.strides},
         *kernels, pool);
    EXPECT_EQ(std::memcmp(actual.data(), expected.data(), actual.size()), 0)
        << to_string(shape) << " from " << to_string(from.strides) << " on " << kernels->name();
  }
}

TEST(StridedCopy, PermutesAxesInEveryOrderAtEveryElementSize) {
  const Shape input = {3, 9, 1, 10};
  std::array order = {0, 1, 2, 3};
  do {
    Shape shape;
    Shape strides;
    for (const int axis : order) {
      shape.push_back(input[axis]);
      strides.push_back(input.strides()[axis]);
    }
    for (const int64_t size : {1, 2, 4, 8, 16}) {
      expect_copy(shape, {strides}, {shape.strides()}, size);
      expect_copy(shape, {shape.strides()}, {strides}, size);
    }
  } while (std::ranges::next_permutation(order).found);
}

TEST(StridedCopy, TransposesMatricesWithPartialTiles) {
  for (const Shape& shape :
       {Shape{2, 131, 150}, Shape{1, 3, 5000}, Shape{2, 5003, 3}, Shape{1, 65, 8}}) {
    expect_copy(shape, {{shape[1] * shape[2], 1, shape[1]}}, {shape.strides()});
  }
}

TEST(StridedCopy, TransposesPicturesAndSmallSquaresOfEveryElementSize) {
  for (const int64_t size : {1, 2, 4, 8}) {
    for (const int64_t channels : {2, 3, 4, 5, 17, 70}) {
      expect_copy({601, channels}, {{1, 601}}, {{channels, 1}}, size);
      expect_copy({channels, 601}, {{1, channels}}, {{601, 1}}, size);
      expect_copy({channels, 33}, {{1, channels + 1}}, {{35, 1}}, size);
    }
  }
}

TEST(StridedCopy, RepeatsAndReverses) {
  expect_copy({4, 5, 33}, {{0, 0, 0}}, {{165, 33, 1}}, 2);
  expect_copy({4, 50, 3}, {{3, 0, 1}}, {{150, 3, 1}});
  expect_copy({4, 50, 3}, {{50, 1, 0}}, {{150, 3, 1}});
  expect_copy({6, 20}, {{-20, -1}, 119}, {{20, 1}}, 8);
}

TEST(StridedCopy, LeavesTheGapsOfTheDestinationAlone) {
  expect_copy({3, 20000}, {{20000, 1}}, {{20007, 1}, 5});
  expect_copy({7, 9}, {{9, 1}}, {{40, 2}, 3});
}

TEST(StridedCopy, CopiesAScalarAndNothingOfAnEmptyShape) {
  expect_copy({}, {}, {});
  expect_copy({3, 0, 2}, {{2, 2, 1}}, {{2, 2, 1}});
}

}  // namespace
}  // namespace mi::kernels
