#include "streams/ordered_output.h"

#include <thread>

namespace mi {
namespace {

Status with_remark(const Status& failure, const std::string& remark) {
  return {failure.code(), "{}; {}", fmt::make_format_args(failure.message(), remark)};
}

}  // namespace

Status OrderedOutput::write(const Record& record) {
  if (record.status.ok()) return file_.add_result(record);
  Status failure = record.status.context("{}", name_of_record(record.number, record.line));
  const bool is_its_own = failure.code() != ErrorCode::system && failure.code() != ErrorCode::usage;
  if (!options_.skips_bad_records || !is_its_own) return failure;
  MI_TRY(file_.add_failure(record, failure.message()));
  if (options_.on_bad_record) options_.on_bad_record(failure.message());
  ++totals_.bad_records;
  return {};
}

Status OrderedOutput::write(std::span<Record> records) {
  for (const Record& record : records) {
    MI_TRY(write(record));
    ++totals_.records;
  }
  MI_TRY(file_.flush());
  if (options_.on_progress) options_.on_progress(totals_.records);
  return {};
}

void OrderedOutput::publish(int64_t ticket, std::span<Record> records, const Status& ending) {
  std::unique_lock lock(mutex_);
  turn_changed_.wait(lock, [&] { return turn_ == ticket; });
  if (!stopped_) {
    failure_ = without_exceptions([&] { return write(records); });
    if (failure_.ok()) failure_ = ending;
    stopped_ = !failure_.ok();
  }
  ++turn_;
  turn_changed_.notify_all();
}

Result<StreamTotals> OrderedOutput::close() {
  stopped_ = true;
  if (failure_.ok() && (options_.interrupted == nullptr || !*options_.interrupted)) {
    MI_TRY(file_.commit());
    return totals_;
  }
  const Result<std::string> partial = file_.commit_partial();
  if (failure_.ok()) {
    MI_ASSIGN(totals_.partial_file, partial);
    return totals_;
  }
  if (!partial.ok()) return with_remark(failure_, partial.status().message());
  return partial->empty() ? failure_
                          : with_remark(failure_, "the earlier results are in " + *partial);
}

Result<StreamTotals> OrderedOutput::finish() {
  const std::lock_guard lock(mutex_);
  if (!outcome_) outcome_ = close();
  return *outcome_;
}

Result<StreamTotals> OrderedOutput::abandon(std::chrono::milliseconds patience) {
  constexpr std::chrono::milliseconds pause(10);
  std::unique_lock lock(mutex_, std::defer_lock);
  for (; !lock.try_lock(); patience -= pause) {
    if (patience < pause) return system_failure("the last result could not be written whole");
    std::this_thread::sleep_for(pause);
  }
  if (!outcome_) outcome_ = close();
  return *outcome_;
}

}  // namespace mi
