#include "host/stream.h"

#include <algorithm>
#include <climits>
#include <map>

#include "host/errors.h"
#include "host/graph_nodes.h"
#include "mi/cuda/launcher.h"
#include "mi/ops/guarded.h"

namespace mi::cuda {
namespace {

using device::Command;
using device::Transfer;

template <class Handle, cudaError_t (*destroy)(Handle)>
struct Destroy {
  void operator()(Handle handle) const { destroy(handle); }
};

template <class Handle, cudaError_t (*destroy)(Handle)>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<Handle, destroy>>;

using OwnedEvent = Owned<cudaEvent_t, cudaEventDestroy>;

/// For an error that is not reported.
bool succeeds(cudaError_t error) { return checked(error, "go on").ok(); }

dim3 dimensions(const device::Extent& extent) { return {extent.x, extent.y, extent.z}; }

Launch launch_of(const device::LaunchShape& shape) {
  return {.grid = dimensions(shape.blocks),
          .shared_bytes = static_cast<int>(shape.shared_bytes),
          .cluster = static_cast<int>(shape.cluster),
          .prefers_shared_memory = shape.prefers_shared_memory};
}

cudaMemcpyKind direction_of(Command::Kind kind) {
  if (kind == Command::Kind::copy) return cudaMemcpyDeviceToDevice;
  return kind == Command::Kind::upload ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
}

/// CUDA copies the parameters, and does not write to them.
void* argument_of(const Command& command) {
  return const_cast<std::byte*>(command.parameters.data());
}

cudaError_t copy(const Transfer& transfer, cudaMemcpyKind direction, cudaStream_t stream) {
  const auto [destination, source, bytes, rows, destination_pitch, source_pitch] = transfer;
  if (is_contiguous(transfer))
    return cudaMemcpyAsync(destination, source, rows * bytes, direction, stream);
  if (std::max(destination_pitch, source_pitch) <= INT_MAX) {
    return cudaMemcpy2DAsync(destination, destination_pitch, source, source_pitch, bytes, rows,
                             direction, stream);
  }
  cudaError_t error = cudaSuccess;
  for (int64_t row = 0; row < rows && error == cudaSuccess; ++row) {
    error = cudaMemcpyAsync(static_cast<std::byte*>(destination) + row * destination_pitch,
                            static_cast<const std::byte*>(source) + row * source_pitch, bytes,
                            direction, stream);
  }
  return error;
}

/// Unless it exists.
Status create(OwnedEvent& event) {
  if (event) return {};
  cudaEvent_t created = nullptr;
  MI_TRY(checked(cudaEventCreate(&created), "create an event"));
  event.reset(created);
  return {};
}

/// The node that a capturing stream has just added, or null.
cudaGraphNode_t latest_node(cudaStream_t stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  const cudaGraphNode_t* nodes = nullptr;
  size_t count = 0;
#if CUDART_VERSION >= 13000
  const cudaGraphEdgeData* edges = nullptr;
  const cudaError_t error =
      cudaStreamGetCaptureInfo(stream, &status, nullptr, nullptr, &nodes, &edges, &count);
#else
  const cudaError_t error =
      cudaStreamGetCaptureInfo_v2(stream, &status, nullptr, nullptr, &nodes, &count);
#endif
  return succeeds(error) && count == 1 ? nodes[0] : nullptr;
}

/// Needs a command that `is_replaceable`, and a node of its kind.
cudaError_t set_node(cudaGraphExec_t graph, cudaGraphNode_t node, const Command& command) {
  const Transfer& transfer = command.transfer;
  if (command.kind == Command::Kind::zero) {
    const cudaMemsetParams fill = {.dst = transfer.destination,
                                   .elementSize = 1,
                                   .width = static_cast<size_t>(transfer.bytes),
                                   .height = 1};
    return cudaGraphExecMemsetNodeSetParams(graph, node, &fill);
  }
  if (command.kind != Command::Kind::launch) {
    return cudaGraphExecMemcpyNodeSetParams1D(graph, node, transfer.destination, transfer.source,
                                              transfer.rows * transfer.bytes,
                                              direction_of(command.kind));
  }
  void* argument = argument_of(command);
  const cudaKernelNodeParams launch = {.func = const_cast<void*>(command.kernel),
                                       .gridDim = dimensions(command.shape.blocks),
                                       .blockDim = dimensions(command.shape.threads),
                                       .sharedMemBytes = command.shape.shared_bytes,
                                       .kernelParams = &argument};
  const cudaError_t error = allow_shared_memory(command.kernel, command.shape.shared_bytes);
  return error != cudaSuccess ? error : cudaGraphExecKernelNodeSetParams(graph, node, &launch);
}

/// A graph that is ready to launch.
struct Instance {
  /// One for each command, or null if that cannot be replaced. They belong to `graph`, which is
  /// kept for their sake.
  std::vector<cudaGraphNode_t> nodes;
  Owned<cudaGraph_t, cudaGraphDestroy> graph;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable;
};

class Stream final : public device::Queue {
 public:
  Stream(const Gpu& gpu, cudaStream_t stream) : gpu_(gpu), stream_(stream) {}
  /// Without a current device, destroying the members would make a context on GPU 0.
  ~Stream() override { cudaSetDevice(gpu_index_); }

  Status enqueue(const Command& command) override {
    MI_TRY(prepare({&command, 1}));
    return send(command);
  }

  Status wait() override {
    MI_TRY(gpu_.select());
    return checked(cudaStreamSynchronize(stream_.get()), "finish the GPU's work");
  }

  Result<std::unique_ptr<device::Recording>> capture(std::span<const Command> commands) override {
    GraphNodes nodes(commands);
    MI_ASSIGN(Instance instance, instantiate(nodes.commands()));
    return std::make_unique<CapturedGraph>(*this, std::move(nodes), std::move(instance));
  }

  /// The events are nodes of a graph, so that the host's time to launch does not count.
  Result<double> time(std::span<const Command> commands) override {
    MI_TRY(prepare(commands));
    MI_TRY(create(started_));
    MI_TRY(create(ended_));
    const auto between_events = [&](Instance& instance) -> Status {
      MI_TRY(add_event(started_));
      MI_TRY(add_to(instance, GraphNodes(commands).commands()));
      return add_event(ended_);
    };
    MI_ASSIGN(const Instance instance, record(between_events));
    MI_TRY(launch(instance));
    MI_TRY(wait());
    float milliseconds = 0;
    MI_TRY(checked(cudaEventElapsedTime(&milliseconds, started_.get(), ended_.get()),
                   "read the GPU's clock"));
    return milliseconds * 1e-3;
  }

 private:
  class CapturedGraph final : public device::Recording {
   public:
    CapturedGraph(Stream& stream, GraphNodes nodes, Instance instance)
        : stream_(stream), nodes_(std::move(nodes)), instance_(std::move(instance)) {}
    ~CapturedGraph() override { cudaSetDevice(gpu_index_); }

    bool replace(size_t index, const Command& command) override {
      const std::optional<size_t> node = nodes_.replace(index, command);
      return node && stream_.gpu_.select().ok() && set_again(*node);
    }

    Status replay() override {
      MI_TRY(stream_.gpu_.select());
      // Copies and fills are bound to their allocations. New memory may have the address of what
      // has been freed, and its command then looks the same.
      const int64_t releases = Gpu::releases();
      if (releases != releases_ && !set_transfers_again()) {
        MI_ASSIGN(instance_, stream_.instantiate(nodes_.commands()));
      }
      releases_ = releases;
      return stream_.launch(instance_);
    }

   private:
    bool set_again(size_t index) {
      cudaGraphNode_t node = instance_.nodes[index];
      return node != nullptr &&
             succeeds(set_node(instance_.executable.get(), node, nodes_.commands()[index]));
    }

    bool set_transfers_again() {
      for (size_t index = 0; index < nodes_.commands().size(); ++index) {
        const Command::Kind kind = nodes_.commands()[index].kind;
        if (kind != Command::Kind::launch && kind != Command::Kind::call && !set_again(index))
          return false;
      }
      return true;
    }

    Stream& stream_;
    int gpu_index_ = stream_.gpu_index_;
    int64_t releases_ = Gpu::releases();
    GraphNodes nodes_;
    Instance instance_;
  };

  Result<Instance> instantiate(std::span<const Command> commands) {
    MI_TRY(prepare(commands));
    return record([&](Instance& instance) { return add_to(instance, commands); });
  }

  /// Captures all that `fill` sends to the stream.
  Result<Instance> record(FunctionRef<Status(Instance&)> fill) {
    Instance instance;
    // Other threads may allocate meanwhile.
    MI_TRY(checked(cudaStreamBeginCapture(stream_.get(), cudaStreamCaptureModeThreadLocal),
                   "begin a capture"));
    const Status filled = guarded([&] { return fill(instance); });
    cudaGraph_t graph = nullptr;
    const Status ended = checked(cudaStreamEndCapture(stream_.get(), &graph), "end a capture");
    instance.graph.reset(graph);
    MI_TRY(filled);
    MI_TRY(ended);
    cudaGraphExec_t executable = nullptr;
    MI_TRY(
        checked(cudaGraphInstantiateWithFlags(&executable, graph, 0), "instantiate a CUDA graph"));
    instance.executable.reset(executable);
    return instance;
  }

  Status add_to(Instance& instance, std::span<const Command> commands) {
    for (const Command& command : commands) {
      MI_TRY(send(command));
      instance.nodes.push_back(is_replaceable(command) ? latest_node(stream_.get()) : nullptr);
    }
    return {};
  }

  Status launch(const Instance& instance) {
    return checked(cudaGraphLaunch(instance.executable.get(), stream_.get()),
                   "launch a CUDA graph");
  }

  Status add_event(const OwnedEvent& event) {
    return checked(cudaEventRecordWithFlags(event.get(), stream_.get(), cudaEventRecordExternal),
                   "record an event");
  }

  /// Does all that a capture forbids.
  Status prepare(std::span<const Command> commands) {
    MI_TRY(gpu_.select());
    for (const Command& command : commands) {
      if (command.library == nullptr || libraries_.contains(command.library)) continue;
      MI_ASSIGN(std::shared_ptr<void> handle, command.library->open(stream_.get()));
      libraries_[command.library] = std::move(handle);
    }
    return {};
  }

  Status send(const Command& command) {
    const Transfer& transfer = command.transfer;
    void* argument = argument_of(command);
    switch (command.kind) {
      case Command::Kind::launch:
        return checked(launch_on(stream_.get(), command.kernel, command.shape.threads.x,
                                 launch_of(command.shape), argument),
                       "launch a kernel");
      case Command::Kind::call:
        return command.function(libraries_.at(command.library).get(), argument);
      case Command::Kind::zero:
        return checked(cudaMemsetAsync(transfer.destination, 0, transfer.bytes, stream_.get()),
                       "clear memory on the GPU");
      default:
        return checked(copy(transfer, direction_of(command.kind), stream_.get()),
                       "copy to or from the GPU");
    }
  }

  const Gpu& gpu_;
  int gpu_index_ = gpu_.index();
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  std::map<const device::Library*, std::shared_ptr<void>> libraries_;
  OwnedEvent started_;
  OwnedEvent ended_;
};

}  // namespace

Result<std::unique_ptr<device::Queue>> open_stream(const Gpu& gpu) {
  MI_TRY(gpu.select());
  cudaStream_t stream = nullptr;
  MI_TRY(checked(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream"));
  return std::make_unique<Stream>(gpu, stream);
}

}  // namespace mi::cuda
