#include "test/ops/Support.h"

#include "cogway/Pipeline/Pipeline.h"
#include "runtime/Support/Error.h"

#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;
using cogway::runtime::fail;

namespace cogway::test {

MLIRContext &getContext() {
  static MLIRContext *context = [] {
    registerPasses();
    DialectRegistry registry;
    registerDialects(registry);
    // Never destroyed, because static objects own IR.
    return new MLIRContext(registry);
  }();
  return *context;
}

Module parse(StringRef text, StringRef path) {
  Module module =
      parseSourceString<ModuleOp>(text, ParserConfig(&getContext()), path);
  if (!module)
    fail("cannot parse {}", path.empty() ? text.str() : path.str());
  return module;
}

Module copyToModule(ArrayRef<func::FuncOp> functions) {
  Module module = ModuleOp::create(UnknownLoc::get(&getContext()));
  for (func::FuncOp function : functions)
    module->push_back(function.clone());
  return module;
}

func::FuncOp getOnlyFunction(const Module &module) {
  return llvm::getSingleElement(module.get().getOps<func::FuncOp>());
}

void runPasses(const Module &module, const Twine &pipeline) {
  PassManager pm(&getContext(), ModuleOp::getOperationName());
  if (failed(parsePassPipeline(pipeline.str(), pm)) || failed(pm.run(*module)))
    fail("the pipeline '{}' failed", pipeline.str());
}

void runFunctionPasses(const Module &module, const Twine &pipeline) {
  runPasses(module, "func.func(" + pipeline + ")");
}

Arrays interpret(const Module &module, ArrayRef<Array> arguments,
                 const Sizes &sizes, Rounding rounding) {
  Module primitives = copyToModule(getOnlyFunction(module));
  runFunctionPasses(primitives, "train-decompose{skeletons=true}");
  FailureOr<Arrays> results = interpreter::interpret(
      getOnlyFunction(primitives), arguments, sizes, rounding);
  if (failed(results))
    fail("the interpreter failed");
  return std::move(results).value_or(Arrays());
}

} // namespace cogway::test
