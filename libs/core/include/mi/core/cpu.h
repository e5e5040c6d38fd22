#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace mi {

/// What both the CPU and the operating system support.
struct CpuFeatures {
  bool avx2 = false;    ///< With FMA.
  bool avx512 = false;  ///< F, BW, DQ and VL.
  bool avx512_vnni = false;
  bool avx512_bf16 = false;
  bool amx = false;  ///< For bfloat16 and bytes. It may be used only after `enable_amx`.
  bool neon = false;
  bool neon_dot_product = false;
  /// For AMD's cores with AVX-512: 4, or 5 for that generation and later ones. Otherwise 0.
  int zen = 0;
};

CpuFeatures cpu_features();

/// Asks Linux to let this process use Intel's AMX, which makes the frame of a signal 8 KiB larger.
/// False if the CPU lacks it or Linux refuses.
bool enable_amx();

/// The model name, for labelling measurements.
std::string cpu_name();

/// How many threads can really run: the affinity mask, limited by the cgroup's quota.
int available_cpus();

/// `cpus`, limited by the quotas of the cgroups in the file `memberships`, which is like
/// /proc/self/cgroup, and of their ancestors. `root` is where the hierarchies are mounted.
int within_cgroup_quota(int cpus, const std::string& memberships, const std::string& root);

/// The CPUs, rounded up, that a cgroup's "QUOTA PERIOD" allows. Nothing if it sets no limit.
std::optional<int> cpus_in_quota(std::string_view quota_and_period);

}  // namespace mi
