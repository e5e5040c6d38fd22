#include <sched.h>
#include <sys/stat.h>

#include <atomic>
#include <bit>
#include <filesystem>
#include <latch>
#include <thread>

#include "mi/core/cpu.h"
#include "mi/core/file.h"
#include "mi/core/float_mode.h"
#include "mi/core/memory.h"
#include "mi/core/module.h"
#include "mi/core/output_file.h"
#include "mi/core/thread_pool.h"
#include "support/status.h"
#include "support/temporary_folder.h"

namespace mi::testing {
namespace {

using Names = std::vector<std::string>;

TEST(OutputFile, ReplacesAFileOnlyOnCommit) {
  const TemporaryFolder folder;
  must(write_file(folder / "out", "old"));
  OutputFile file = must(OutputFile::create(folder / "out"));
  must(file.write("new"));
  const SharedBytes before = must(map_file(folder / "out"));
  must(file.commit());
  EXPECT_EQ(before.text(), "old");
  EXPECT_EQ(must(map_file(folder / "out")).text(), "new");
  EXPECT_EQ(folder.names(), Names{"out"});
}

TEST(OutputFile, LeavesNothingBehindWithoutCommit) {
  const TemporaryFolder folder;
  must(must(OutputFile::create(folder / "out")).write("half"));
  EXPECT_EQ(folder.names(), Names());
}

TEST(OutputFile, KeepsASymbolicLinkAndThePermissions) {
  const TemporaryFolder folder;
  must(write_file(folder / "target", "old"));
  ASSERT_EQ(chmod((folder / "target").c_str(), 0660), 0);
  ASSERT_EQ(symlink("target", (folder / "link").c_str()), 0);
  must(write_file(folder / "link", "new"));
  EXPECT_EQ(must(map_file(folder / "target")).text(), "new");
  struct stat metadata = {};
  ASSERT_EQ(stat((folder / "target").c_str(), &metadata), 0);
  EXPECT_EQ(metadata.st_mode & 0777, 0660U);
}

TEST(OutputFile, KeepsPartialWorkBesideEveryOlderFile) {
  const TemporaryFolder folder;
  must(write_file(folder / "y.csv", "whole"));
  for (const char* name : {"y.partial.csv", "y.partial-2.csv"}) {
    OutputFile file = must(OutputFile::create(folder / "y.csv"));
    must(file.write(std::string_view(name)));
    EXPECT_EQ(must(file.commit_partial()), folder / name);
  }
  EXPECT_EQ(must(map_file(folder / "y.csv")).text(), "whole");
  EXPECT_EQ(must(map_file(folder / "y.partial.csv")).text(), "y.partial.csv");
}

TEST(OutputFile, RewritesItsStartEvenForAPipe) {
  const TemporaryFolder folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  const std::jthread writer([&] {
    OutputFile file = must(OutputFile::create_rewritable(folder / "pipe"));
    must(file.write("? rows"));
    must(file.rewrite(0, "7"));
    must(file.commit());
  });
  EXPECT_EQ(must(map_file(folder / "pipe")).text(), "7 rows");
}

TEST(OutputFile, ReportsAFailedWriteAsTheSystems) {
  const TemporaryFolder folder;
  EXPECT_TRUE(failed_with(write_file(folder / "no/such", ""), ErrorCode::system, "no/such"));
  EXPECT_TRUE(failed_with(write_file("/dev/full", "x"), ErrorCode::system, "No space"));
}

TEST(MappedFile, GivesAnyRangeButNothingPastTheEnd) {
  const TemporaryFolder folder;
  must(write_file(folder / "in", std::string(5000, '.') + "needle"));
  EXPECT_EQ(must(map_file_range(folder / "in", 5000, 6)).text(), "needle");
  EXPECT_EQ(must(map_file_range(folder / "in", 5006, 0)).text(), "");
  for (const int64_t length : {int64_t{7}, int64_t{-1}, INT64_MAX}) {
    EXPECT_TRUE(failed_with(map_file_range(folder / "in", 5000, length).status(),
                            ErrorCode::invalid, "truncated"));
  }
}

TEST(MappedFile, ReadsAPipeToItsEnd) {
  const TemporaryFolder folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  const std::string contents(300'000, 'x');
  const std::jthread writer([&] { EXPECT_TRUE(succeeded(write_file(folder / "pipe", contents))); });
  const SharedBytes file = must(map_file(folder / "pipe"));
  EXPECT_TRUE(file.text() == contents);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(file.bytes.data()) % 64, 0U);
}

TEST(MappedFile, NamesWhatItCannotRead) {
  const TemporaryFolder folder;
  EXPECT_TRUE(failed_with(map_file(folder / "gone").status(), ErrorCode::invalid, "gone: No such"));
  EXPECT_TRUE(failed_with(map_file(folder / ".").status(), ErrorCode::invalid, "directory"));
}

TEST(Module, IsUnsupportedIfItWasNotBuilt) {
  EXPECT_TRUE(failed_with(load_module_symbol("absent", "mi_entry").status(), ErrorCode::unsupported,
                          "no absent module"));
}

TEST(Workspace, GivesTheSameMemoryToARepeatedRequest) {
  Workspace workspace;
  const auto take_two = [&] {
    const Workspace::Scope scope(workspace);
    const std::span<char> small = workspace.take<char>(3);
    const std::span<char> large = workspace.take<char>(1 << 20);
    std::ranges::fill(large, 1);
    small[0] = 2;
    EXPECT_EQ(std::ranges::count(large, 1), 1 << 20);
    return std::pair<void*, void*>(small.data(), large.data());
  };
  const auto first = take_two();
  const int64_t capacity = workspace.capacity();
  EXPECT_EQ(take_two(), first);
  EXPECT_EQ(workspace.capacity(), capacity);
  EXPECT_THROW(workspace.take<double>(INT64_MAX), std::bad_alloc);
}

TEST(ThreadPool, RunsEachTaskOnceAndNoWorkerTwiceAtATime) {
  ThreadPool pool(3);
  for (const int64_t count : {0, 1, 2, 7, 1000}) {
    std::vector<std::atomic<int>> runs(count);
    std::atomic<bool> busy[3] = {};
    pool.for_each(count, [&](int64_t task, int worker) {
      EXPECT_FALSE(busy[worker].exchange(true));
      ++runs[task];
      busy[worker] = false;
    });
    EXPECT_EQ(std::ranges::count_if(runs, [](const auto& times) { return times == 1; }), count);
  }
}

TEST(ThreadPool, ServesNestedLoopsAndSeveralCallers) {
  ThreadPool pool(2);
  std::atomic<int> total = 0;
  const auto loops = [&] {
    for (int round = 0; round < 50; ++round) {
      pool.for_each(4, [&](int64_t, int) { pool.for_each(5, [&](int64_t, int) { ++total; }); });
    }
  };
  std::thread other(loops);
  loops();
  other.join();
  EXPECT_EQ(total, 2 * 50 * 4 * 5);
}

TEST(ThreadPool, FlushesSubnormalsOnEveryThreadForAsLongAsTheCallerDoes) {
  ThreadPool pool(3);
  const auto threads_that_flush = [&] {
    std::atomic<int> count = 0;
    std::latch all_started(pool.size());
    pool.for_each(pool.size(), [&](int64_t, int) {
      all_started.arrive_and_wait();
      const volatile float least_normal = std::numeric_limits<float>::min();
      if (std::bit_cast<uint32_t>(least_normal / 2) == 0) ++count;
    });
    return count.load();
  };
  for (int round = 0; round < 2; ++round) {
    {
      const FloatModeScope mode = flush_subnormals();
      EXPECT_EQ(threads_that_flush(), 3);
    }
    EXPECT_EQ(threads_that_flush(), 0);
  }
}

TEST(ThreadPool, CutsTheSameRangesForAnyNumberOfThreads) {
  const auto ends_with = [](int threads) {
    std::vector<int64_t> ends(1000);
    ThreadPool(threads).for_ranges(1000, 500, [&](int64_t begin, int64_t end) {
      std::fill(ends.begin() + begin, ends.begin() + end, end);
    });
    return ends;
  };
  EXPECT_EQ(ends_with(1), ends_with(3));
  EXPECT_EQ(std::ranges::count(ends_with(3), 0), 0);
}

TEST(Cpu, AQuotaRoundsUpAndMayBeAbsent) {
  EXPECT_EQ(cpus_in_quota("150000 100000\n"), 2);
  EXPECT_EQ(cpus_in_quota("1000 100000"), 1);
  for (const char* text : {"max 100000", "-1 100000", "", "100000 0"}) {
    EXPECT_FALSE(cpus_in_quota(text)) << text;
  }
}

TEST(Cpu, AQuotaIsFoundInAnyCgroupOrItsAncestors) {
  const TemporaryFolder folder;
  const auto put = [&](const std::string& name, std::string_view contents) {
    std::filesystem::create_directories(std::filesystem::path(folder / name).parent_path());
    must(write_file(folder / name, contents));
  };
  const auto cpus_in = [&](std::string_view memberships) {
    put("memberships", memberships);
    return within_cgroup_quota(64, folder / "memberships", folder / ".");
  };
  put("pod:cri:1 /cpu.max", "300000 100000\n");
  put("pod:cri:1 /inner/cpu.max", "max 100000\n");
  put("cpuacct,cpu/a:b/cpu.cfs_quota_us", "50000\n");
  put("cpuacct,cpu/a:b/cpu.cfs_period_us", "10000\n");
  EXPECT_EQ(cpus_in("0::/pod:cri:1 \n"), 3);
  EXPECT_EQ(cpus_in("0::/pod:cri:1 /inner\n"), 3);
  EXPECT_EQ(cpus_in("3:cpuset:/\n2:cpuacct,cpu:/a:b\n0::/\n"), 5);
  EXPECT_EQ(cpus_in("3:cpuset:/a:b\nnonsense\n0::/pod\n"), 64);
  std::filesystem::remove_all(folder / "");
}

TEST(Cpu, TheThreadCountFollowsTheAffinityMask) {
  std::thread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(ThreadPool(0).size(), 1);
  }).join();
}

}  // namespace
}  // namespace mi::testing
