#include "lib/Driver/Servers.h"

#include "cogway/Target/Serialize.h"
#include "dialects/Exec/Ops.h"
#include "runtime/Memory/Allowances.h"

using namespace mlir;

namespace cogway::driver {

static StringRef getTarget(const CompileOptions &options,
                           const Settings &settings) {
  return settings.machine.gpu ? "host" : StringRef(options.target);
}

Machine findServerMachine(const CompileOptions &options,
                          const Settings &settings) {
  return llvm::cantFail(Machine::lookUp(getTarget(options, settings)));
}

int64_t planServer(Workspace &workspace, ModuleOp server,
                   const CompileOptions &options, const Settings &settings) {
  workspace.runPhase((server.getName().value_or("") + "-plan").str(), server,
                     [&](OpPassManager &pm) {
                       buildPlanPipeline(pm,
                                         findServerMachine(options, settings));
                     });
  return exec::findOnly<exec::ArenaOp>(server).getBytes() +
         runtime::kRuntimeBytes + runtime::kStreamingBytes +
         runtime::kGrpcBytes + options.ranks * runtime::kOutboxBytes;
}

std::vector<uint8_t> compileServer(Workspace &workspace, ModuleOp server,
                                   const CompileOptions &options,
                                   const Settings &settings) {
  planServer(workspace, server, options, settings);
  workspace.runPasses(server, [&](OpPassManager &pm) {
    buildCodeGenPipeline(pm, getTarget(options, settings));
  });
  std::unique_ptr<schema::ProgramT> program =
      translateToProgram(server, findServerMachine(options, settings));
  workspace.check(success(program != nullptr));
  return serialize(*program);
}

} // namespace cogway::driver
