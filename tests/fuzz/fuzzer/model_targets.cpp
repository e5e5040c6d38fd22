#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "mi/core/memory.h"
#include "mi/driver/load_model.h"
#include "mi/ops/runnable.h"
#include "mi/records/inputs.h"
#include "mi/runtime/session.h"
#include "targets.h"

namespace mi::fuzz {
namespace {

SharedBytes aligned_copy(std::string_view bytes) {
  const std::shared_ptr<std::byte> memory = allocate_aligned(std::ssize(bytes));
  std::ranges::copy(std::as_bytes(std::span(bytes)), memory.get());
  return {{memory.get(), bytes.size()}, memory};
}

/// A large tensor only takes time, which would be mistaken for a hang.
bool is_small(const Graph& graph) {
  constexpr int64_t most_elements = 1 << 15;
  return std::ranges::all_of(graph.values(), [&](ValueId id) {
    const Type& type = graph.value(id).type;
    const Dim count = type.shape ? product(*type.shape) : Dim(0);
    return !count.is_number() || count.number() <= most_elements;
  });
}

Status run(const Engine& engine) {
  if (!is_small(engine.graph())) return {};
  MI_ASSIGN(const std::vector<Tensor> inputs, bind_inputs(engine.graph(), {.random = true}));
  return Session(engine).run(inputs).status();
}

Status import_and_run(const std::string& path, std::string_view bytes, bool optimize) {
  MI_ASSIGN(Graph graph, load_model(path, aligned_copy(bytes), {.optimize = optimize}));
  MI_TRY(check_runnable(graph));
  if (!is_small(graph)) return {};
  // As when mi-import writes them.
  for (const ValueId id : graph.values()) {
    if (graph.value(id).constant) MI_TRY(graph.value(id).constant->load());
  }
  const Result<Engine> engine = Engine::compile(std::move(graph), {.threads = 1});
  if (engine.status().code() == ErrorCode::invalid) {
    fmt::print(stderr, "it imports, but does not compile: {}\n", engine.status().message());
    std::abort();
  }
  MI_TRY(engine);
  return run(*engine);
}

Status import_and_run_both_ways(const std::string& path, std::string_view bytes) {
  MI_TRY(import_and_run(path, bytes, false));
  return import_and_run(path, bytes, true);
}

/// By the layout in mi(5), wherever it still makes sense.
void correct_checksums(std::string& file) {
  const auto fits = [&](uint64_t at, uint64_t size) {
    return at <= file.size() && size <= file.size() - at;
  };
  const auto number_at = [&](uint64_t at) {
    uint64_t number = 0;
    std::memcpy(&number, &file[at], sizeof number);
    return number;
  };
  const auto seal = [&](uint64_t start, uint64_t size, uint64_t at) {
    if (!fits(start, size)) return;
    const uint64_t checksum = XXH3_64bits(&file[start], size);
    std::memcpy(&file[at], &checksum, sizeof checksum);
  };
  if (!fits(0, 64)) return;
  seal(0, 56, 56);
  const uint64_t table = number_at(24);
  const uint64_t table_size = (number_at(8) >> 32) * 32;
  if (!fits(table, table_size + 8)) return;
  if (table_size == 96 && fits(number_at(table + 40), number_at(table + 48))) {
    constexpr uint64_t block_size = 16 << 10;
    const uint64_t weights = number_at(table + 40);
    const uint64_t size = number_at(table + 48);
    uint64_t at = number_at(table + 72);
    for (uint64_t done = 0; done < size && fits(at, 8); done += block_size, at += 8) {
      seal(weights + done, std::min(block_size, size - done), at);
    }
  }
  for (uint64_t row = table; row < table + table_size; row += 32) {
    seal(number_at(row + 8), number_at(row + 16), row + 24);
  }
  seal(table, table_size, table + table_size);
}

const std::string& onnx_path() {
  static const std::string path = temporary_file("model.onnx", "");
  return path;
}

}  // namespace

Status import_onnx(std::string_view bytes) {
  return import_model(onnx_path(), aligned_copy(bytes), {}).status();
}

Status import_and_run_onnx(std::string_view bytes) {
  return import_and_run_both_ways(onnx_path(), bytes);
}

Status import_and_run_pnnx(std::string_view bytes) {
  const std::string_view text = bytes.substr(0, bytes.find('\0'));
  temporary_file("model.pnnx.bin", bytes.substr(std::min(text.size() + 1, bytes.size())));
  return import_and_run_both_ways(temporary_file("model.pnnx.param", text), text);
}

Status open_and_run_model_file(std::string_view bytes) {
  std::string file(bytes);
  correct_checksums(file);
  MI_ASSIGN(Graph graph, load_model(onnx_path(), aligned_copy(file), {}));
  MI_ASSIGN(const Engine engine, Engine::compile(std::move(graph), {.threads = 1}));
  return run(engine);
}

}  // namespace mi::fuzz
