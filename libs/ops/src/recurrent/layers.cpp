// RNN, GRU and LSTM: the weights, the order of the steps and the shapes. The steps are in cells.h.

#include "mi/ops/operator.h"
#include "nn/checks.h"
#include "recurrent/cells.h"

namespace mi {
namespace {

using kernels::Layout;

/// Each has as many gates as its number.
enum class Cell { rnn = 1, gru = 3, lstm = 4 };

constexpr size_t weights_input = 1;
constexpr size_t recurrence_input = 2;
constexpr size_t bias_input = 3;
constexpr size_t lengths_input = 4;
constexpr size_t hidden_input = 5;
constexpr size_t cell_input = 6;
constexpr size_t peepholes_input = 7;
/// Of a quantised LSTM: the scale and the zero point of W, and then those of R.
constexpr size_t scales_input = 8;

int64_t directions_of(const Attributes& attributes) {
  return attributes.text("direction") == "bidirectional" ? 2 : 1;
}

Result<std::vector<GateFunction>> functions_of(Cell cell, const Attributes& attributes) {
  using Kind = GateFunction::Kind;
  static constexpr GateFunction defaults[] = {{Kind::sigmoid}, {Kind::tanh}, {Kind::tanh}};
  const std::span<const GateFunction> all(defaults);
  const auto own = cell == Cell::lstm ? all : cell == Cell::gru ? all.first(2) : all.last(1);
  return gate_functions(attributes, own, directions_of(attributes));
}

/// How W or R lies in panels: each direction in two parts, of which the second may be empty.
class Packing {
 public:
  /// `shape` is [directions, rows, depth], and the first part has `split` rows.
  Packing(const Shape& shape, int64_t split) : shape_(shape), split_(split) {}

  static Packing of(Cell cell, size_t input, const Shape& shape) {
    const bool in_two = cell == Cell::gru && input == recurrence_input;
    return {shape, in_two ? shape[1] / 3 * 2 : shape[1]};
  }

  int64_t size() const { return offset(shape_[0], 0); }

  /// A part, as the right side of a product. Without `panels` it comes from the weights themselves.
  template <class T>
  MatrixOf<T> part(const T* weights, const T* panels, int64_t direction, int index) const {
    if (panels) return {panels + offset(direction, index), 0, Layout::panels};
    return {weights + (direction * shape_[1] + index * split_) * shape_[2], shape_[2],
            Layout::transposed};
  }

  void pack(const float* weights, float* panels) const {
    for (int64_t direction = 0; direction < shape_[0]; ++direction) {
      for (const int index : {0, 1}) {
        const MatrixOf<float> source = part<float>(weights, nullptr, direction, index);
        kernels::pack_panels({source.data, source.stride, source.layout}, shape_[2], rows(index),
                             panels + offset(direction, index));
      }
    }
  }

 private:
  int64_t rows(int index) const { return index == 0 ? split_ : shape_[1] - split_; }

  int64_t offset(int64_t direction, int index) const {
    const int64_t first = kernels::packed_size(shape_[2], rows(0));
    return direction * (first + kernels::packed_size(shape_[2], rows(1))) + index * first;
  }

  Shape shape_;
  int64_t split_;
};

struct PreparedLayer {
  std::vector<GateFunction> functions;
  /// By input slot: W and R in panels, where they are constants that are computed in float32.
  std::array<Tensor, recurrence_input + 1> panels;
  /// A quantised LSTM's W and R for each direction in turn, if they are constants.
  std::vector<DynamicProduct> quantized;
};

/// Empty unless `input` gives all that they are made of.
std::vector<DynamicProduct> quantized_weights(FunctionRef<Tensor(size_t slot)> input) {
  const Tensor first = input(weights_input);
  std::vector<DynamicProduct> products;
  for (int64_t direction = 0; first.rank() == 3 && direction < first.dim(0); ++direction) {
    for (const size_t side : {0, 1}) {
      const Tensor weights = input(weights_input + side);
      const Tensor scales = input(scales_input + 2 * side);
      const Tensor zero_points = input(scales_input + 2 * side + 1);
      // The rule has not seen them yet if the rank of the input is unknown.
      const auto fits = [&](const Tensor& parameter) {
        return parameter.shape() == Shape{first.dim(0)} ||
               parameter.shape() == Shape{first.dim(0), weights.dim(2)};
      };
      if (weights.rank() != 3 || weights.dim(0) != first.dim(0) || !fits(scales) ||
          !fits(zero_points))
        return {};
      products.emplace_back(weights, scales, zero_points, direction);
    }
  }
  return products;
}

template <Cell cell>
Result<Prepared> prepare_layer(const Preparation& node) {
  const auto layer = std::make_shared<PreparedLayer>();
  MI_ASSIGN(layer->functions, functions_of(cell, node.attributes));
  if (node.constants.size() == scales_input + 4) {
    layer->quantized = quantized_weights([&](size_t slot) { return node.constants[slot]; });
    return Prepared(layer);
  }
  for (const size_t input : {weights_input, recurrence_input}) {
    const Tensor& constant = node.constants[input];
    if (constant.rank() != 3 || constant.dtype() == DataType::float64) continue;
    MI_ASSIGN(const Tensor weights, convert(constant, DataType::float32));
    const Packing packing = Packing::of(cell, input, weights.shape());
    MI_ASSIGN(layer->panels[input], Tensor::allocate(DataType::float32, {packing.size()}));
    packing.pack(weights.data<float>(), layer->panels[input].template mutable_data<float>());
  }
  return Prepared(layer);
}

template <class T>
class Layer {
 public:
  Layer(Call& call, Cell cell, std::span<const DynamicProduct> quantized = {})
      : call_(call),
        cell_(cell),
        prepared_(call.prepared<PreparedLayer>()),
        quantized_(quantized),
        batch_first_(call.attributes().flag("layout")),
        directions_(directions_of(call.attributes())),
        steps_(call.input(0).dim(batch_first_ ? 1 : 0)),
        batch_(call.input(0).dim(batch_first_ ? 0 : 1)),
        size_(call.input(recurrence_input).dim(quantized.empty() ? 2 : 1)),
        width_(size_ * static_cast<int>(cell)),
        recurrence_panels_(prepared_.panels[recurrence_input].data<T>()) {
    if constexpr (std::is_same_v<T, float>) {
      if (recurrence_panels_ != nullptr || steps_ < 2 || !quantized.empty()) return;
      const Tensor& recurrence = call.input(recurrence_input);
      const Packing packing = Packing::of(cell, recurrence_input, recurrence.shape());
      float* panels = call.scratch<float>(packing.size()).data();
      packing.pack(recurrence.data<float>(), panels);
      recurrence_panels_ = panels;
    }
  }

  Status run() {
    for (const int32_t length : call_.input(lengths_input).template values<int32_t>()) {
      if (length < 0 || length > steps_) {
        return invalid("a sequence length of {} is outside 0 to {}", length, steps_);
      }
    }
    Arithmetic(call_).for_each_task(
        directions_, steps_ * batch_ * width_ * 8,
        [&](int64_t direction, const Arithmetic& math) { run_direction(direction, math); });
    return {};
  }

 private:
  MatrixOf<T> matrix(size_t input, const T* panels, int64_t direction, int part) const {
    if (!quantized_.empty()) return {};
    const Tensor& weights = call_.input(input);
    return Packing::of(cell_, input, weights.shape())
        .part(weights.data<T>(), panels, direction, part);
  }

  /// The input's share of the gates at all steps, in one product, with every bias that can go in.
  T* project_input(int64_t direction, const Arithmetic& math) const {
    T* bias = nullptr;
    if (call_.has_input(bias_input)) {
      const T* given = call_.input(bias_input).template data<T>() + direction * 2 * width_;
      const int64_t merged = call_.attributes().flag("linear_before_reset") ? 2 * size_ : width_;
      bias = math.scratch<T>(width_);
      for (int64_t i = 0; i < width_; ++i) {
        bias[i] = given[i] + (i < merged ? given[width_ + i] : 0);
      }
    }
    const Tensor& x = call_.input(0);
    const T* panels = prepared_.panels[weights_input].template data<T>();
    T* gates = math.scratch<T>(steps_ * batch_ * width_);
    if constexpr (std::is_same_v<T, float>) {
      if (!quantized_.empty()) {
        for (int64_t i = 0; i < steps_ * batch_ * width_; i += width_) {
          bias ? std::copy_n(bias, width_, gates + i) : std::fill_n(gates + i, width_, 0);
        }
        // What follows the longest sequence must not widen the scale.
        const auto lengths = call_.input(lengths_input).template values<int32_t>();
        const int64_t used = lengths.empty() ? steps_ : std::ranges::max(lengths);
        quantized_[2 * direction].accumulate(math, x.data<T>(), used * batch_, gates);
        return gates;
      }
    }
    math.multiply(GemmOf<T>{steps_ * batch_,
                            width_,
                            x.dim(2),
                            {x.data<T>(), x.dim(2)},
                            matrix(weights_input, panels, direction, 0),
                            gates,
                            width_,
                            bias});
    return gates;
  }

  const T* extra(int64_t direction) const {
    const size_t input = cell_ == Cell::lstm ? peepholes_input : bias_input;
    if (!call_.has_input(input)) return nullptr;
    const Tensor& tensor = call_.input(input);
    const T* row = tensor.data<T>() + direction * tensor.dim(1);
    return cell_ == Cell::lstm ? row : row + tensor.dim(1) - size_;
  }

  /// Where a sequence is in the initial and final states.
  int64_t state_offset(int64_t direction, int64_t row) const {
    return (batch_first_ ? row * directions_ + direction : direction * batch_ + row) * size_;
  }

  T* initial_state(size_t input, int64_t direction, const Arithmetic& math) const {
    T* state = math.scratch<T>(batch_ * size_);
    const T* given = call_.input(input).template data<T>();
    std::fill_n(state, batch_ * size_, 0);
    for (int64_t row = 0; given && row < batch_; ++row) {
      std::copy_n(given + state_offset(direction, row), size_, state + row * size_);
    }
    return state;
  }

  void store_state(size_t output, int64_t direction, const T* state) const {
    T* last = optional_output<T>(call_, output);
    for (int64_t row = 0; last && row < batch_; ++row) {
      std::copy_n(state + row * size_, size_, last + state_offset(direction, row));
    }
  }

  /// Takes over a step's results. A sequence that is shorter keeps its state and puts out zeros.
  void commit(const TimeStep<T>& step, int64_t time, int64_t direction, T* hidden, T* cell) const {
    const auto* lengths = call_.input(lengths_input).template data<int32_t>();
    T* y = optional_output<T>(call_, 0);
    for (int64_t row = 0; row < batch_; ++row) {
      const int64_t start = row * size_;
      const bool running = lengths == nullptr || time < lengths[row];
      if (running) std::copy_n(step.next_hidden + start, size_, hidden + start);
      if (running && cell_ == Cell::lstm) std::copy_n(step.next_cell + start, size_, cell + start);
      if (y == nullptr) continue;
      T* out = y + size_ * (batch_first_ ? (row * steps_ + time) * directions_ + direction
                                         : (time * directions_ + direction) * batch_ + row);
      if (running) {
        std::copy_n(hidden + start, size_, out);
      } else {
        std::fill_n(out, size_, 0);
      }
    }
  }

  void run_direction(int64_t direction, const Arithmetic& math) const {
    T* gates = project_input(direction, math);
    T* hidden = initial_state(hidden_input, direction, math);
    T* cell = initial_state(cell_input, direction, math);
    TimeStep<T> step = {
        .math = math,
        .attributes = call_.attributes(),
        .functions = &prepared_.functions[direction * prepared_.functions.size() / directions_],
        .batch = batch_,
        .size = size_,
        .recurrence = {matrix(recurrence_input, recurrence_panels_, direction, 0),
                       matrix(recurrence_input, recurrence_panels_, direction, 1)},
        .quantized = quantized_.empty() ? nullptr : &quantized_[2 * direction + 1],
        .extra = extra(direction),
        .gate_stride = batch_first_ ? steps_ * width_ : width_,
        .hidden = hidden,
        .cell = cell,
        .next_hidden = math.scratch<T>(batch_ * size_),
        .next_cell = math.scratch<T>(batch_ * size_),
    };
    const auto advance = cell_ == Cell::lstm  ? lstm_step<T>
                         : cell_ == Cell::gru ? gru_step<T>
                                              : rnn_step<T>;
    const bool backwards = direction == 1 || call_.attributes().text("direction") == "reverse";
    for (int64_t done = 0; done < steps_; ++done) {
      const int64_t time = backwards ? steps_ - 1 - done : done;
      step.gates = gates + time * (batch_first_ ? width_ : batch_ * width_);
      advance(step);
      commit(step, time, direction, hidden, cell);
    }
    store_state(1, direction, hidden);
    store_state(2, direction, cell);
  }

  Call& call_;
  Cell cell_;
  const PreparedLayer& prepared_;
  std::span<const DynamicProduct> quantized_;
  bool batch_first_;
  int64_t directions_;
  int64_t steps_;
  int64_t batch_;
  /// Of the hidden state.
  int64_t size_;
  /// Of all gates together.
  int64_t width_;
  const T* recurrence_panels_;
};

template <Cell cell>
Status forward_layer(Call& call) {
  if (call.input(0).dtype() == DataType::float32) return Layer<float>(call, cell).run();
  return Layer<double>(call, cell).run();
}

Status forward_quantized_lstm(Call& call) {
  const std::vector<DynamicProduct>& constant = call.prepared<PreparedLayer>().quantized;
  if (!constant.empty()) return Layer<float>(call, Cell::lstm, constant).run();
  const auto given = quantized_weights([&](size_t slot) { return call.input(slot); });
  return Layer<float>(call, Cell::lstm, given).run();
}

/// Quantised weights are transposed, and have their parameters for each direction or each column.
Status check_weights(const Inference& node, const Dim& directions, const Dim& width,
                     const Dim& inputs, const Dim& size) {
  const bool is_quantized = node.has_input(scales_input);
  const auto shape = [&](const Dim& depth) {
    return is_quantized ? Dims{directions, depth, width} : Dims{directions, width, depth};
  };
  for (size_t input = scales_input; is_quantized && input < scales_input + 4; ++input) {
    MI_TRY(expect_shape(node, input, "a scale or zero point",
                        node.rank(input) == 1 ? Dims{directions} : Dims{directions, width}));
  }
  MI_TRY(expect_shape(node, weights_input, "W", shape(inputs)));
  return expect_shape(node, recurrence_input, "R", shape(size));
}

Status infer_layer(Inference& node, Cell cell) {
  const Attributes& attributes = node.attributes();
  MI_TRY(functions_of(cell, attributes));
  if (attributes.has("clip") && !(attributes.real("clip") > 0)) {
    return invalid("clip must be positive, not {}", attributes.real("clip"));
  }
  MI_TRY(expect_rank(node, 0, "the input", 3));
  MI_TRY(expect_rank(node, recurrence_input, "R", 3));
  const bool batch_first = attributes.flag("layout");
  const Dim directions = directions_of(attributes);
  const Dim& steps = node.dim(0, batch_first ? 1 : 0);
  const Dim& batch = node.dim(0, batch_first ? 0 : 1);
  const Dim& inputs = node.dim(0, 2);
  const Dim size = attributes.has("hidden_size")
                       ? attributes.integer("hidden_size")
                       : node.dim(recurrence_input, node.has_input(scales_input) ? 1 : 2);
  const Dim width = size * static_cast<int>(cell);
  const Dims state = batch_first ? Dims{batch, directions, size} : Dims{directions, batch, size};

  MI_TRY(check_weights(node, directions, width, inputs, size));
  MI_TRY(expect_shape(node, bias_input, "B", {directions, width * 2}));
  MI_TRY(expect_shape(node, lengths_input, "sequence_lens", {batch}));
  MI_TRY(expect_shape(node, hidden_input, "initial_h", state));
  MI_TRY(expect_shape(node, cell_input, "initial_c", state));
  MI_TRY(expect_shape(node, peepholes_input, "P", {directions, size * 3}));

  node.set_shape(
      0, batch_first ? Dims{batch, steps, directions, size} : Dims{steps, directions, batch, size});
  node.set_shape(1, state);
  node.set_shape(2, state);
  node.set_flops(steps * directions * batch * width * (inputs + size) * 2);
  return {};
}

batching::Answer recurrent_batch_axis(const batching::Question& node) {
  constexpr size_t lengths_input = 4;
  const bool is_sequence_or_state = node.input == 0 || node.input == 5 || node.input == 6;
  const bool is_batch_first = node.attributes.flag("layout");
  const int64_t batch_axis = node.input == lengths_input || is_batch_first ? 0 : 1;
  if (node.axis != batch_axis || (!is_sequence_or_state && node.input != lengths_input)) return {};
  return is_batch_first ? 0 : node.output == 0 ? 2 : 1;
}

template <Cell cell>
constexpr Operator layer(std::string_view name, std::string_view attributes) {
  return {
      .name = name,
      .signature = cell == Cell::lstm
                       ? "(x: T, w: T, r: T, b: T?, sequence_lens: int32?, initial_h: T?, "
                         "initial_c: T?, p: T?) -> (y: T?, y_h: T?, y_c: T?)"
                       : "(x: T, w: T, r: T, b: T?, sequence_lens: int32?, initial_h: T?) -> "
                         "(y: T?, y_h: T?)",
      .types = float_types,
      .attributes = attributes,
      .infer = [](Inference& node) { return infer_layer(node, cell); },
      .forward = forward_layer<cell>,
      .prepare = prepare_layer<cell>,
      .traits = {.batch = {.axis = recurrent_batch_axis}},
  };
}

#define MI_RECURRENT_ATTRIBUTES                                                                \
  "activation_alpha: floats?; activation_beta: floats?; activations: strings?; clip: float?; " \
  "direction: string = forward|reverse|bidirectional; hidden_size: int?; "

MI_REGISTER_OPERATOR(layer<Cell::rnn>("RNN", MI_RECURRENT_ATTRIBUTES "layout: int = 0"));
MI_REGISTER_OPERATOR(layer<Cell::gru>("GRU", MI_RECURRENT_ATTRIBUTES
                                      "layout: int = 0; linear_before_reset: int = 0"));
MI_REGISTER_OPERATOR(layer<Cell::lstm>("LSTM", MI_RECURRENT_ATTRIBUTES
                                       "layout: int = 0; input_forget: int = 0"));

// The input is quantised as a whole, and the hidden state of the whole batch at each step.
MI_REGISTER_OPERATOR({
    .name = "com.microsoft.DynamicQuantizeLSTM",
    .signature = "(x: T, w: Q, r: Q, b: T?, sequence_lens: int32?, initial_h: T?, initial_c: T?, "
                 "p: T?, w_scale: T, w_zero_point: Q, r_scale: T, r_zero_point: Q) -> "
                 "(y: T?, y_h: T?, y_c: T?)",
    .types = "T: float32; Q: uint8 int8",
    .attributes = MI_RECURRENT_ATTRIBUTES "input_forget: int = 0",
    .infer = [](Inference& node) { return infer_layer(node, Cell::lstm); },
    .forward = forward_quantized_lstm,
    .prepare = prepare_layer<Cell::lstm>,
});

}  // namespace
}  // namespace mi
