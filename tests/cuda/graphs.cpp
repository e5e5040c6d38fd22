#include <set>
#include <utility>

#include "runtime.h"

using namespace cuda_stand_in;

namespace {

auto& executables = *new std::set<cudaGraphExec_t>;

/// In a seeded order among those that the edges allow.
void replay(const CUgraph_st& graph) {
  const size_t count = graph.nodes.size();
  std::vector<std::vector<size_t>> followers(count);
  std::vector<size_t> awaited(count);
  std::vector<size_t> ready;
  for (size_t node = 0; node < count; ++node) {
    awaited[node] = graph.nodes[node].after.size();
    if (awaited[node] == 0) ready.push_back(node);
    for (const size_t earlier : graph.nodes[node].after) {
      followers[earlier].push_back(node);
    }
  }
  while (!ready.empty()) {
    std::swap(ready[random_bits() % ready.size()], ready.back());
    const size_t node = ready.back();
    ready.pop_back();
    perform(graph.nodes[node].work);
    for (const size_t follower : followers[node]) {
      if (--awaited[follower] == 0) ready.push_back(follower);
    }
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name):
// the names are NVIDIA's

cudaError_t cuda_stand_in::replace_work(cudaGraphExec_t executable, cudaGraphNode_t node,
                                        Work work) {
  if (executable->original == nullptr) {
    return refuse(cudaErrorInvalidValue, "updating a node whose graph has been destroyed");
  }
  auto& graph = executable->graph;
  if (node->index >= graph->nodes.size() || graph->nodes[node->index].work.kind != work.kind) {
    return refuse(cudaErrorInvalidValue, "updating a node of another kind");
  }
  if (graph.use_count() > 1) graph = std::make_shared<CUgraph_st>(*graph);
  graph->nodes[node->index].work = std::move(work);
  ++meters().node_updates;
  log_line("node update");
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  const Lock lock;
  if (graph == nullptr) return fail(cudaErrorInvalidValue);
  *executable = new CUgraphExec_st{std::make_shared<CUgraph_st>(*graph), graph};
  executables.insert(*executable);
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long flags) {
  return cudaGraphInstantiateWithFlags(executable, graph, flags);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  const Lock lock;
  return enqueue(stream, {[graph = executable->graph] {
                   ++meters().graph_launches;
                   log_line("graph launch");
                   replay(*graph);
                 }});
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  const Lock lock;
  for (cudaGraphExec_t executable : executables) {
    if (executable->original == graph) executable->original = nullptr;
  }
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  const Lock lock;
  executables.erase(executable);
  delete executable;
  return cudaSuccess;
}

// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
