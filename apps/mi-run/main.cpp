#include "idle_flags.h"
#include "mi/cli/log.h"
#include "mi/cli/tool.h"
#include "mi/core/file_roles.h"
#include "mi/diagnose/debugging.h"
#include "mi/graph/defaults.h"
#include "mi/runtime/backend.h"
#include "request.h"
#include "single_run.h"
#include "stream_run.h"

namespace mi::run {
namespace {

Result<cli::Outcome> run(const cli::Flags& flags, Request& request) {
  MI_TRY(complete_request(flags, request));
  MI_TRY(declare_output(request.output.path.empty() ? "-" : request.output.path, "-o"));
  if (!request.trace.empty()) MI_TRY(declare_output(request.trace, "--trace"));
  request.output.added = request.edits.dumps;
  MI_ASSIGN(Graph graph,
            load_edited_model(request.model, request.load, request.edits, request.engine.disabled));
  MI_TRY(open_defaults(graph));
  MI_ASSIGN(const Engine engine, Engine::compile(std::move(graph), request.engine));
  cli::detail("running on {} with {} threads", engine.backend().name(), engine.threads());
  IdleFlags idle(request);
  MI_ASSIGN(const cli::Outcome outcome,
            request.streams ? run_records(engine, request) : run_files(engine, request));
  idle.warn(flags);
  return outcome;
}

}  // namespace
}  // namespace mi::run

int main(int argc, char** argv) {
  mi::cli::Flags flags("mi-run", "Run a model on files or on a stream of records");
  mi::run::Request request;
  mi::run::declare_flags(flags, request);
  return mi::cli::run_tool(flags, argc, argv, [&] { return mi::run::run(flags, request); });
}
