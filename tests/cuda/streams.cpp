// Streams, events and capture.

#include <algorithm>
#include <chrono>
#include <optional>
#include <set>
#include <thread>
#include <utility>

#include "runtime.h"

namespace cuda_stand_in {

using Clock = std::chrono::steady_clock;

/// What a stream was given. Once it has run, it has no work and waits for nothing.
struct Task {
  Work work;
  std::vector<std::shared_ptr<Task>> after;
};

struct Capture {
  CUgraph_st graph;
  cudaStream_t origin = nullptr;
  cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  std::thread::id thread = std::this_thread::get_id();
  bool is_spoiled = false;
};

/// How far a stream had got: its latest task, or its latest nodes in a capture.
struct Progress {
  std::shared_ptr<Task> task;
  std::shared_ptr<Capture> capture;
  std::vector<size_t> nodes;
};

}  // namespace cuda_stand_in

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name):
// the names are NVIDIA's

struct CUstream_st : cuda_stand_in::Progress {
  std::vector<cudaGraphNode_t> handles;
};

struct CUevent_st : cuda_stand_in::Progress {
  bool has_timing = true;
  /// Nothing until the stream has reached it.
  std::shared_ptr<std::optional<cuda_stand_in::Clock::time_point>> time;
};

namespace cuda_stand_in {
namespace {

CUstream_st* const default_stream = new CUstream_st;
auto& streams = *new std::set<CUstream_st*>{default_stream};

CUstream_st& resolved(cudaStream_t stream) {
  return stream == nullptr || stream == cudaStreamLegacy ? *default_stream : *stream;
}

void finish(const std::shared_ptr<Task>& goal) {
  std::vector<std::shared_ptr<Task>> path;
  if (goal) path.push_back(goal);
  while (!path.empty()) {
    const std::shared_ptr<Task> task = path.back();
    if (task->after.empty()) {
      perform(std::exchange(task->work, {}));
      path.pop_back();
    } else {
      if (task->after.back()) path.push_back(task->after.back());
      task->after.pop_back();
    }
  }
  set_device_memory_open(false);
}

cudaError_t spoil(Capture& capture, const char* why) {
  capture.is_spoiled = true;
  return refuse(cudaErrorStreamCaptureUnsupported, why);
}

cudaError_t wait_for(const Progress& progress) {
  const Lock lock;
  if (progress.capture) return spoil(*progress.capture, "waiting for work that is only captured");
  if (const cudaError_t error = refuse_during_capture("waiting during a capture")) return error;
  finish(progress.task);
  return cudaSuccess;
}

/// Whether `last` and what they wait for are all of the graph.
bool covers(const CUgraph_st& graph, const std::vector<size_t>& last) {
  std::vector<bool> is_reached(graph.nodes.size());
  for (const size_t node : last) {
    is_reached[node] = true;
  }
  for (size_t node = graph.nodes.size(); node-- > 0;) {
    if (!is_reached[node]) return false;
    for (const size_t earlier : graph.nodes[node].after) {
      is_reached[earlier] = true;
    }
  }
  return true;
}

}  // namespace

void perform(const Work& work) {
  if (!work.run) return;
  set_device_memory_open(work.kind != Work::Kind::host_function);
  work.run();
}

cudaError_t enqueue(cudaStream_t stream, Work work) {
  CUstream_st& queue = resolved(stream);
  if (!queue.capture) {
    queue.task = std::make_shared<Task>(Task{std::move(work), {queue.task}});
    return cudaSuccess;
  }
  if (queue.capture->is_spoiled) return fail(cudaErrorStreamCaptureInvalidated);
  auto& nodes = queue.capture->graph.nodes;
  nodes.push_back({std::move(work), std::exchange(queue.nodes, {nodes.size()})});
  return cudaSuccess;
}

void finish_all_streams() {
  for (const CUstream_st* stream : streams) {
    finish(stream->task);
  }
}

cudaError_t refuse_during_capture(const char* why) {
  for (const CUstream_st* stream : streams) {
    Capture* const capture = stream->capture.get();
    if (capture != nullptr && (capture->mode == cudaStreamCaptureModeGlobal ||
                               capture->thread == std::this_thread::get_id())) {
      return spoil(*capture, why);
    }
  }
  return cudaSuccess;
}

}  // namespace cuda_stand_in

using namespace cuda_stand_in;

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  const Lock lock;
  if (flags != cudaStreamNonBlocking) return refuse(cudaErrorNotSupported, "a blocking stream");
  *stream = new CUstream_st;
  streams.insert(*stream);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const Lock lock;
  finish(stream->task);
  streams.erase(stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return wait_for(resolved(stream)); }
cudaError_t cudaStreamQuery(cudaStream_t stream) { return wait_for(resolved(stream)); }
cudaError_t cudaEventSynchronize(cudaEvent_t event) { return wait_for(*event); }
cudaError_t cudaEventQuery(cudaEvent_t event) { return wait_for(*event); }

cudaError_t cudaDeviceSynchronize() {
  const Lock lock;
  for (const CUstream_st* stream : streams) {
    if (const cudaError_t error = wait_for(*stream)) return error;
  }
  return cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  const Lock lock;
  return enqueue(stream, {[=] { function(data); }, Work::Kind::host_function});
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  *event = new CUevent_st;
  (*event)->has_timing = (flags & cudaEventDisableTiming) == 0;
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, 0); }

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  const Lock lock;
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const Lock lock;
  event->time = std::make_shared<std::optional<Clock::time_point>>();
  if (!resolved(stream).capture) enqueue(stream, {[time = event->time] { *time = Clock::now(); }});
  static_cast<Progress&>(*event) = resolved(stream);
  return cudaSuccess;
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  if (flags != cudaEventRecordExternal) return cudaEventRecord(event, stream);
  const Lock lock;
  if (!resolved(stream).capture) {
    return refuse(cudaErrorIllegalState, "an external event is recorded outside a capture");
  }
  event->time = std::make_shared<std::optional<Clock::time_point>>();
  return enqueue(stream, {[time = event->time] { *time = Clock::now(); }});
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  const Lock lock;
  if (!start->has_timing || !end->has_timing || !start->time || !end->time) {
    return fail(cudaErrorInvalidResourceHandle);
  }
  if (!*start->time || !*end->time) return cudaErrorNotReady;
  *milliseconds = std::chrono::duration<float, std::milli>(**end->time - **start->time).count();
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  const Lock lock;
  CUstream_st& queue = resolved(stream);
  if (!event->time) return cudaSuccess;
  if (queue.capture && queue.capture != event->capture) {
    return spoil(*queue.capture, "a capture waits for an event from outside it");
  }
  if (!event->capture) {
    queue.task = std::make_shared<Task>(Task{{}, {queue.task, event->task}});
    return cudaSuccess;
  }
  if (event->capture->origin == nullptr) {
    return refuse(cudaErrorCapturedEvent, "waiting for an event of a capture that has ended");
  }
  queue.capture = event->capture;
  queue.nodes.insert(queue.nodes.end(), event->nodes.begin(), event->nodes.end());
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  const Lock lock;
  if (&resolved(stream) == default_stream || stream->capture) {
    return refuse(cudaErrorStreamCaptureUnsupported, "this stream cannot begin a capture");
  }
  stream->capture = std::make_shared<Capture>(Capture{{}, stream, mode});
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  const Lock lock;
  const Capture* const capture = resolved(stream).capture.get();
  *status = capture == nullptr    ? cudaStreamCaptureStatusNone
            : capture->is_spoiled ? cudaStreamCaptureStatusInvalidated
                                  : cudaStreamCaptureStatusActive;
  return cudaSuccess;
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* /*id*/, cudaGraph_t* /*graph*/,
                                     const cudaGraphNode_t** latest,
#if CUDART_VERSION >= 13000
                                     const cudaGraphEdgeData** /*edges*/,
#endif
                                     size_t* count) {
  const Lock lock;
  CUstream_st& queue = resolved(stream);
  queue.handles.clear();
  for (const size_t node : queue.nodes) {
    queue.handles.push_back(&queue.capture->graph.handles.emplace_back(CUgraphNode_st{node}));
  }
  if (latest != nullptr) *latest = queue.handles.data();
  if (count != nullptr) *count = queue.handles.size();
  return cudaStreamIsCapturing(stream, status);
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const Lock lock;
  *graph = nullptr;
  const std::shared_ptr<Capture> capture = resolved(stream).capture;
  if (!capture || capture->origin != stream) {
    return refuse(cudaErrorStreamCaptureUnmatched, "this stream did not begin a capture");
  }
  const bool is_joined = covers(capture->graph, stream->nodes);
  capture->origin = nullptr;
  for (CUstream_st* member : streams) {
    if (member->capture == capture) *member = {{member->task}};
  }
  if (capture->is_spoiled) return fail(cudaErrorStreamCaptureInvalidated);
  if (!is_joined) return refuse(cudaErrorStreamCaptureUnjoined, "a captured branch never joins");
  *graph = new CUgraph_st(std::move(capture->graph));
  ++meters().captures;
  log_line("capture of %zu nodes", (*graph)->nodes.size());
  return cudaSuccess;
}

// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
