// Each session on the GPU is compared with one on the CPU that is given the same calls.
#include <functional>
#include <numeric>

#include "mi/graph/provenance.h"
#include "on_gpu.h"

namespace mi::testing {
namespace {

constexpr int64_t heads = 2;

class DeviceState : public OnGpu {
 protected:
  ValueId add_past(std::string_view name) {
    return b_.graph.add_input(
        name, {DataType::float32, Dims{Dim::symbol("batch"), heads, Dim::symbol("past"), size_}});
  }

  /// Caches as an exporter's Concat leaves them, and a mask that is made from their length. Gives
  /// the mask's one row.
  ValueId spell_attention() {
    const ValueId past_keys = add_past("past_keys");
    const ValueId past_values = add_past("past_values");
    const ValueId x = b_.input({Dim::symbol("batch"), heads, Dim::symbol("fresh"), size_});
    const ValueId keys = b_.named("keys", "Concat", {past_keys, x}, {{"axis", 2}});
    const ValueId values =
        b_.named("values", "Concat", {past_values, b_.op("Neg", {x})}, {{"axis", 2}});
    const ValueId length = b_.op("Squeeze", {b_.op("Shape", {keys}, {{"start", 2}, {"end", 3}})});
    const ValueId positions =
        b_.op("Range", {b_.weight("", int64s({}, {0})), length, b_.weight("", int64s({}, {1}))});
    const ValueId slope = b_.op("Mul", {b_.op("Cast", {positions}, {{"to", 1}}),
                                        b_.op("ReduceMax", {x}, {{"keepdims", 0}})});
    const ValueId mask = b_.op("Reshape", {slope, b_.weight("", int64s({4}, {1, 1, 1, -1}))});
    const ValueId y = b_.op("FusedAttention", {x, keys, values, b_.op("Neg", {mask})});
    must(b_.graph.set_outputs({keys, values, y}));
    return slope;
  }

  /// A decoder's layer, from the joint projection of `group` queries for each key to attention.
  /// Its last inputs are the tables of RoPE, or else the positions, and then the mask.
  void spell_layer(int64_t group, bool has_positions) {
    const Dim batch = Dim::symbol("batch");
    const Dim fresh = Dim::symbol("fresh");
    const std::vector pasts{add_past("past_keys"), add_past("past_values")};
    joined_heads_ = (group + 2) * heads;
    const ValueId x = b_.input({batch, fresh, joined_heads_, size_});
    const std::vector parts{b_.graph.add_value("q"), b_.graph.add_value("k"),
                            b_.graph.add_value("v")};
    const ValueId widths = b_.weight("", int64s({3}, {group * heads, heads, heads}));
    must(b_.graph.add_node("", "Split", {x, widths}, parts, {{"axis", 2}}));
    const auto table = [&] {
      return has_positions ? b_.random_weight({400, size_ / 4})
                           : b_.input({batch, 1, fresh, size_});
    };
    std::vector<ValueId> rotation = {{}, table(), table()};
    if (has_positions) rotation.push_back(b_.input({batch, fresh}, DataType::int64));
    const auto by_head = [&](ValueId part) {
      return b_.op("Transpose", {part}, {{"perm", std::vector<int64_t>{0, 2, 1, 3}}});
    };
    const auto turned = [&](ValueId part) {
      rotation[0] = by_head(part);
      return has_positions ? b_.op("RotaryEmbedding", rotation,
                                   {{"rotary_embedding_dim", size_ / 2}, {"interleaved", 1}})
                           : b_.op("FusedRotation", rotation, {{"size", size_}});
    };
    const ValueId keys = b_.named("keys", "Concat", {pasts[0], turned(parts[1])}, {{"axis", 2}});
    const ValueId values =
        b_.named("values", "Concat", {pasts[1], by_head(parts[2])}, {{"axis", 2}});
    const ValueId query = turned(parts[0]);
    const ValueId mask = b_.input({batch, 1, 1, Dim::symbol("total")});
    const ValueId y =
        b_.op("FusedAttention", {query, keys, values, mask}, {{"scale", 0.3F}, {"zero_nan", 1}});
    must(b_.graph.set_outputs({keys, values, y}));
    mark_as_rewritten(b_.graph);
    add_inputs_ = [this, has_positions](std::vector<Tensor>& inputs) {
      const int64_t count = inputs.back().dim(2);
      inputs.back() = random_floats({batch_, count, joined_heads_, size_}, length_);
      if (has_positions) {
        std::vector<int64_t> positions(batch_ * count);
        std::iota(positions.begin(), positions.end(), length_ - count - 2);
        inputs.push_back(Tensor::of({batch_, count}, positions));
      } else {
        inputs.push_back(random_floats({batch_, 1, count, size_}, length_ + 1));
        inputs.push_back(random_floats({batch_, 1, count, size_}, length_ + 2));
      }
      inputs.push_back(random_floats({batch_, 1, 1, length_}, length_ + 3));
      // One token's first sequence sees nothing, which only the plain form can answer.
      if (length_ == 3)
        std::ranges::fill(inputs.back().mutable_values<float>().first(3), -infinity);
    };
  }

  /// An attention operator that keeps the caches itself. `rest` are its inputs after them.
  void add_attention(const std::string& op, size_t gap, const Attributes& attributes,
                     const std::vector<Dims>& rest = {}) {
    const std::vector pasts{add_past("past_keys"), add_past("past_values")};
    const ValueId x = b_.input({Dim::symbol("batch"), Dim::symbol("fresh"), heads * size_});
    std::vector<ValueId> inputs = {x, x, b_.op("Neg", {x})};
    inputs.resize(inputs.size() + gap);
    inputs.insert(inputs.end(), pasts.begin(), pasts.end());
    for (const Dims& shape : rest) {
      inputs.push_back(b_.input(shape, DataType::int32));
    }
    const std::vector outputs{b_.graph.add_value("y"), b_.graph.add_value("keys"),
                              b_.graph.add_value("values")};
    must(b_.graph.add_node("attention", op, inputs, outputs, attributes));
    must(b_.graph.set_outputs({outputs[1], outputs[2], outputs[0]}));
    has_flat_heads_ = true;
  }

  void start(bool allow_fallback = false) {
    gpu_.emplace(on_gpu(allow_fallback));
    cpu_.emplace(on_cpu());
    for (Session* session : {&*gpu_, &*cpu_}) {
      must(session->add_state("keys", "past_keys"));
      must(session->add_state("values", "past_values"));
    }
  }

  void decode(int64_t steps, int64_t fresh = 1) {
    for (int64_t step = 0; step < steps && !HasFailure(); ++step) {
      const Tensor past = length_ == 0 ? random_floats({batch_, heads, 0, size_}) : Tensor();
      const Shape shape = has_flat_heads_ ? Shape{batch_, fresh, heads * size_}
                                          : Shape{batch_, heads, fresh, size_};
      length_ += fresh;
      std::vector inputs = {past, past, random_floats(shape, length_)};
      if (add_inputs_) add_inputs_(inputs);
      expect_same_run(*gpu_, *cpu_, inputs);
    }
    EXPECT_TRUE(is_close(must(gpu_->state("past_values")), must(cpu_->state("past_values"))));
  }

  /// A prompt that nearly fills the room, and tokens that go past it.
  void expect_one_capture_for_all_tokens() {
    start();
    decode(1, 120);
    decode(2);
    decode(1, 130);
    decode(2);
    const int64_t captures = gpu_->captures();
    meters() = {};
    decode(8);
    EXPECT_EQ(gpu_->captures(), captures);
    EXPECT_EQ(meters().graph_launches, 8);
    // Only `decode`'s last look at a cache has downloaded one.
    EXPECT_LT(meters().downloaded_bytes, 2 * batch_ * heads * length_ * size_ * 4);
  }

  void TearDown() override {
    gpu_.reset();
    OnGpu::TearDown();
  }

  std::optional<Session> gpu_;
  std::optional<Session> cpu_;
  std::function<void(std::vector<Tensor>&)> add_inputs_;
  bool has_flat_heads_ = false;
  int64_t batch_ = 1;
  int64_t size_ = 8;
  int64_t joined_heads_ = 0;
  int64_t length_ = 0;
};

TEST_F(DeviceState, ConcatenatedCachesGrowUnderOneCapture) {
  // A scatter also copies and clears memory whose size follows the length.
  const ValueId first = b_.weight("", int64s({1, 1}, {0}));
  const ValueId mask = b_.op("ScatterND", {spell_attention(), first, b_.random_weight({1})});
  b_.output(b_.op("ReduceSum", {mask}));
  expect_one_capture_for_all_tokens();
}

TEST_F(DeviceState, GroupQueryAttentionsCachesGrowUnderOneCapture) {
  add_attention("com.microsoft.GroupQueryAttention", 0,
                {{"num_heads", heads}, {"kv_num_heads", heads}}, {{Dim::symbol("batch")}, {}});
  add_inputs_ = [&](std::vector<Tensor>& inputs) {
    const auto total = static_cast<int32_t>(length_);
    inputs.push_back(Tensor::vector(std::vector(batch_, total - 1)));
    inputs.push_back(Tensor::scalar(total));
  };
  expect_one_capture_for_all_tokens();
}

TEST_F(DeviceState, ATokenIsTurnedCachedAndAttendsInOneLaunch) {
  for (const int64_t size : {8, 72, 256}) {
    SCOPED_TRACE(size);
    b_ = {};
    size_ = size;
    length_ = 0;
    batch_ = size == 256 ? 1 : 2;
    spell_layer(3, size == 72);
    start();
    decode(5);
    decode(1, 121);
    decode(4);
    meters() = {};
    decode(1);
    EXPECT_EQ(meters().kernels, 3);  // With the uploads and the downloads.
  }
}

TEST_F(DeviceState, AMaskThatIsWorkedOutFromTheCachesLengthFollowsIt) {
  const std::vector pasts{add_past("past_keys"), add_past("past_values")};
  const ValueId x = b_.input({Dim::symbol("batch"), heads, 1, size_});
  const ValueId keys = b_.named("keys", "Concat", {pasts[0], x}, {{"axis", 2}});
  const ValueId values = b_.named("values", "Concat", {pasts[1], x}, {{"axis", 2}});
  const auto number = [&](int64_t value) { return b_.weight("", Tensor::scalar(value)); };
  const ValueId past = b_.op("Gather", {b_.op("Shape", {pasts[0]}), number(2)});
  const ValueId distances = b_.op("Range", {b_.op("Neg", {past}), number(1), number(1)});
  const ValueId mask = b_.op("Cast", {distances}, {{"to", 1}});
  must(b_.graph.set_outputs({keys, values, b_.op("FusedAttention", {x, keys, values, mask})}));
  mark_as_rewritten(b_.graph);
  start();
  decode(10);
}

TEST_F(DeviceState, ASecondSequenceTakesOverThePlanOfTheFirst) {
  spell_layer(1, false);
  start();
  decode(40);
  const int64_t plans = gpu_->segments_planned();
  const int64_t captures = gpu_->captures();
  length_ = 0;
  decode(45);
  EXPECT_EQ(gpu_->segments_planned(), plans);
  EXPECT_EQ(gpu_->captures(), captures);
}

TEST_F(DeviceState, BlocksOfATokenTakeSeveralRoundsOfKeysOnASmallGpu) {
  settings().multiprocessors = 4;
  size_ = 256;
  spell_layer(2, false);
  start();
  decode(1, 100);
  decode(3);
}

TEST_F(DeviceState, GroupQueryAttentionAppendsATokenAtEachSequencesOwnLength) {
  add_attention("com.microsoft.GroupQueryAttention", 0,
                {{"num_heads", heads},
                 {"kv_num_heads", heads},
                 {"local_window_size", 5},
                 {"smooth_softmax", 1},
                 {"softcap", 2.0F}},
                {{Dim::symbol("batch")}, {}});
  add_inputs_ = [&](std::vector<Tensor>& inputs) {
    const auto total = static_cast<int32_t>(length_);
    inputs.push_back(Tensor::vector(std::vector{total - 1, total > 140 ? total - 30 : total - 1}));
    inputs.push_back(Tensor::scalar(total));
  };
  batch_ = 2;
  start();
  decode(1, 140);
  decode(3);
}

TEST_F(DeviceState, ATokenOfAttentionSeesOnlyTheKeysThatItsMaskShows) {
  add_attention("Attention", 1, {{"q_num_heads", heads}, {"kv_num_heads", heads}});
  Node attention = b_.graph.node(b_.graph.find_node("attention"));
  attention.inputs[3] = b_.input({1, Dim::symbol("total")}, DataType::boolean);
  must(b_.graph.remove_node(b_.graph.find_node("attention")));
  must(b_.graph.add_node("attention", attention.op, attention.inputs, attention.outputs,
                         attention.attributes));
  add_inputs_ = [&](std::vector<Tensor>& inputs) {
    Tensor mask = must(Tensor::allocate(DataType::boolean, {1, length_}));
    for (int64_t key = 0; key < length_; ++key) {
      mask.mutable_values<bool>()[key] = key % 3 != 1;
    }
    inputs.push_back(mask);
  };
  start();
  decode(6);
}

TEST_F(DeviceState, RunsThatBreakASteadyGrowthAreRightToo) {
  spell_attention();
  start();
  decode(6);
  decode(5, 3);
  decode(5);
  --length_;
  for (Session* session : {&*gpu_, &*cpu_}) {
    must(session->truncate_state("past_keys", 2, length_));
    must(session->truncate_state("past_values", 2, length_));
  }
  decode(5);
}

TEST_F(DeviceState, AFaultInASteadyGrowthNamesTheSizesOfItsOwnRunAndLeavesTheCache) {
  const ValueId mask = spell_attention();
  b_.output(b_.op("Gather", {mask, b_.input({}, DataType::int64)}));
  add_inputs_ = [&](std::vector<Tensor>& inputs) { inputs.push_back(int64s({}, {length_ - 1})); };
  start();
  decode(8);
  const std::vector inputs = {Tensor(), Tensor(), random_floats({1, heads, 1, size_}),
                              int64s({}, {9})};
  const Status expected = cpu_->run(inputs).status();
  EXPECT_TRUE(failed_with(gpu_->run(inputs).status(), ErrorCode::invalid, expected.message()));
  decode(4);
}

TEST_F(DeviceState, ACacheCanBeCutBackAndLoseRows) {
  spell_attention();
  batch_ = 3;
  start();
  decode(1, 5);
  decode(3);
  for (Session* session : {&*gpu_, &*cpu_}) {
    must(session->truncate_state("past_keys", 2, 4));
    must(session->truncate_state("past_values", -2, 4));
    must(session->keep_state_rows(std::vector<int64_t>{0, 2}));
  }
  batch_ = 2;
  length_ = 4;
  decode(3);
}

TEST_F(DeviceState, ANodeOnTheCpuCanExtendACacheOnTheDevice) {
  // No kernel gives the scores.
  add_attention("Attention", 1, {{"q_num_heads", heads}, {"kv_num_heads", heads}});
  const Node attention = b_.graph.node(b_.graph.find_node("attention"));
  std::vector<ValueId> outputs = attention.outputs;
  outputs.push_back(b_.graph.add_value("scores"));
  must(b_.graph.remove_node(b_.graph.find_node("attention")));
  must(b_.graph.add_node("attention", attention.op, attention.inputs, outputs,
                         attention.attributes));
  b_.output(outputs.back());
  batch_ = 2;
  start(true);
  decode(1, 3);
  decode(6);
}

TEST_F(DeviceState, AHeldInputIsUploadedOnce) {
  const ValueId memory = b_.graph.add_input("memory", {DataType::float32, Dims{1024}});
  b_.output(b_.op("ReduceMax", {b_.op("Mul", {memory, b_.input({1})})}));
  Session gpu = on_gpu();
  Session cpu = on_cpu();
  must(gpu.hold_input("memory"));
  must(cpu.hold_input("memory"));
  for (const unsigned seed : {1, 2}) {
    expect_same_run(gpu, cpu, {random_floats({1024}, seed), floats({1}, {2})});
    meters() = {};
    expect_same_run(gpu, cpu, {Tensor(), floats({1}, {-3})});
    EXPECT_EQ(meters().uploaded_bytes, 4);
  }
}

}  // namespace
}  // namespace mi::testing
