// Layers that do little arithmetic for each byte, such as expand, depthwise and project, go down
// the image together. Each makes only the lines that the next one is about to read.
#include <algorithm>
#include <cstring>

#include "fusions.h"
#include "mi/core/arithmetic.h"
#include "mi/kernels/rowwise.h"
#include "mi/kernels/strided_copy.h"
#include "mi/ops/arithmetic.h"
#include "mi/ops/window_ranges.h"
#include "window_layer.h"

namespace mi {
namespace {

/// A tensor up to this size is still in L2 when the next node reads it.
constexpr int64_t cached_bytes = 256 << 10;
/// What a band of all the layers may take of L2.
constexpr int64_t band_floats = cached_bytes / sizeof(float);
/// The weights of all the layers are read again for each band, and have to stay in L2 too.
constexpr int64_t most_weight_bytes = 128 << 10;

/// The input lines from the first to the last that the windows of some output lines meet.
Range sources_of(const kernels::WindowAxis& height, Range lines) {
  return {std::max<int64_t>(height.source(lines.begin, 0), 0),
          std::min(height.source(lines.end - 1, height.kernel - 1) + 1, height.input)};
}

/// One thread's way down one image.
class Descent {
 public:
  /// `memory` has room for a band of the output of each layer but the last.
  Descent(std::span<const WindowLayer> layers, std::span<float* const> memory, const float* x,
          int64_t image, const Arithmetic& math)
      : layers_(layers),
        x_(x + image * layers[0].height().input * layers[0].input_line()),
        image_(image),
        math_(math),
        buffers_(math.scratch<Buffer>(std::ssize(memory))) {
    for (size_t layer = 0; layer < memory.size(); ++layer) {
      buffers_[layer] = {memory[layer]};
    }
  }

  /// Computes lines of a layer's output into `y`. Each call must ask for later ones than the last.
  void compute(size_t position, Range lines, float* y) {
    const WindowLayer& layer = layers_[position];
    if (layer.kind == WindowLayer::Kind::transposition) return transpose(layer, lines, y);
    const Range sources = sources_of(layer.height(), lines);
    const float* const x =
        position == 0 ? x_ + sources.begin * layer.input_line() : fetch(position - 1, sources);
    kernels::Window window = layer.window;
    kernels::WindowAxis& height = window.axes[1];
    height.pad_begin = sources.begin - height.source(lines.begin, 0);
    height.input = sources.size();
    height.output = lines.size();
    if (layer.kind == WindowLayer::Kind::max_pooling) {
      return math_.kernels().pool(
          {kernels::Pooling::Kind::max, 1, layer.filter.input_channels, window, x, y},
          math_.resources());
    }
    const int64_t first_line = image_ * layer.height().output + lines.begin;
    kernels::Convolution band = layer.convolution(x, y, first_line * layer.output_line());
    band.window = window;
    math_.kernels().convolve(band, math_.resources());
  }

 private:
  struct Buffer {
    float* data;
    Range lines;
  };

  /// From the chain's input, which has its channels first.
  void transpose(const WindowLayer& layer, Range lines, float* y) const {
    const int64_t width = layer.window.axes[2].input;
    const int64_t channels = layer.filter.input_channels;
    kernels::copy({.shape = {lines.size() * width, channels},
                   .element_size = sizeof(float),
                   .source = reinterpret_cast<const std::byte*>(x_ + lines.begin * width),
                   .source_strides = {1, layer.window.input_pixels()},
                   .destination = reinterpret_cast<std::byte*>(y),
                   .destination_strides = {channels, 1}},
                  math_.kernels(), math_.resources().pool);
  }

  /// Lines of an inner layer's output. Those that the band before has made are kept.
  const float* fetch(size_t position, Range wanted) {
    Buffer& buffer = buffers_[position];
    const int64_t line = layers_[position].output_line();
    const int64_t kept = std::max<int64_t>(buffer.lines.end - wanted.begin, 0);
    if (kept > 0) {
      std::memmove(buffer.data, buffer.data + (wanted.begin - buffer.lines.begin) * line,
                   kept * line * sizeof(float));
    }
    buffer.lines = wanted;
    if (kept < wanted.size())
      compute(position, {wanted.begin + kept, wanted.end}, buffer.data + kept * line);
    return buffer.data;
  }

  std::span<const WindowLayer> layers_;
  const float* x_;
  int64_t image_;
  const Arithmetic& math_;
  Buffer* buffers_;
};

class WindowChain {
 public:
  WindowChain(std::vector<WindowLayer> layers, const Tensor* x, Tensor* y)
      : layers_(std::move(layers)), x_(x), y_(y), held_(layers_.size() - 1) {
    while (band_ < height() && hold_for(band_ + 1) <= band_floats) {
      ++band_;
    }
    hold_for(band_);
  }

  Status operator()(Call& call) const {
    // Where a stretch starts, the lines under its first windows are made a second time. So there is
    // only one for each thread.
    const int64_t lines = x_->dim(0) * height();
    const int64_t stretches = std::min<int64_t>(call.pool().size(), lines);
    // Taken one by one, as many of the bands as fit lie in a gap of the arena.
    const std::span<float*> memory = call.scratch<float*>(stretches * std::ssize(held_));
    for (size_t i = 0; i < memory.size(); ++i) {
      memory[i] = call.scratch<float>(held_[i % held_.size()]).data();
    }
    Arithmetic(kernels::rowwise_kernels(call.kernels()), call.resources())
        .for_each_task(stretches, y_->size() * std::ssize(layers_),
                       [&](int64_t stretch, const Arithmetic& math) {
                         const int64_t end = lines * (stretch + 1) / stretches;
                         for (int64_t line = lines * stretch / stretches; line < end;) {
                           const int64_t top = line / height() * height();
                           descend(line / height(), {line - top, std::min(end - top, height())},
                                   memory.subspan(stretch * held_.size(), held_.size()), math);
                           line = top + height();
                         }
                       });
    return {};
  }

 private:
  int64_t height() const { return layers_.back().height().output; }

  /// Sets `held_` for bands of this many lines of the output, and gives its sum.
  int64_t hold_for(int64_t lines) {
    int64_t floats = 0;
    for (size_t layer = held_.size(); layer > 0; --layer) {
      const kernels::WindowAxis& axis = layers_[layer].height();
      lines = std::min(axis.source(lines - 1, axis.kernel - 1) + axis.pad_begin + 1, axis.input);
      held_[layer - 1] = round_up(lines * layers_[layer].input_line(), kernels::panel_width);
      floats += held_[layer - 1];
    }
    return floats;
  }

  void descend(int64_t image, Range lines, std::span<float* const> memory,
               const Arithmetic& math) const {
    const Workspace::Scope scope(math.resources().workspace);
    Descent descent(layers_, memory, x_->data<float>(), image, math);
    const int64_t line_size = layers_.back().output_line();
    float* const y = y_->mutable_data<float>() + image * height() * line_size;
    const int64_t bands = ceil_div(lines.size(), band_);
    for (int64_t band = 0; band < bands; ++band) {
      const Range own{lines.begin + lines.size() * band / bands,
                      lines.begin + lines.size() * (band + 1) / bands};
      descent.compute(layers_.size() - 1, own, y + own.begin * line_size);
    }
  }

  std::vector<WindowLayer> layers_;
  const Tensor* x_;
  Tensor* y_;
  int64_t band_ = 1;
  std::vector<int64_t> held_;
};

/// Whether a layer can run in bands about as fast as whole.
bool suits_bands(const WindowLayer& layer) {
  const kernels::WindowAxis& height = layer.height();
  const bool meets_image = height.source(0, height.kernel - 1) >= 0 &&
                           height.source(height.output - 1, 0) < height.input;
  // Winograd's methods would transform their weights for each band, and round by where it starts.
  const bool is_for_winograd = kernels::may_use_winograd(layer.window, layer.filter);
  // A product this large is bound by arithmetic.
  const bool is_heavy =
      layer.filter.group_inputs() * layer.filter.taps > 40 && layer.filter.group_outputs() >= 128;
  return meets_image && !is_for_winograd && !is_heavy;
}

}  // namespace

std::optional<Fusion> fuse_windows(FusibleRow row) {
  std::vector<WindowLayer> layers;
  int64_t weight_bytes = 0;
  for (const FusibleNode& node : row) {
    if (!WindowLayer::kind_of(node) || node.output()->rank() != 4) break;
    const Tensor& x = *node.input(0);
    if (!layers.empty() &&
        (!feeds_only(row[layers.size() - 1], node) || x.byte_size() <= cached_bytes))
      break;
    const WindowLayer layer(node);
    weight_bytes += layer.weights == nullptr ? 0 : layer.weights->byte_size();
    if (layer.kind == WindowLayer::Kind::transposition && !layers.empty()) break;
    if (!suits_bands(layer) || weight_bytes > most_weight_bytes) break;
    layers.push_back(layer);
  }
  if (layers.size() < 2) return std::nullopt;

  // A later band may still need the lines of an input that an earlier one would overwrite.
  const size_t count = layers.size();
  return Fusion{
      count, {}, WindowChain(std::move(layers), row[0].input(0), row[count - 1].output())};
}

}  // namespace mi
