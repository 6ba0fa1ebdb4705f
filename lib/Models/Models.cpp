#include "cogway/Models/Models.h"

#include <fmt/format.h>

using namespace mlir;

namespace cogway::models {
namespace {

struct Architecture {
  std::string_view modelType, task;
  /// Its class in transformers.
  std::string_view name;
  /// The class with no head, whose config and weights serve as well.
  std::string_view headless;
  void (*build)(train::Signature &, const Config &);
};

constexpr std::array kArchitectures{
    Architecture{"gpt2", "causal-lm", "GPT2LMHeadModel", "GPT2Model",
                 buildGPT2},
};

std::string listAll(std::string_view Architecture::*field) {
  return fmt::to_string(
      fmt::join(llvm::map_to_vector(kArchitectures, std::mem_fn(field)), ", "));
}

const Architecture &choose(const Config &config, std::string_view task) {
  std::string modelType = config.getString({"model_type"}, "");
  std::vector<std::string> names = config.getStrings({"architectures"});
  if (modelType.empty() && names.empty())
    config.reject("model_type", "is missing. Supported: " +
                                    listAll(&Architecture::modelType));

  for (const Architecture &candidate : kArchitectures) {
    bool isNamed = llvm::is_contained(names, candidate.name) ||
                   llvm::is_contained(names, candidate.headless);
    bool hasType =
        modelType.empty() ? isNamed : modelType == candidate.modelType;
    bool hasTask =
        task.empty() ? isNamed || names.empty() : task == candidate.task;
    if (hasType && hasTask)
      return candidate;
  }

  if (!modelType.empty() &&
      !std::ranges::count(kArchitectures, modelType, &Architecture::modelType))
    config.reject("model_type",
                  fmt::format("is '{}', which is not supported. Supported: {}",
                              modelType, listAll(&Architecture::modelType)));
  config.reject("architectures",
                fmt::format("is [{}], which is not supported. Supported: {}. "
                            "To train another head, name its --task",
                            fmt::join(names, ", "),
                            listAll(&Architecture::name)));
}

} // namespace

OwningOpRef<ModuleOp> buildModel(MLIRContext &context, const Config &config,
                                 StringRef task) {
  const Architecture &architecture = choose(config, task);
  config.refuse("quantization_config");
  config.refuse("pruned_heads");

  context.loadDialect<func::FuncDialect, train::TrainDialect>();
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(&context));
  module.get()->setAttr(
      train::kConfig,
      StringAttr::get(&context, config.exportAs(architecture.modelType,
                                                architecture.name)));
  train::Signature model(*module, train::kModel, module->getLoc());
  architecture.build(model, config);
  return module;
}

} // namespace cogway::models
