#include "lib/Driver/Parameters.h"

#include "dialects/Train/Signature.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Patterns.h"
#include "runtime/Support/Text.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace cogway::train;
using cogway::runtime::fail;

namespace cogway::driver {

static bool hasMatchingName(const Port &port, const std::string &pattern) {
  SmallVector<StringRef> names{port.name};
  if (auto aliases = port.attributes.getAs<ArrayAttr>(kAliases))
    llvm::append_range(names, aliases.getAsValueRange<StringAttr>());
  return llvm::any_of(names, [&](StringRef name) {
    return runtime::matchesPattern(pattern, name.str());
  });
}

static std::vector<Port> findParameters(const Signature &model,
                                        std::string_view option,
                                        const std::string &pattern) {
  std::vector<Port> found;
  std::vector<std::string> names;
  for (const Port &port : model.getArguments(kParameter)) {
    names.push_back(port.name.str());
    if (hasMatchingName(port, pattern))
      found.push_back(port);
  }
  if (found.empty())
    fail("{}: '{}' matches no parameter. The model has {}", option, pattern,
         runtime::formatBriefly(names));
  return found;
}

/// Each of `rules` is `PATTERN=NUMBER`.
static void setNumbers(func::FuncOp model, std::string_view option,
                       ArrayRef<std::string> rules, StringRef attribute) {
  for (const std::string &rule : rules) {
    auto [pattern, text] = StringRef(rule).rsplit('=');
    double number = 0;
    bool isValid = !text.empty() && llvm::to_float(text, number) &&
                   number >= 0 && number <= 1e30;
    if (!isValid)
      fail("{}: expected PATTERN=NUMBER, with a number from 0 to 1e30, but got "
           "'{}'",
           option, rule);
    Signature signature(model);
    for (const Port &port : findParameters(signature, option, pattern.str()))
      model.setArgAttr(cast<BlockArgument>(port.tensor.get()).getArgNumber(),
                       attribute,
                       signature.getBuilder().getF64FloatAttr(number));
  }
}

static void mark(func::FuncOp model, std::string_view option,
                 ArrayRef<std::string> patterns, StringRef attribute,
                 Attribute value) {
  Signature signature(model);
  for (const std::string &pattern : patterns)
    for (const Port &port : findParameters(signature, option, pattern))
      signature.annotate(port.tensor, attribute, value);
}

void setParameterOptions(func::FuncOp model, const CompileOptions &options) {
  OpBuilder b(model);
  mark(model, "--freeze", options.frozen, kFrozen, b.getUnitAttr());
  mark(model, "--sparse-table", options.sparseTables, kTable,
       b.getStringAttr(kSparseTable));
  mark(model, "--distributed-table", options.distributedTables, kTable,
       b.getStringAttr(kDistributedTable));
  setNumbers(model, "--rate-multiplier", options.rateMultipliers,
             kRateMultiplier);
  setNumbers(model, "--parameter-decay", options.parameterDecays, kDecay);
}

std::vector<std::string> findClipped(func::FuncOp model,
                                     const CompileOptions &options) {
  Signature signature(model);
  std::vector<std::string> names;
  for (const std::string &pattern : options.clipOnly)
    for (const Port &port : findParameters(signature, "--clip-only", pattern))
      names.push_back(port.name.str());
  return names;
}

} // namespace cogway::driver
