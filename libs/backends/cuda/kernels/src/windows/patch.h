// Depthwise convolution and max pooling with small square kernels. A thread takes a patch of output
// pixels in a few channels. It keeps their weights in registers, and reads each input pixel once.
#pragma once

#include "common/elements.h"
#include "common/offsets.h"
#include "windows/results.h"

namespace mi::cuda {

struct PatchForm {
  /// Of the kernel.
  int size;
  int stride;
  /// Of a thread: its channels and its output pixels.
  int lanes;
  int rows;
  int columns;
  /// How many threads must fit in a multiprocessor's registers.
  int resident_threads = 384;
  WindowJob::Kind kind = WindowJob::Kind::depthwise;

  constexpr int pixels() const { return rows * columns; }
  constexpr int input_rows() const { return (rows - 1) * stride + size; }
  constexpr int input_columns() const { return (columns - 1) * stride + size; }

  /// How many rows of the input the other registers can hold.
  constexpr int rows_in_flight(int element_bytes) const {
    constexpr int registers_of_a_multiprocessor = 1 << 16;
    const int usable = registers_of_a_multiprocessor / resident_threads * 3 / 4;
    const int spare = usable - (size * size + pixels()) * lanes;
    return lesser(spare / (input_columns() * ceil_div(lanes * element_bytes, 4)), input_rows());
  }
};

// A large patch reads less for each result, and a small one gives more threads.
inline constexpr PatchForm large_patch_of_7 = {7, 1, 1, 7, 7};
inline constexpr PatchForm medium_patch_of_7 = {7, 1, 1, 2, 4};
inline constexpr PatchForm small_patch_of_7 = {7, 1, 2, 1, 2, 256};

/// Patches are numbered by column, row and image.
struct PatchJob : WindowJob {
  PatchJob(const WindowJob& job, const PatchForm& form)
      : WindowJob(job),
        vectors(Divisor::of(job.channels / form.lanes)),
        across(Divisor::of(ceil_div(job.axes[2].output.value, form.columns))),
        down(Divisor::of(ceil_div(job.axes[1].output.value, form.rows))),
        patches(job.batch * down.value * across.value) {}

  constexpr uint32_t threads() const { return patches * vectors.value; }
  /// Whether each scheduler of warps gets one.
  bool fills_chip() const { return threads() >= multiprocessors * 4U * warp_size; }

  Divisor vectors;
  Divisor across;
  Divisor down;
  uint32_t patches;
};

inline bool suits(const PatchForm& form, const WindowJob& job) {
  const auto fits = [&](const WindowJob::Axis& axis) {
    return axis.kernel == form.size && axis.stride == form.stride && axis.dilation == 1;
  };
  const auto& [depth, height, width] = job.axes;
  const bool is_flat =
      depth.input == 1 && depth.output.value == 1 && depth.kernel == 1 && depth.pad_begin == 0;
  return job.kind == form.kind && is_flat && fits(height) && fits(width) && !job.has_bytes &&
         height.input > 0 && width.input > 0 && job.channels % form.lanes == 0 &&
         (job.weights == nullptr || job.has_ordinary_weights);
}

/// T is the type in which the input is stored.
template <PatchForm form, class T>
class Patch {
 public:
  static constexpr int lanes = form.lanes;
  using Pixel = Vector<float, lanes>;

  MI_DEVICE Patch(const PatchJob& job, uint32_t number) : job_(job) {
    left_ = take_coordinate(number, job.across) * form.columns;
    top_ = take_coordinate(number, job.down) * form.rows;
    image_ = number;
  }

  /// It reads only weights, so the kernel before this one may still be running.
  MI_DEVICE void start(int32_t channel) {
    channel_ = channel;
    if constexpr (form.kind == WindowJob::Kind::depthwise) {
      MI_UNROLL
      for (int tap = 0; tap < taps; ++tap) {
        weights_[tap] = weights_of<lanes>(job_, channel, tap, taps);
      }
    }
    const Pixel first = start_of<lanes>(job_, channel);
    MI_UNROLL
    for (int pixel = 0; pixel < form.pixels(); ++pixel) {
      totals[pixel / form.columns][pixel % form.columns] = first;
    }
  }

  MI_DEVICE void slide() {
    constexpr int ahead = form.rows_in_flight(sizeof(T));
    Row rows[form.input_rows()];
    MI_UNROLL
    for (int row = 0; row < ahead; ++row) {
      read(row, rows[row]);
    }
    MI_UNROLL
    for (int row = 0; row < form.input_rows(); ++row) {
      add(row, rows[row]);
      if (row + ahead < form.input_rows()) read(row + ahead, rows[row + ahead]);
    }
  }

  /// Where a row of `totals` lies among the output's pixels.
  MI_DEVICE Places output_pixels(int row) const {
    const int32_t height = job_.axes[1].output.value;
    const int32_t width = job_.axes[2].output.value;
    if (top_ + row >= height) return {};
    return {(image_ * height + top_ + row) * width + left_, 1, width - left_};
  }

  Pixel totals[form.rows][form.columns];

 private:
  static constexpr int taps = form.size * form.size;
  using Row = Packed<T, lanes>[form.input_columns()];

  MI_DEVICE int32_t input_row(int row) const {
    return top_ * form.stride - job_.axes[1].pad_begin + row;
  }
  MI_DEVICE int32_t input_column(int column) const {
    return left_ * form.stride - job_.axes[2].pad_begin + column;
  }
  MI_DEVICE static bool is_inside(uint32_t position, uint32_t size) { return position < size; }
  MI_DEVICE bool has_pixel(int row, int column) const {
    return is_inside(input_row(row), job_.axes[1].input) &&
           is_inside(input_column(column), job_.axes[2].input);
  }
  MI_DEVICE static uint32_t nearest(int32_t position, int32_t size) {
    return lesser(greater(position, 0), size - 1);
  }

  /// In place of padding it reads the nearest pixel, since a condition would cost more.
  MI_DEVICE void read(int row, Row& pixels) const {
    const auto& [depth, height, width] = job_.axes;
    const uint32_t line = image_ * height.input + nearest(input_row(row), height.input);
    const uint32_t first = line * width.input * job_.channels + channel_;
    MI_UNROLL
    for (int column = 0; column < form.input_columns(); ++column) {
      const uint32_t offset = first + nearest(input_column(column), width.input) * job_.channels;
      pixels[column] = load_packed<lanes>(static_cast<const T*>(job_.x.data) + offset);
    }
  }

  MI_DEVICE void add(int row, const Row& pixels) {
    MI_UNROLL
    for (int column = 0; column < form.input_columns(); ++column) {
      const Pixel x = unpack<lanes>(has_pixel(row, column) ? pixels[column] : Packed<T, lanes>());
      MI_UNROLL
      for (int pixel = 0; pixel < form.pixels(); ++pixel) {
        const int down = row - pixel / form.columns * form.stride;
        const int across = column - pixel % form.columns * form.stride;
        if (!is_inside(down, form.size) || !is_inside(across, form.size)) continue;
        MI_UNROLL
        for (int lane = 0; lane < lanes; ++lane) {
          float& total = totals[pixel / form.columns][pixel % form.columns].at[lane];
          if constexpr (form.kind == WindowJob::Kind::depthwise) {
            total += x.at[lane] * weights_[down * form.size + across].at[lane];
          } else if (has_pixel(row, column)) {
            total = combined(kernels::Binary::max, total, x.at[lane]);
          }
        }
      }
    }
  }

  const PatchJob& job_;
  int32_t image_;
  int32_t top_;
  int32_t left_;
  int32_t channel_;
  Pixel weights_[taps];
};

}  // namespace mi::cuda
