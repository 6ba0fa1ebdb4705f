// Runs the passes that a user names.

#include "cogway/Driver/Driver.h"
#include "cogway/Pipeline/Pipeline.h"
#include "lib/Driver/Source.h"
#include "runtime/Support/Error.h"

#include "mlir/Pass/PassRegistry.h"

#include <mutex>

using namespace mlir;

namespace cogway::driver {

PrintedIR runPipeline(const std::string &name, const std::string &text,
                      const std::string &pipeline) {
  static std::once_flag once;
  std::call_once(once, registerPasses);
  CompileOptions options;
  options.model = name;
  Workspace workspace(options);
  OwningOpRef<ModuleOp> module = parseText(workspace, name, text);

  // Left in, the anchor would mean the modules within this one.
  StringRef passes = StringRef(pipeline).trim();
  if (passes.ends_with(")") && passes.consume_front("builtin.module("))
    passes = passes.drop_back();
  PassManager pm(&workspace.getContext(), ModuleOp::getOperationName(),
                 OpPassManager::Nesting::Implicit);
  std::string complaint;
  llvm::raw_string_ostream stream(complaint);
  if (failed(parsePassPipeline(passes, pm, stream)))
    runtime::fail("cannot read the pipeline '{}': {}", pipeline,
                  StringRef(complaint).trim().str());
  workspace.check(pm.run(*module));
  return {print(*module), print(*module, OpPrintingFlags().enableDebugInfo())};
}

} // namespace cogway::driver
