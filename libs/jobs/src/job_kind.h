#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "mi/core/registration.h"
#include "mi/graph/bundle.h"
#include "mi/jobs/job.h"
#include "mi/text/tokenizer.h"

// What a job is built from. Each kind of job is a file that registers a `JobKind`.
namespace mi::jobs {

/// A model that is being made into a job.
class JobSource {
 public:
  JobSource(ModelBundle bundle, JobOptions options);

  /// A file may be damaged, so check a setting before using it as a size or an index.
  const Attributes& settings() const { return bundle_.settings; }
  const ModelBundle& bundle() const { return bundle_; }
  const JobOptions& options() const { return options_; }

  /// Takes a graph out of the bundle, the first that is left if `name` is empty. The engines of one
  /// source share their backend and their threads.
  Result<Engine> compile(std::string_view name = {});

  /// Opens the asset "tokenizer".
  Result<std::shared_ptr<const Tokenizer>> tokenizer() const;

  /// With the task, the metadata, and the engines that have been compiled so far.
  JobInfo start_info(JobInput input) const;

 private:
  ModelBundle bundle_;
  JobOptions options_;
  std::vector<Engine> engines_;
  std::map<std::string, std::string> metadata_;
};

/// Keeps a job's description, and checks the options of its sessions against it.
class ModelJob : public Job {
 public:
  explicit ModelJob(JobInfo info) : info_(std::move(info)) {}

  const JobInfo& info() const final { return info_; }
  Result<std::unique_ptr<JobSession>> start(const Attributes& options) const final;

 private:
  /// `options` has each of `JobInfo::options`, of the kind that it has there.
  virtual Result<std::unique_ptr<JobSession>> start_session(const Attributes& options) const = 0;

  JobInfo info_;
};

struct JobKind {
  /// The settings "task" and "input" of the models that it runs. The input is "text", "image" or
  /// "sound".
  std::string_view task;
  std::string_view input;
  Result<std::shared_ptr<const Job>> (*make)(JobSource& source);
};

/// The head of the list that `MI_REGISTER_JOB` adds to.
const Registration<JobKind>*& job_registry();

Result<std::shared_ptr<const Job>> make_job(ModelBundle bundle, const JobOptions& options);

}  // namespace mi::jobs

/// Registers the `JobKind` that the argument initialises.
#define MI_REGISTER_JOB(...) \
  MI_REGISTER(::mi::jobs::JobKind, ::mi::jobs::job_registry(), __VA_ARGS__)
