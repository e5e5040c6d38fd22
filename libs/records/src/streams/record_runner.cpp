#include "streams/record_runner.h"

#include <algorithm>
#include <cstring>

namespace mi {
namespace {

constexpr size_t most_verdicts = 1024;

}  // namespace

RecordRunner::RecordRunner(const Engine& engine, const StreamPlan& plan)
    : plan_(plan),
      session_(engine),
      states_added_(add_states(session_, plan.states)),
      standing_(plan.given),
      stacked_(plan.contents.ports.size()) {}

bool RecordRunner::has_optional_inputs(const Record& record) const {
  return std::ranges::any_of(std::span(record.inputs).subspan(stacked_.size()), &Tensor::defined);
}

const RecordRunner::Shapes& RecordRunner::shapes_of(const Record& record) {
  shapes_.clear();
  for (const Tensor& input : std::span(record.inputs).first(stacked_.size())) {
    shapes_.push_back(input.rank());
    shapes_.insert(shapes_.end(), input.shape().begin(), input.shape().end());
  }
  return shapes_;
}

void RecordRunner::process(const RecordFormat& format, std::span<Record> records, int64_t batch) {
  std::map<Shapes, std::vector<Record*>> by_shape;
  for (Record& record : records) {
    record.result.clear();
    record.inputs.resize(stacked_.size());
    record.inputs.resize(plan_.positions.size());
    record.status = format.decode(record, scratch_);
    if (!record.status.ok()) continue;
    if (batch == 1 || has_optional_inputs(record)) {
      record.status = run_alone(record);
    } else {
      by_shape[shapes_of(record)].push_back(&record);
    }
  }
  has_run_short_batches_ = false;
  for (const auto& [shapes, equals] : by_shape) {
    for (int64_t first = 0; first < std::ssize(equals); first += batch) {
      run(std::span(equals).subspan(first, std::min(batch, std::ssize(equals) - first)));
    }
    has_run_short_batches_ |= std::ssize(equals) % batch != 0;
  }
}

void RecordRunner::run(std::span<Record* const> group) {
  if (group.size() > 1 && run_batch(group).ok()) return;
  for (Record* record : group) {
    record->status = run_alone(*record);
  }
}

Status RecordRunner::set_inputs(const Record& record) {
  inputs_ = standing_;
  for (size_t port = 0; port < record.inputs.size(); ++port) {
    if (record.inputs[port].defined()) inputs_[plan_.positions[port]] = record.inputs[port];
  }
  if (!has_started_) return fill_initial_states(session_.engine(), plan_.states, inputs_);

  // If a record that restarts a state fails, the next goes on from the state before it.
  const Graph& graph = session_.engine().graph();
  for (const StateLink link : plan_.states) {
    if (!inputs_[link.input].defined() || standing_[link.input].defined()) continue;
    MI_ASSIGN(standing_[link.input], session_.state(graph.value(graph.inputs()[link.input]).name));
  }
  return {};
}

Status RecordRunner::run_alone(Record& record) {
  MI_TRY(states_added_);
  MI_TRY(set_inputs(record));
  session_.set_run_number(record.number - 1);
  MI_ASSIGN(const std::span<const Tensor> outputs, session_.run(inputs_));
  has_started_ = true;
  for (const StateLink link : plan_.states) {
    standing_[link.input] = Tensor();
  }
  if (plan_.written_states.empty()) {
    return plan_.formatter->append(record.result, outputs, record.kept);
  }
  MI_ASSIGN(parts_, with_states(session_, plan_.written_states, outputs));
  return plan_.formatter->append(record.result, parts_, record.kept);
}

const Result<OutputParts>& RecordRunner::parts_of_batch(const Record& record, int64_t count) {
  std::pair key(shapes_of(record), count);
  if (const auto known = verdicts_.find(key); known != verdicts_.end()) return known->second;
  if (verdicts_.size() == most_verdicts) verdicts_.clear();

  Batch batch = {.inputs = standing_, .count = count, .keeps_bits = !plan_.batch_was_asked};
  for (size_t port = 0; port < stacked_.size(); ++port) {
    batch.inputs[plan_.positions[port]] = record.inputs[port];
    batch.joined_inputs.push_back(plan_.positions[port]);
  }
  return verdicts_.emplace(std::move(key), separate_records(session_.engine().graph(), batch))
      .first->second;
}

Status RecordRunner::stack_inputs(std::span<Record* const> group) {
  inputs_ = standing_;
  for (size_t port = 0; port < stacked_.size(); ++port) {
    const Tensor& first = group[0]->inputs[port];
    Shape shape = first.shape();
    shape[0] *= std::ssize(group);
    if (!stacked_[port].defined() || stacked_[port].shape() != shape) {
      MI_ASSIGN(stacked_[port], Tensor::allocate(first.dtype(), shape));
    }
    const int64_t size = first.byte_size();
    for (size_t i = 0; i < group.size(); ++i) {
      std::memcpy(stacked_[port].mutable_data() + i * size, group[i]->inputs[port].data(), size);
    }
    inputs_[plan_.positions[port]] = stacked_[port];
  }
  return {};
}

Status RecordRunner::run_batch(std::span<Record* const> group) {
  const int64_t count = std::ssize(group);
  const Result<OutputParts>& parts = parts_of_batch(*group[0], count);
  MI_TRY(parts);
  MI_TRY(stack_inputs(group));
  MI_ASSIGN(const std::span<const Tensor> outputs, session_.run(inputs_));
  parts_.resize(outputs.size());
  for (int64_t i = 0; i < count; ++i) {
    for (size_t k = 0; k < outputs.size(); ++k) {
      MI_ASSIGN(parts_[k], (*parts)[k] ? part_of(outputs[k], *(*parts)[k], i, count) : outputs[k]);
    }
    group[i]->result.clear();
    group[i]->status = plan_.formatter->append(group[i]->result, parts_, group[i]->kept);
  }
  return {};
}

}  // namespace mi
