#include "lib/Driver/Adapters.h"

#include "cogway/Transforms/Passes.h"
#include "dialects/Train/Signature.h"
#include "runtime/ABI/Names.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Patterns.h"
#include "runtime/Support/Text.h"

#include <fmt/format.h>

#include <set>

using namespace mlir;
using cogway::runtime::fail;

namespace cogway::driver {

/// As in PEFT, a target may be only the last parts of a module's name.
static bool isTarget(const AdaptableLayer &layer, const std::string &pattern) {
  std::string module(abi::adapter::getModule(layer.weight));
  return runtime::matchesPattern(pattern, module) ||
         runtime::matchesPattern("*." + pattern, module);
}

static std::vector<AdaptableLayer> chooseLayers(func::FuncOp model,
                                                const CompileOptions &options) {
  std::vector<AdaptableLayer> layers = listAdaptableLayers(model);
  if (layers.empty())
    fail("--lora-rank needs linear layers, but {} has none with a weight of "
         "its own",
         options.model);
  const std::vector<std::string> &patterns = options.lora.targets;
  for (const std::string &pattern : patterns) {
    if (llvm::any_of(layers, [&](const AdaptableLayer &layer) {
          return isTarget(layer, pattern);
        }))
      continue;
    std::set<std::string_view> names;
    for (const AdaptableLayer &layer : layers) {
      std::string_view module = abi::adapter::getModule(layer.weight);
      names.insert(module.substr(module.rfind('.') + 1));
    }
    fail("--lora-targets: '{}' matches no linear layer. Their names end in {}",
         pattern, fmt::join(names, ", "));
  }
  if (!patterns.empty())
    std::erase_if(layers, [&](const AdaptableLayer &layer) {
      return llvm::none_of(patterns, [&](const std::string &pattern) {
        return isTarget(layer, pattern);
      });
    });
  return layers;
}

std::optional<schema::AdaptersT> addAdapters(Workspace &workspace,
                                             ModuleOp module,
                                             const CompileOptions &options) {
  const CompileOptions::Lora &lora = options.lora;
  if (!lora.rank) {
    for (auto [name, isGiven] :
         {std::pair("--lora-alpha", lora.alpha.has_value()),
          {"--lora-dropout", lora.dropout.has_value()},
          {"--lora-targets", !lora.targets.empty()},
          {"--lora-merge", lora.merges}})
      options.fromRecipe.refuse(name, isGiven, "needs --lora-rank");
    return std::nullopt;
  }

  std::vector<AdaptableLayer> layers =
      chooseLayers(module.lookupSymbol<func::FuncOp>(train::kModel), options);
  schema::AdaptersT adapters;
  adapters.rank = *lora.rank;
  adapters.alpha = lora.alpha.value_or(2 * static_cast<double>(*lora.rank));
  adapters.dropout = lora.dropout.value_or(0);
  adapters.is_in_out = layers.front().isInOut;
  adapters.merges = lora.merges;
  AddAdaptersOptions pass{adapters.rank, adapters.alpha, adapters.dropout, {}};
  for (const AdaptableLayer &layer : layers) {
    if (layer.isInOut != adapters.is_in_out)
      fail("adapters need weights of one layout, but only one of '{}' and '{}' "
           "is transposed. Choose with --lora-targets",
           layers.front().weight, layer.weight);
    pass.only.push_back(layer.weight);
  }
  workspace.runPasses(module, [&](OpPassManager &pm) {
    pm.addNestedPass<func::FuncOp>(createAddAdapters(pass));
    pm.addNestedPass<func::FuncOp>(createNumberStreams());
  });
  return adapters;
}

} // namespace cogway::driver
