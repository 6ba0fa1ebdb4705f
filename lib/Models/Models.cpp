#include "cogway/Models/Models.h"

#include "cogway/Models/Blocks.h"
#include "runtime/ABI/Names.h"
#include "runtime/Support/Error.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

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
  void (*build)(train::Signature &, const Config &, const Variant &);
};

constexpr std::array kArchitectures{
    Architecture{"bart", abi::task::kTranslate, "BartForConditionalGeneration",
                 "BartModel", buildBart},
    Architecture{"bert", abi::task::kBertPretrain, "BertForPreTraining",
                 "BertModel", buildBert},
    Architecture{"bert", abi::task::kMaskedLM, "BertForMaskedLM", "BertModel",
                 buildBert},
    Architecture{"bert", abi::task::kClassify, "BertForSequenceClassification",
                 "BertModel", buildBert},
    Architecture{"gpt2", abi::task::kCausalLM, "GPT2LMHeadModel", "GPT2Model",
                 buildGPT2},
    Architecture{"marian", abi::task::kTranslate, "MarianMTModel",
                 "MarianModel", buildMarian},
    Architecture{"mindspore-transformer", abi::task::kTranslate,
                 "MindSporeTransformer", "MindSporeTransformer",
                 buildMindSporeTransformer},
};

std::string list(ArrayRef<Architecture> architectures,
                 std::string_view Architecture::*field) {
  llvm::SmallSetVector<StringRef, 4> values;
  for (const Architecture &architecture : architectures)
    values.insert(architecture.*field);
  return llvm::join(values, ", ");
}

/// The architectures of the config's type, one for each task. Never empty.
SmallVector<Architecture> findFamily(const Config &config,
                                     ArrayRef<std::string> names) {
  std::string modelType = config.getString({"model_type"}, "");
  for (const Architecture &candidate : kArchitectures)
    if (modelType.empty() && (llvm::is_contained(names, candidate.name) ||
                              llvm::is_contained(names, candidate.headless)))
      modelType = candidate.modelType;

  SmallVector<Architecture> family;
  llvm::copy_if(kArchitectures, std::back_inserter(family),
                [&](const Architecture &candidate) {
                  return candidate.modelType == modelType;
                });
  if (family.empty())
    config.reject(
        "model_type",
        fmt::format("is {}. Supported: {}",
                    modelType.empty()
                        ? "missing"
                        : "'" + modelType + "', which is not supported",
                    list(kArchitectures, &Architecture::modelType)));
  return family;
}

Architecture choose(const Config &config, std::string_view task) {
  std::vector<std::string> names = config.getStrings({"architectures"});
  SmallVector<Architecture> family = findFamily(config, names);
  for (const Architecture &candidate : family)
    if (task.empty() ? llvm::is_contained(names, candidate.name)
                     : task == candidate.task)
      return candidate;

  const Architecture &first = family.front();
  std::string tasks = list(family, &Architecture::task);
  if (!task.empty())
    config.reject(
        "model_type",
        fmt::format("is '{}', which has no --task {}. Choose from: {}",
                    first.modelType, task, tasks));
  if (!names.empty() && !llvm::is_contained(names, first.headless))
    config.reject("architectures",
                  fmt::format("is [{}], which is not supported. Supported: {}. "
                              "To train another head, name its --task",
                              fmt::join(names, ", "),
                              list(family, &Architecture::name)));
  if (family.size() > 1)
    config.reject("architectures",
                  "names no head, so --task is required. Choose from: " +
                      tasks);
  return first;
}

/// Settles the classes of `classify`, and returns how many there are.
int64_t chooseClasses(Config &config, std::optional<int64_t> given) {
  config.requireString("problem_type", "single_label_classification");
  if (given && (*given < 2 || *given > kMostWidth))
    runtime::fail("--num-labels must be from 2 to {}, but is {}", kMostWidth,
                  *given);
  int64_t count = given ? *given : config.getClassCount(kMostWidth);
  if (count < 2)
    config.reject(config.has("num_labels") ? "num_labels" : "id2label",
                  "gives fewer than two classes, and regression is not "
                  "supported. Name their number with --num-labels");
  config.setClasses(config.getClasses(count));
  return count;
}

} // namespace

OwningOpRef<ModuleOp> buildModel(MLIRContext &context, Config &config,
                                 StringRef task,
                                 std::optional<int64_t> classCount) {
  bool isTensorFlow = isTensorFlowBert(config);
  if (isTensorFlow)
    translateTensorFlowBert(config);
  Architecture architecture = choose(config, task);
  Variant variant{.task = runtime::parseTask(architecture.task),
                  .truncatesWeights = isTensorFlow};
  if (variant.task == Task::Classify)
    variant.classCount = chooseClasses(config, classCount);
  config.refuse("quantization_config");
  config.refuse("pruned_heads");

  context.loadDialect<func::FuncDialect, train::TrainDialect>();
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(&context));
  module.get()->setAttr(
      train::kConfig,
      StringAttr::get(&context, config.exportAs(architecture.modelType,
                                                architecture.name)));
  train::Signature model(*module, train::kModel, module->getLoc());
  architecture.build(model, config, variant);
  return module;
}

} // namespace cogway::models
