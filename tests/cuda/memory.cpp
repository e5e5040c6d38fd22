// Device and pinned memory, copies and fills.

#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <utility>

#include "blocks.h"
#include "fiber.h"
#include "runtime.h"

namespace cuda_stand_in {
namespace {

/// CUDA aligns to 256 bytes. That would leave a gap before the guard page.
constexpr size_t alignment = 16;
/// NaN as a float, and -1 as an integer.
constexpr int poison = 0xff;

struct Allocation {
  size_t bytes;
  Space space;
  /// Tells apart those that have had the same address.
  int64_t serial;

  size_t mapped_bytes() const { return (bytes + alignment - 1) / alignment * alignment; }
};

auto& allocations = *new std::map<char*, Allocation, std::less<>>;
int64_t device_bytes = 0;
int64_t last_serial = 0;
bool is_device_memory_open = false;

/// Zero for pageable memory.
int64_t serial_at(const char* address) {
  if (space_of(address, 1) == Space::pageable) return 0;
  return std::prev(allocations.upper_bound(address))->second.serial;
}

cudaError_t allocate(void** address, size_t bytes, Space space) {
  const Lock lock;
  if (const cudaError_t error = refuse_during_capture("allocation during a capture")) return error;
  *address = nullptr;
  if (bytes == 0) return cudaSuccess;
  const bool is_device = space == Space::device;
  if (is_device && std::cmp_greater(bytes, settings().memory - device_bytes)) {
    return fail(cudaErrorMemoryAllocation);
  }
  const Allocation allocation = {bytes, space, ++last_serial};
  char* const memory = map_guarded(allocation.mapped_bytes());
  if (memory == nullptr) return fail(cudaErrorMemoryAllocation);
  std::memset(memory, poison, allocation.mapped_bytes());
  if (is_device) protect_guarded(memory, allocation.mapped_bytes(), is_device_memory_open);
  allocations[memory] = allocation;
  device_bytes += is_device ? bytes : 0;
  ++meters().allocations;
  *address = memory;
  return cudaSuccess;
}

cudaError_t release(void* address, Space space) {
  const Lock lock;
  if (address == nullptr) return cudaSuccess;
  if (const cudaError_t error = refuse_during_capture("freeing during a capture")) return error;
  const auto found = allocations.find(static_cast<char*>(address));
  if (found == allocations.end() || found->second.space != space) {
    return refuse(cudaErrorInvalidValue, "freeing what was not allocated that way");
  }
  finish_all_streams();
  unmap_guarded(found->first, found->second.mapped_bytes());
  device_bytes -= space == Space::device ? found->second.bytes : 0;
  allocations.erase(found);
  return cudaSuccess;
}

struct Rectangle {
  char* to;
  size_t to_pitch;
  const char* from;
  size_t from_pitch;
  size_t width;
  size_t height;

  size_t extent(size_t pitch) const { return (height - 1) * pitch + width; }

  void copy() const {
    for (size_t row = 0; row < height; ++row) {
      std::memcpy(to + row * to_pitch, from + row * from_pitch, width);
    }
    count_copy(to, from, width * height);
  }
};

cudaError_t prepare(const Rectangle& rectangle, cudaMemcpyKind kind, bool is_in_graph, Work& work) {
  const Space target = space_of(rectangle.to, rectangle.extent(rectangle.to_pitch));
  const Space source = space_of(rectangle.from, rectangle.extent(rectangle.from_pitch));
  if (target != space_of(rectangle.to, 1) || source != space_of(rectangle.from, 1)) {
    return refuse(cudaErrorInvalidValue, "a copy runs past its allocation");
  }
  const bool is_to_device = target == Space::device;
  const bool is_from_device = source == Space::device;
  // The kinds count from host to host, up to device to device.
  if (kind != cudaMemcpyDefault && kind != 2 * is_from_device + is_to_device) {
    return refuse(cudaErrorInvalidValue, "a copy's addresses do not match its direction");
  }
  if (is_in_graph && (target == Space::pageable || source == Space::pageable)) {
    return refuse(cudaErrorStreamCaptureUnsupported, "a copy in a graph needs pinned memory");
  }
  const auto serials = [=] {
    return std::pair(serial_at(rectangle.to), serial_at(rectangle.from));
  };
  const auto run = [=, bound = serials()] {
    if (serials() != bound) {
      std::fputs("emulated GPU: a copy's memory has been freed\n", stderr);
      std::abort();
    }
    rectangle.copy();
  };
  work = {run, Work::Kind::copy};
  return cudaSuccess;
}

cudaError_t prepare_fill(void* address, int byte, size_t bytes, Work& work) {
  if (space_of(address, bytes) == Space::pageable) {
    return refuse(cudaErrorInvalidValue, "a fill runs past its allocation");
  }
  work = {[=] { std::memset(address, byte, bytes); }, Work::Kind::fill};
  return cudaSuccess;
}

}  // namespace

int64_t allocated_bytes() { return device_bytes; }

void count_copy(const void* to, const void* from, size_t bytes) {
  const bool is_to_device = space_of(to, 1) == Space::device;
  const bool is_from_device = space_of(from, 1) == Space::device;
  const bool is_upload = is_to_device && !is_from_device;
  const bool is_download = is_from_device && !is_to_device;
  meters().uploads += is_upload;
  meters().downloads += is_download;
  meters().uploaded_bytes += is_upload ? bytes : 0;
  meters().downloaded_bytes += is_download ? bytes : 0;
  log_line("%s %zu bytes", is_upload ? "upload" : is_download ? "download" : "copy", bytes);
}

Space space_of(const void* address, size_t bytes) {
  const auto after = allocations.upper_bound(static_cast<const char*>(address));
  if (after == allocations.begin()) return Space::pageable;
  const auto& [start, allocation] = *std::prev(after);
  const size_t offset = static_cast<const char*>(address) - start;
  return offset + bytes <= allocation.bytes ? allocation.space : Space::pageable;
}

bool is_only_for_host(const void* address) {
  const size_t page = getpagesize();
  const char* const byte = static_cast<const char*>(address);
  const auto after = allocations.upper_bound(byte + page);
  if (after != allocations.begin()) {
    const auto& [start, allocation] = *std::prev(after);
    if (byte < start + allocation.bytes + page) return false;
  }
  unsigned char is_resident = 0;
  char* const first = const_cast<char*>(byte) - reinterpret_cast<uintptr_t>(byte) % page;
  return mincore(first, 1, &is_resident) == 0 && is_resident % 2 != 0;
}

void set_device_memory_open(bool is_open) {
  if (std::exchange(is_device_memory_open, is_open) == is_open) return;
  for (const auto& [start, allocation] : allocations) {
    if (allocation.space != Space::device) continue;
    protect_guarded(start, allocation.mapped_bytes(), is_open);
  }
}

}  // namespace cuda_stand_in

using namespace cuda_stand_in;

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name):
// the names are NVIDIA's

cudaError_t cudaMalloc(void** address, size_t bytes) {
  return allocate(address, bytes, Space::device);
}

cudaError_t cudaMallocHost(void** address, size_t bytes) {
  return allocate(address, bytes, Space::pinned);
}

cudaError_t cudaHostAlloc(void** address, size_t bytes, unsigned /*flags*/) {
  return allocate(address, bytes, Space::pinned);
}

cudaError_t cudaFree(void* address) { return release(address, Space::device); }
cudaError_t cudaFreeHost(void* address) { return release(address, Space::pinned); }

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  const Lock lock;
  *total = settings().memory;
  *free = settings().memory - device_bytes;
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  const Lock lock;
  const Space space = space_of(address, 1);
  *attributes = {};
  attributes->type = space == Space::device   ? cudaMemoryTypeDevice
                     : space == Space::pinned ? cudaMemoryTypeHost
                                              : cudaMemoryTypeUnregistered;
  return cudaSuccess;
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                              size_t width, size_t height, cudaMemcpyKind kind,
                              cudaStream_t stream) {
  const Lock lock;
  if (width == 0 || height == 0) return cudaSuccess;
  if (width > to_pitch || width > from_pitch) return fail(cudaErrorInvalidPitchValue);
  const Rectangle rectangle = {
      static_cast<char*>(to), to_pitch, static_cast<const char*>(from), from_pitch, width, height};
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  cudaStreamIsCapturing(stream, &capture);
  Work work;
  if (const cudaError_t error =
          prepare(rectangle, kind, capture != cudaStreamCaptureStatusNone, work))
    return error;
  if (const cudaError_t error = enqueue(stream, std::move(work))) return error;
  // CUDA has read a pageable source by the time that it returns.
  return space_of(from, 1) == Space::pageable ? cudaStreamSynchronize(stream) : cudaSuccess;
}

cudaError_t cudaGraphExecMemcpyNodeSetParams1D(cudaGraphExec_t executable, cudaGraphNode_t node,
                                               void* to, const void* from, size_t bytes,
                                               cudaMemcpyKind kind) {
  const Lock lock;
  if (bytes == 0) return refuse(cudaErrorInvalidValue, "updating a copy to no bytes");
  const Rectangle line = {
      static_cast<char*>(to), bytes, static_cast<const char*>(from), bytes, bytes, 1};
  Work work;
  if (const cudaError_t error = prepare(line, kind, true, work)) return error;
  return replace_work(executable, node, std::move(work));
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return cudaMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  if (const cudaError_t error = cudaMemcpyAsync(to, from, bytes, kind, nullptr)) return error;
  return cudaStreamSynchronize(nullptr);
}

cudaError_t cudaMemsetAsync(void* address, int byte, size_t bytes, cudaStream_t stream) {
  const Lock lock;
  if (bytes == 0) return cudaSuccess;
  Work work;
  if (const cudaError_t error = prepare_fill(address, byte, bytes, work)) return error;
  return enqueue(stream, std::move(work));
}

cudaError_t cudaGraphExecMemsetNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const cudaMemsetParams* fill) {
  const Lock lock;
  if (fill->width == 0 || fill->height != 1 || fill->elementSize != 1) {
    return refuse(cudaErrorInvalidValue, "updating a fill to anything but one row of bytes");
  }
  Work work;
  if (const cudaError_t error = prepare_fill(fill->dst, fill->value, fill->width, work))
    return error;
  return replace_work(executable, node, std::move(work));
}

cudaError_t cudaMemset(void* address, int byte, size_t bytes) {
  return cudaMemsetAsync(address, byte, bytes, nullptr);
}

// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
