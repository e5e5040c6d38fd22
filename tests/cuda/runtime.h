#pragma once

// What the parts of the stand-in's runtime share. All of it is used under the `Lock`.

#include <cuda_runtime_api.h>

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "stand_in.h"

namespace cuda_stand_in {

class Lock {
 public:
  Lock();

 private:
  std::lock_guard<std::recursive_mutex> guard_;
};

/// Says why on standard error, and keeps the error for `cudaGetLastError`.
cudaError_t refuse(cudaError_t error, const char* why);
/// Only keeps it.
cudaError_t fail(cudaError_t error);

/// Prints a line if the settings ask for it.
[[gnu::format(printf, 1, 2)]] void log_line(const char* format, ...);

/// The next of the seeded numbers.
uint64_t random_bits();

/// The most that a block can opt in to.
int shared_memory_limit();

enum class Space { pageable, pinned, device };

/// A stretch that no one allocation holds counts as pageable.
Space space_of(const void* address, size_t bytes);
/// Whether the address is mapped in this process, but a GPU could not reach it.
bool is_only_for_host(const void* address);
/// Device memory faults unless it is open, which it is only while the device works.
void set_device_memory_open(bool is_open);

struct Work {
  enum class Kind { other, kernel, copy, fill, host_function };

  std::function<void()> run;
  Kind kind = Kind::other;
  /// Of a kernel. A node keeps it when its parameters are set again.
  int cluster = 1;
};

/// Changes the work of a node, if it is of the same kind, for the launches from now on.
cudaError_t replace_work(cudaGraphExec_t executable, cudaGraphNode_t node, Work work);

/// Work happens only when something waits for it, or for work that depends on it.
cudaError_t enqueue(cudaStream_t stream, Work work);
void perform(const Work& work);
void finish_all_streams();

/// An error, which also spoils the capture, if this thread may not allocate or wait just now.
cudaError_t refuse_during_capture(const char* why);

}  // namespace cuda_stand_in

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's

struct CUgraphNode_st {
  size_t index;
};

struct CUgraph_st {
  struct Node {
    cuda_stand_in::Work work;
    /// Earlier nodes.
    std::vector<size_t> after;
  };
  std::vector<Node> nodes;
  /// Of the nodes that a program has asked for. They die with the captured graph.
  std::list<CUgraphNode_st> handles;
};

struct CUgraphExec_st {
  /// Shared with the launches that have not run yet.
  std::shared_ptr<CUgraph_st> graph;
  cudaGraph_t original;
};

// NOLINTEND(readability-identifier-naming)
