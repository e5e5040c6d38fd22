#include "attention/group_cache.h"

#include "quantized/parameters.h"
#include "quantized/rounding.h"

namespace mi {
namespace {

/// What is added to a 4-bit number to store it.
constexpr int nibble_offset = 8;

/// Calls `convert(first_channel, from_row, to_row)` for each head at each position.
template <class From, class To, class Convert>
void convert_rows(Call& call, const Heads<const From>& from, const Heads<To>& to, Convert convert) {
  const int64_t heads = call.input(0).dim(0) * from.count;
  call.pool().for_ranges(heads, from.length * from.size, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t sequence = index / from.count;
      const int64_t head = index % from.count;
      for (int64_t position = 0; position < from.length; ++position) {
        convert(head * std::max(from.size, to.size), from.row(sequence, head, position),
                to.row(sequence, head, position));
      }
    }
  });
}

/// Gives how many elements a head's row takes in the cache.
Result<Dim> check_quantization(const Inference& node, const HeadDims& key) {
  const Attributes& attributes = node.attributes();
  const size_t past = GroupCache::past_input;
  const bool has_bytes = node.has_input(past) && is_integer(node.dtype(past));
  for (const std::string_view side : {"k_quant_type", "v_quant_type"}) {
    if ((attributes.text(side) != "NONE") == has_bytes) continue;
    return invalid("{} is {}, but the past cache is {}quantised", side, attributes.text(side),
                   has_bytes ? "" : "not ");
  }
  if (!has_bytes) return key.size;

  const int64_t bits = node.dtype(past) == DataType::int8 ? 8 : 4;
  if (attributes.integer("kv_cache_bit_width") != bits) {
    return invalid("kv_cache_bit_width must be {} for a cache of {}", bits, node.dtype(past));
  }
  for (const size_t input : {GroupCache::scales_input, GroupCache::scales_input + 1}) {
    if (!node.has_input(input)) return invalid("a quantised cache needs k_scale and v_scale");
    MI_TRY(check_parameter(node, input, "the scale of a cache", key.heads * key.size));
  }
  if (bits == 8) return key.size;
  if (may_equal(floor_div(key.size, 2) * 2, key.size)) return floor_div(key.size, 2);
  return unsupported("a cache of 4 bits needs heads of an even size, not {}", key.size);
}

}  // namespace

/// Tokens leave in batches, each as large as the room beyond the window allows.
int64_t GroupCache::evicted(int64_t tokens) const {
  if (!call_.attributes().flag("sliding_window_cache")) return 0;
  const int64_t window = call_.attributes().integer("local_window_size");
  const int64_t capacity = std::max(input_heads<float>(call_, past_input).length, window);
  return round_up(std::max<int64_t>(tokens - capacity, 0), capacity - window + 1);
}

Heads<const float> GroupCache::extend(const Heads<const float>& fresh,
                                      std::span<const Range> places) {
  if (!is_integer(call_.input(past_input).dtype())) return append(fresh, places);
  return dequantize(append(quantize(fresh), places));
}

template <class T>
Heads<const T> GroupCache::append(const Heads<const T>& fresh, std::span<const Range> places) {
  const size_t input = past_input + side_;
  const size_t output = 1 + side_;
  if (!call_.attributes().flag("sliding_window_cache")) {
    return extend_cache(call_, input, fresh, output, places);
  }

  // The first queries may still need rows that the present cache no longer has.
  const int64_t batch = std::ssize(places);
  const std::span<Range> rows = call_.scratch<Range>(batch);
  std::ranges::transform(places, rows.begin(), [&](Range place) {
    return Range{place.begin - evicted(place.begin), place.end - evicted(place.begin)};
  });
  const Heads<const T> past = input_heads<T>(call_, input);
  const Heads<T> joined = scratch_heads(call_, batch, fresh, past.length + fresh.length);
  join_rows(call_, past, fresh, joined, rows);

  const Heads<T> present = present_heads<T>(call_, input, output);
  for (int64_t sequence = 0; sequence < batch; ++sequence) {
    const int64_t first = evicted(places[sequence].end) - evicted(places[sequence].begin);
    for (int64_t head = 0; head < present.count; ++head) {
      T* const next =
          std::copy(joined.row(sequence, head, first),
                    joined.row(sequence, head, rows[sequence].end), present.row(sequence, head, 0));
      std::fill(next, present.row(sequence, head, present.length), 0);
    }
  }
  return joined.readable();
}

float GroupCache::scale(int64_t channel) const {
  const Tensor& scales = call_.input(scales_input + side_);
  return scales.data<float>()[scales.size() == 1 ? 0 : channel];
}

Heads<const uint8_t> GroupCache::quantize(const Heads<const float>& reals) {
  const bool packed = is_packed();
  const Heads<const uint8_t> like = {.count = reals.count, .size = reals.size / (packed ? 2 : 1)};
  const Heads<uint8_t> bytes = scratch_heads(call_, call_.input(0).dim(0), like, reals.length);
  const IntegerRange range(packed ? DataType::int4 : DataType::int8);
  convert_rows(call_, reals, bytes, [&](int64_t channel, const float* from, uint8_t* to) {
    const auto level = [&](int64_t i) { return range.quantize(from[i] / scale(channel + i), 0); };
    for (int64_t i = 0; i < bytes.size; ++i) {
      to[i] = packed ? (level(2 * i) + nibble_offset) | (level(2 * i + 1) + nibble_offset) << 4
                     : level(i);
    }
  });
  return bytes.readable();
}

Heads<const float> GroupCache::dequantize(const Heads<const uint8_t>& bytes) {
  const bool packed = is_packed();
  const Heads<const float> like = {.count = bytes.count, .size = bytes.size * (packed ? 2 : 1)};
  const Heads<float> reals = scratch_heads(call_, call_.input(0).dim(0), like, bytes.length);
  const std::span<float> scales = call_.scratch<float>(reals.count * reals.size);
  for (int64_t channel = 0; channel < std::ssize(scales); ++channel) {
    scales[channel] = scale(channel);
  }
  convert_rows(call_, bytes, reals, [&](int64_t channel, const uint8_t* from, float* to) {
    for (int64_t i = 0; i < reals.size; ++i) {
      const int level =
          packed ? field_at(from, i, 4) - nibble_offset : static_cast<int8_t>(from[i]);
      to[i] = static_cast<float>(level) * scales[channel + i];
    }
  });
  return reals.readable();
}

Status infer_group_cache(Inference& node, HeadDims key, const Dim& total) {
  MI_ASSIGN(key.size, check_quantization(node, key));
  MI_ASSIGN(const Dim past, past_length(node, GroupCache::past_input, key, key));
  const Attributes& attributes = node.attributes();
  const bool slides = attributes.flag("sliding_window_cache");
  const int64_t window = attributes.integer("local_window_size");
  if (slides && window < 1) return invalid("sliding_window_cache needs a local_window_size");
  if (slides && node.has_output(3)) {
    return unsupported("output_qk with sliding_window_cache is not supported");
  }
  const DataType dtype =
      node.dtype(node.has_input(GroupCache::past_input) ? GroupCache::past_input : 0);
  node.set_dtype(1, dtype);
  node.set_dtype(2, dtype);
  set_present_shapes(node, key, key, max(past, slides ? window : total));
  return {};
}

}  // namespace mi
