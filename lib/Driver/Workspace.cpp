#include "lib/Driver/Workspace.h"

#include "cogway/Pipeline/Pipeline.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Files.h"
#include "runtime/Support/Text.h"

#include "mlir/IR/Verifier.h"
#include "runtime/Support/Caller.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Process.h"

using namespace mlir;

namespace cogway::driver {

/// One mistake can recur in every layer.
static constexpr size_t kMostErrors = 10;

Workspace::Workspace(const CompileOptions &options)
    : modelPath(options.model), dumpFolder(options.dumpIR) {
  DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  context.printOpOnDiagnostic(false);
  context.getDiagEngine().registerHandler(
      [this](Diagnostic &diagnostic) { record(diagnostic); });
}

std::string Workspace::describe(const Diagnostic &diagnostic) const {
  Location location = diagnostic.getLocation();
  std::string place = modelPath;
  if (auto file = location->findInstanceOf<FileLineColLoc>())
    place = fmt::format("{}:{}:{}", file.getFilename().str(), file.getLine(),
                        file.getColumn());
  else if (auto name = location->findInstanceOf<NameLoc>())
    place += ": " + name.getName().str();
  return place + ": " + diagnostic.str();
}

void Workspace::record(Diagnostic &diagnostic) {
  std::string text = describe(diagnostic);
  for (const Diagnostic &note : diagnostic.getNotes())
    text += "\nnote: " + describe(note);
  if (diagnostic.getSeverity() != DiagnosticSeverity::Error) {
    if (warnings.insert(text).second)
      runtime::note("warning: {}", text);
  } else if (errors.size() < kMostErrors && !llvm::is_contained(errors, text)) {
    errors.push_back(std::move(text));
  }
}

void Workspace::check(LogicalResult result) {
  if (succeeded(result))
    return;
  if (errors.empty())
    runtime::fail("{}: the compiler failed, and gave no reason", modelPath);
  throw runtime::Error(llvm::join(errors, "\nerror: "));
}

void Workspace::runPasses(ModuleOp module,
                          function_ref<void(OpPassManager &)> build) {
  PassManager pm(&context, ModuleOp::getOperationName());
  pm.enableVerifier(llvm::sys::Process::GetEnv("COGWAY_VERIFY") == "1");
  build(pm);
  check(pm.run(module));
  runtime::checkInterrupt();
}

void Workspace::verify(ModuleOp module) { check(mlir::verify(module)); }

void Workspace::runPhase(StringRef name, ModuleOp module,
                         function_ref<void(OpPassManager &)> build) {
  runPasses(module, build);
  verify(module);
  if (!llvm::is_contained(phases, name))
    phases.push_back(name.str());
  auto number = llvm::find(phases, name) - phases.begin() + 1;
  dump(fmt::format("{}-{}.mlir", number, name.str()),
       [&] { return print(module); });
}

void Workspace::dump(const std::string &name,
                     function_ref<std::string()> getText) {
  if (dumpFolder.empty())
    return;
  runtime::createFolder(dumpFolder);
  runtime::writeFileAtomically(dumpFolder / name, getText());
}

std::string print(Operation *op, OpPrintingFlags flags) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  op->print(stream, flags.assumeVerified());
  if (!text.ends_with('\n'))
    text += '\n';
  return text;
}

} // namespace cogway::driver
