#pragma once

// hopper.h for nvcc.

namespace mi::cuda {

MI_DEVICE uint32_t shared_address(const void* address) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(address));
}

template <int count>
MI_DEVICE void lower_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(count));
}

template <int count>
MI_DEVICE void raise_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(count));
}

MI_DEVICE void sync_cluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

MI_DEVICE void store_in_block(float* own, int block, const Vector<float, 4>& values) {
  uint32_t remote;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(remote) : "r"(shared_address(own)), "r"(block));
  asm volatile("st.shared::cluster.v4.f32 [%0], {%1, %2, %3, %4};" ::"r"(remote), "f"(values.at[0]),
               "f"(values.at[1]), "f"(values.at[2]), "f"(values.at[3])
               : "memory");
}

MI_DEVICE void set_up(Gate& gate, int arrivals) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(&gate)), "r"(arrivals)
               : "memory");
}

MI_DEVICE void arrive(Gate& gate) {
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(&gate)) : "memory");
}

MI_DEVICE void arrive_when_copied(Gate& gate) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(shared_address(&gate))
               : "memory");
}

MI_DEVICE void wait_for_end_of_phase(Gate& gate, int parity) {
  asm volatile(
      "{ .reg .pred has_ended;\n"
      "again: mbarrier.try_wait.parity.shared.b64 has_ended, [%0], %1;\n"
      "@!has_ended bra again; }" ::"r"(shared_address(&gate)),
      "r"(parity)
      : "memory");
}

MI_DEVICE void fence_for_products() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

MI_DEVICE int32_t computed_here(int32_t value) {
  asm volatile("" : "+r"(value));
  return value;
}

#define MI_IF(condition, instruction) \
  "{ .reg .pred holds; setp.ne.u32 holds, " condition ", 0; @holds " instruction "; }"

MI_DEVICE void load_if(bool condition, const float* address, float& value) {
  asm volatile(MI_IF("%1", "ld.global.L2::128B.f32 %0, [%2]")
               : "+f"(value)
               : "r"(+condition), "l"(address));
}

MI_DEVICE void store_if(bool condition, uint32_t* address, uint32_t value) {
  asm volatile(MI_IF("%0", "st.global.u32 [%1], %2")::"r"(+condition), "l"(address), "r"(value)
               : "memory");
}

MI_DEVICE void store_if(bool condition, float* address, float first, float second) {
  asm volatile(MI_IF("%0", "st.global.v2.f32 [%1], {%2, %3}")::"r"(+condition), "l"(address),
               "f"(first), "f"(second)
               : "memory");
}

/// How wgmma is told of a swizzled tile, in which groups of 8 rows are 1,024 bytes apart. Addresses
/// and distances count 16 bytes.
MI_DEVICE uint64_t descriptor_of(const uint32_t* tile) {
  constexpr uint64_t swizzles_128_bytes = uint64_t{1} << 62;
  return swizzles_128_bytes | uint64_t{1024 / 16} << 32 | (shared_address(tile) & 0x3ffff) / 16;
}

// Inline PTX has to name each register of the sums.
#define MI_SUMS_4(i) "+f"(c[i][0]), "+f"(c[i][1]), "+f"(c[i][2]), "+f"(c[i][3])
#define MI_SUMS_16(i) MI_SUMS_4(i), MI_SUMS_4(i + 1), MI_SUMS_4(i + 2), MI_SUMS_4(i + 3)
#define MI_SUMS_32(i) MI_SUMS_16(i), MI_SUMS_16(i + 4)
#define MI_NAMES_16 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define MI_NAMES_32 \
  MI_NAMES_16 ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define MI_NAMES_64                                                                  \
  MI_NAMES_32                                                                        \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47" \
  ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"

#define MI_WGMMA_OF(instruction, ...)                          \
  asm volatile("wgmma.mma_async.sync.aligned." instruction ";" \
               : __VA_ARGS__                                   \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "n"(adds ? 1 : 0))
#define MI_WGMMA(shape, operands, ...)                                         \
  if constexpr (word == Word::tf32) {                                          \
    MI_WGMMA_OF(shape "k8.f32.tf32.tf32 " operands ", 1, 1", __VA_ARGS__);     \
  } else {                                                                     \
    MI_WGMMA_OF(shape "k16.f32.bf16.bf16 " operands ", 1, 1, 0", __VA_ARGS__); \
  }

/// For the tiles from `first`, in as few instructions as the widths 128, 64 and 32 allow.
template <Word word, bool adds, int first = 0, int tiles>
MI_DEVICE void warpgroup_instructions(float (&c)[tiles][4], const uint32_t* a, uint64_t tile) {
  constexpr int taken = tiles - first >= 16 ? 16 : tiles - first >= 8 ? 8 : 4;
  const uint64_t b = tile + first * 1024 / 16;
  if constexpr (taken == 16) {
    MI_WGMMA("m64n128", "{" MI_NAMES_64 "}, {%64, %65, %66, %67}, %68, %69", MI_SUMS_32(first),
             MI_SUMS_32(first + 8))
  } else if constexpr (taken == 8) {
    MI_WGMMA("m64n64", "{" MI_NAMES_32 "}, {%32, %33, %34, %35}, %36, %37", MI_SUMS_32(first))
  } else {
    MI_WGMMA("m64n32", "{" MI_NAMES_16 "}, {%16, %17, %18, %19}, %20, %21", MI_SUMS_16(first))
  }
  if constexpr (first + taken < tiles)
    warpgroup_instructions<word, adds, first + taken>(c, a, tile);
}

/// Keeps the compiler from moving a use of the sums across this point.
template <int tiles>
MI_DEVICE void pin(float (&sums)[tiles][4]) {
  MI_UNROLL
  for (int i = 0; i < 4 * tiles; ++i) {
    asm volatile("" : "+f"(sums[i / 4][i % 4])::"memory");
  }
}

template <Word word, bool starts_anew, int tiles, int count, class Meanwhile>
MI_DEVICE void multiply_as_warpgroup(float (&sums)[tiles][4], const Factors (&terms)[count],
                                     const Meanwhile& meanwhile) {
  const auto b = [&](int i) { return descriptor_of(terms[i].tile) + 2 * terms[i].quarter; };
  pin(sums);
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
  warpgroup_instructions<word, !starts_anew>(sums, terms[0].a, b(0));
  MI_UNROLL
  for (int i = 1; i < count; ++i) {
    warpgroup_instructions<word, true>(sums, terms[i].a, b(i));
  }
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  meanwhile();
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  pin(sums);
  // Or the compiler would give A's registers to `meanwhile`.
  MI_UNROLL
  for (int i = 0; i < 4 * count; ++i) {
    asm volatile("" ::"r"(terms[i / 4].a[i % 4]));
  }
}

}  // namespace mi::cuda
