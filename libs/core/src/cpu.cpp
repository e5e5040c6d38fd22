#include "mi/core/cpu.h"

#include <sched.h>
#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include <algorithm>
#include <fstream>

#include "mi/core/arithmetic.h"
#include "mi/core/parse.h"
#include "mi/core/text.h"

namespace mi {
namespace {

std::string first_line(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

/// The quota of one folder of a cgroup hierarchy, of version 2 or 1.
std::optional<int> quota_of(const std::string& root, const std::string& controllers,
                            const std::string& group) {
  if (controllers.empty()) return cpus_in_quota(first_line(root + group + "/cpu.max"));
  // Version 1 is mounted under its list of controllers, or under each one's name, or both.
  for (const std::string& mount : {controllers, std::string("cpu")}) {
    const std::string prefix = fmt::format("{}/{}{}/cpu.cfs_", root, mount, group);
    const std::string quota = first_line(prefix + "quota_us");
    if (!quota.empty()) return cpus_in_quota(quota + " " + first_line(prefix + "period_us"));
  }
  return std::nullopt;
}

#if defined(__x86_64__)
/// Not every compiler's `__builtin_cpu_supports` knows AMX.
bool has_amx() {
  constexpr unsigned bf16_tile_and_int8 = 1U << 22U | 1U << 24U | 1U << 25U;
  unsigned unused = 0;
  unsigned features = 0;
  return __get_cpuid_count(7, 0, &unused, &unused, &unused, &features) != 0 &&
         (features & bf16_tile_and_int8) == bf16_tile_and_int8;
}
#endif

}  // namespace

CpuFeatures cpu_features() {
  CpuFeatures features;
#if defined(__x86_64__)
  features.avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  features.avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                    __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  features.avx512_vnni = features.avx512 && __builtin_cpu_supports("avx512vnni");
  features.avx512_bf16 = features.avx512 && __builtin_cpu_supports("avx512bf16");
  features.amx = features.avx512_vnni && features.avx512_bf16 && has_amx();
  if (features.avx512 && __builtin_cpu_is("amd")) {
    features.zen = __builtin_cpu_is("amdfam19h") ? 4 : 5;
  }
#elif defined(__aarch64__)
  features.neon = true;
  features.neon_dot_product = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#endif
  return features;
}

bool enable_amx() {
#if defined(__x86_64__)
  constexpr int request_permission = 0x1023;
  constexpr int tile_data = 18;
  return cpu_features().amx && syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
#else
  return false;
#endif
}

std::string cpu_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("model name")) return std::string(trim(line.substr(line.find(':') + 1)));
  }
  return "unknown CPU";
}

int within_cgroup_quota(int cpus, const std::string& memberships, const std::string& root) {
  std::ifstream lines(memberships);
  for (std::string line; std::getline(lines, line);) {
    // "ID:CONTROLLERS:GROUP", where the group may hold colons and spaces of its own.
    const size_t start = line.find(':') + 1;
    const size_t end = line.find(':', start);
    if (end == std::string::npos) continue;
    const std::string controllers = line.substr(start, end - start);
    if (!controllers.empty() && std::ranges::count(split(controllers, ','), "cpu") == 0) continue;
    std::string group = line.substr(end + 1);
    if (group == "/") group.clear();
    while (true) {
      cpus = std::min(cpus, quota_of(root, controllers, group).value_or(cpus));
      const size_t parent = group.rfind('/');
      if (parent == std::string::npos) break;
      group.resize(parent);
    }
  }
  return cpus;
}

int available_cpus() {
  // Linux refuses a mask that has fewer bits than the machine can have CPUs, which is up to 8192.
  cpu_set_t mask[8192 / CPU_SETSIZE];
  const bool known = sched_getaffinity(0, sizeof(mask), mask) == 0;
  return within_cgroup_quota(known ? std::max(CPU_COUNT_S(sizeof(mask), mask), 1) : 1,
                             "/proc/self/cgroup", "/sys/fs/cgroup");
}

std::optional<int> cpus_in_quota(std::string_view quota_and_period) {
  const std::vector<std::string_view> fields = split(quota_and_period, ' ');
  if (fields.size() != 2) return std::nullopt;
  const int64_t quota = read_number<int64_t>(fields[0]).value_or(0);
  const int64_t period = read_number<int64_t>(fields[1]).value_or(0);
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>(ceil_div(quota, period), CPU_SETSIZE));
}

}  // namespace mi
