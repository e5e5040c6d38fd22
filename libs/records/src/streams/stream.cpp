#include "mi/records/stream.h"

#include <sys/stat.h>

#include <algorithm>

#include "mi/core/names.h"
#include "mi/core/thread_pool.h"
#include "streams/ordered_output.h"
#include "streams/record_runner.h"
#include "streams/record_source.h"
#include "streams/watchdog.h"

namespace mi {
namespace {

using std::chrono::milliseconds;
using Clock = std::chrono::steady_clock;

/// How often a wait for input looks for an interruption.
constexpr milliseconds idle_patience(100);
/// A stream that is silent for this long is no longer busy.
constexpr milliseconds busy_patience(20);
/// How long a batch that was asked for, and is not full, waits for more.
constexpr milliseconds batch_patience(1);

/// How long an interrupted stream waits for the records in hand, and then for a write to end.
constexpr milliseconds grace(500);
constexpr milliseconds pipe_patience(100);
constexpr milliseconds file_patience(5000);

/// Cheap records are taken many at a time, so that locking and writing cost little beside them.
constexpr milliseconds shortest_job(1);
constexpr int64_t most_records_in_job = 1024;
constexpr size_t most_bytes_in_job = 1 << 20;
/// Larger records gain nothing from a batch that was not asked for.
constexpr int64_t most_elements_in_row = 4096;

/// One thread's session, and the job that it has in hand.
struct Worker {
  Worker(const Engine& engine, const StreamPlan& plan) : runner(engine, plan) {}

  RecordRunner runner;
  /// The first `count` are the job.
  std::vector<Record> records;
  int64_t count = 0;
  int64_t ticket = 0;
  /// What kept the stream from going on after these records.
  Status ending;
  int64_t batches_in_job = 1;
};

class Stream {
 public:
  Stream(const Engine& engine, const StreamPlan& plan, const StreamOptions& options,
         RecordSource& source, OrderedOutput& output)
      : engine_(engine),
        plan_(plan),
        options_(options),
        source_(source),
        output_(output),
        has_batch_(plan.batch == 1) {
    // A vendor's library has threads of its own, and a state chains the records together.
    workers_.resize(uses_built_in_kernels(engine) && plan.states.empty() ? engine.pool().size()
                                                                         : 1);
  }

  void run() {
    while (!source_.has_ended() && !must_stop()) {
      Worker& first = worker(0);
      if (!take_job(first, idle_patience)) continue;
      if (workers_.size() > 1 && is_settled() && source_.has_waiting()) {
        work_side_by_side();
      } else {
        do_job(first);
        if (!has_batch_ && first.count > 0 && !must_stop()) choose_batch(first);
      }
    }
  }

 private:
  /// Until then, records run one at a time.
  bool is_settled() const { return has_batch_ && plan_.formatter->is_settled(); }

  /// The first good record shows whether batches are worth gathering.
  void choose_batch(Worker& own) {
    const Record& record = own.records[0];
    if (!record.status.ok()) return;
    has_batch_ = true;
    const auto is_large = [](const Tensor& input) { return input.size() > most_elements_in_row; };
    if (!plan_.batch_was_asked && std::ranges::any_of(record.inputs, is_large)) return;
    const Status separates =
        own.runner.parts_of_batch(record, plan_.batch_was_asked ? 2 : plan_.batch).status();
    if (separates.ok()) {
      batch_ = plan_.batch;
      own.batches_in_job = 1;
      if (options_.on_batching) options_.on_batching(batch_);
    } else if (plan_.batch_was_asked && plan_.contents.options.warn) {
      plan_.contents.options.warn("running records one at a time: " + separates.message());
    }
  }

  bool must_stop() const {
    return output_.has_stopped() || (options_.interrupted != nullptr && *options_.interrupted);
  }

  Worker& worker(size_t index) {
    if (!workers_[index]) workers_[index] = std::make_unique<Worker>(engine_, plan_);
    return *workers_[index];
  }

  /// Until the input pauses. The first worker has its job already. As these are tasks of the
  /// engine's own pool, each run keeps to its thread.
  void work_side_by_side() {
    for (size_t i = 0; i < workers_.size(); ++i) {
      worker(i);
    }
    std::atomic<bool> paused = false;
    engine_.pool().for_each(std::ssize(workers_), [&](int64_t task, int /*thread*/) {
      Worker& own = *workers_[task];
      if (task == 0) do_job(own);
      while (true) {
        {
          const std::lock_guard lock(source_mutex_);
          if (paused || must_stop() || !take_job(own, busy_patience)) paused = true;
          if (paused) return;
        }
        do_job(own);
      }
    });
  }

  /// Waits for the first record, but takes only those after it that have come already.
  Status fill_job(Worker& own, milliseconds patience) {
    const int64_t limit = is_settled() ? own.batches_in_job * batch_ : 1;
    size_t bytes = 0;
    while (own.count < limit) {
      if (own.count % batch_ == 0 && bytes >= most_bytes_in_job) break;
      if (std::ssize(own.records) == own.count) own.records.emplace_back();
      Record& record = own.records[own.count];
      MI_ASSIGN(const bool found, source_.next(record, patience));
      if (!found) break;
      bytes += record.bytes.size();
      ++own.count;
      patience = plan_.batch_was_asked && own.count % batch_ != 0 ? batch_patience : milliseconds();
    }
    return {};
  }

  bool take_job(Worker& own, milliseconds patience) {
    own.count = 0;
    own.ending = without_exceptions([&] { return fill_job(own, patience); });
    if (own.count == 0 && own.ending.ok()) return false;
    own.ticket = tickets_++;
    return true;
  }

  void do_job(Worker& own) {
    const std::span<Record> records = std::span(own.records).first(own.count);
    const Clock::time_point start = Clock::now();
    const Status processed = without_exceptions([&] {
      if (!records.empty()) own.runner.process(source_.format(), records, batch_);
      return Status();
    });
    if (!processed.ok()) return output_.publish(own.ticket, {}, processed);
    resize_job(own, Clock::now() - start);
    // A damaged model is no record's fault, and so none is skipped for it.
    const auto bad = std::ranges::find_if(records, [](Record& each) { return !each.status.ok(); });
    const Status intact = bad == records.end() ? Status() : engine_.intact();
    if (!intact.ok()) return output_.publish(own.ticket, {records.begin(), bad}, intact);
    output_.publish(own.ticket, records, own.ending);
  }

  void resize_job(Worker& own, Clock::duration elapsed) const {
    const bool was_full = own.count == own.batches_in_job * batch_;
    // Records of mixed shapes fill batches only if there are more of them to choose from.
    const bool wants_more = own.runner.has_run_short_batches() && own.batches_in_job < 16;
    if (was_full && (wants_more || (elapsed < shortest_job && own.count < most_records_in_job))) {
      own.batches_in_job *= 2;
    } else if (elapsed > 16 * shortest_job && batch_ == 1 && own.batches_in_job > 1) {
      own.batches_in_job /= 2;
    }
  }

  const Engine& engine_;
  const StreamPlan& plan_;
  const StreamOptions& options_;
  RecordSource& source_;
  OrderedOutput& output_;
  std::vector<std::unique_ptr<Worker>> workers_;
  std::mutex source_mutex_;
  int64_t tickets_ = 0;
  int64_t batch_ = 1;
  bool has_batch_;
};

/// An input of no bytes at all is most often the trace of a command that has failed.
Status check_nothing_is_lost(const StreamPlan& plan) {
  struct stat older = {};
  if (is_stream(plan.destination) || stat(plan.destination.c_str(), &older) != 0) return {};
  if (older.st_size == 0) return {};
  return invalid("{} is empty, so {} is left as it was", input_name(plan.source), plan.destination);
}

}  // namespace

Result<StreamTotals> run_stream(const Engine& engine, const InputOptions& input,
                                const OutputOptions& output, const StreamOptions& options) {
  MI_ASSIGN(const StreamPlan plan, plan_stream(engine, input, output, options));
  RecordSource source(plan.contents, options);
  MI_TRY(source.open(plan.source));
  MI_ASSIGN(ResultFile file, ResultFile::create(plan));
  OrderedOutput ordered(std::move(file), options);
  Watchdog watchdog;
  if (options.interrupted != nullptr && options.on_abandoned) {
    const milliseconds patience = is_stream(plan.destination) ? pipe_patience : file_patience;
    MI_TRY(watchdog.start(*options.interrupted, grace,
                          [&, patience] { options.on_abandoned(ordered.abandon(patience)); }));
  }
  if (options.on_start) options.on_start();
  Stream(engine, plan, options, source, ordered).run();
  if (source.has_ended() && source.is_empty()) MI_TRY(check_nothing_is_lost(plan));
  return ordered.finish();
}

}  // namespace mi
