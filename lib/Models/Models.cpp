#include "cogway/Models/Models.h"

#include "cogway/Models/Blocks.h"
#include "runtime/ABI/Names.h"
#include "runtime/Support/Error.h"

#include "llvm/ADT/StringExtras.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

using namespace mlir;

namespace cogway::models {
namespace {

/// A task, and how the name of its class in transformers ends.
struct Ending {
  std::string_view task, name;
};

struct Family {
  std::string_view modelType;
  /// How the names of its classes start. With `Model`, it is the class with no
  /// head, whose config and weights serve as well.
  std::string_view name;
  void (*build)(train::Signature &, const Config &, const Variant &);
  std::span<const Ending> endings;

  std::string nameClass(const Ending &ending) const {
    return fmt::format("{}{}", name, ending.name);
  }
  bool isHeadless(ArrayRef<std::string> classes) const {
    return llvm::is_contained(classes, nameClass({"", "Model"}));
  }
  /// The first of its heads that is among `classes`, or null.
  const Ending *findEnding(ArrayRef<std::string> classes) const {
    auto found = llvm::find_if(endings, [&](const Ending &ending) {
      return llvm::is_contained(classes, nameClass(ending));
    });
    return found == endings.end() ? nullptr : &*found;
  }
};

using namespace abi::task;

constexpr Ending kClassifier{kClassify, "ForSequenceClassification"};
constexpr Ending kRegressor{kRegress, kClassifier.name};
constexpr Ending kTagger{kClassifyTokens, "ForTokenClassification"};
constexpr Ending kMasker{kMaskedLM, "ForMaskedLM"};
constexpr std::array kBertHeads{Ending{kBertPretrain, "ForPreTraining"},
                                kMasker, kClassifier, kRegressor, kTagger};
constexpr std::array kEncoderHeads{kMasker, kClassifier, kRegressor, kTagger};
constexpr std::array kDecoderHeads{Ending{kCausalLM, "ForCausalLM"},
                                   kClassifier, kRegressor, kTagger};
constexpr std::array kGPT2Heads{Ending{kCausalLM, "LMHeadModel"}};
constexpr std::array kTranslatorHeads{
    Ending{kTranslate, "ForConditionalGeneration"}};
constexpr std::array kMarianHeads{Ending{kTranslate, "MTModel"}};
constexpr std::array kMindSporeHeads{Ending{kTranslate, "Transformer"}};

constexpr std::array kFamilies{
    Family{"bart", "Bart", buildBart, kTranslatorHeads},
    Family{"bert", "Bert", buildBert, kBertHeads},
    Family{"distilbert", "DistilBert", buildDistilBert, kEncoderHeads},
    Family{"gpt2", "GPT2", buildGPT2, kGPT2Heads},
    Family{"llama", "Llama", buildLlama, kDecoderHeads},
    Family{"marian", "Marian", buildMarian, kMarianHeads},
    Family{"mindspore-transformer", "MindSpore", buildMindSporeTransformer,
           kMindSporeHeads},
    Family{"qwen2", "Qwen2", buildQwen2, kDecoderHeads},
    Family{"roberta", "Roberta", buildRoberta, kEncoderHeads},
    Family{"t5", "T5", buildT5, kTranslatorHeads},
    Family{"xlm-roberta", "XLMRoberta", buildXLMRoberta, kEncoderHeads},
};

/// The distinct values of `get`, for a message.
template <typename Items, typename Getter>
std::string list(const Items &items, const Getter &get) {
  std::vector<std::string> values;
  for (const auto &item : items)
    if (std::string value(std::invoke(get, item));
        !llvm::is_contained(values, value))
      values.push_back(value);
  return llvm::join(values, ", ");
}

const Family &findFamily(const Config &config) {
  std::string modelType = config.getString({"model_type"}, "");
  std::vector<std::string> classes = config.getStrings({"architectures"});
  for (const Family &family : kFamilies)
    if (modelType.empty()
            ? family.isHeadless(classes) || family.findEnding(classes)
            : modelType == family.modelType)
      return family;
  config.reject("model_type",
                fmt::format("is {}. Supported: {}",
                            modelType.empty()
                                ? "missing"
                                : "'" + modelType + "', which is not supported",
                            list(kFamilies, &Family::modelType)));
}

/// Whether transformers would train the config's classifier on numbers.
bool describesRegression(const Config &config) {
  int64_t count = config.getClassCount(kMostWidth);
  if (config.getString({"problem_type"}, count == 1 ? "regression" : "") !=
      "regression")
    return false;
  if (count != 1)
    config.reject("problem_type",
                  fmt::format("is 'regression' with {} outputs, but only one "
                              "is supported. For that, give --task regress",
                              count));
  return true;
}

Ending chooseEnding(const Config &config, const Family &family,
                    std::string_view task) {
  std::string tasks = list(family.endings, &Ending::task);
  if (!task.empty()) {
    auto found = std::ranges::find(family.endings, task, &Ending::task);
    if (found == family.endings.end())
      config.reject(
          "model_type",
          fmt::format("is '{}', which has no --task {}. Choose from: {}",
                      family.modelType, task, tasks));
    return *found;
  }

  std::vector<std::string> classes = config.getStrings({"architectures"});
  if (const Ending *named = family.findEnding(classes))
    return named->task == kClassify && describesRegression(config) ? kRegressor
                                                                   : *named;
  if (!classes.empty() && !family.isHeadless(classes))
    config.reject("architectures",
                  fmt::format("is [{}], which is not supported. Supported: {}. "
                              "To train another head, name its --task",
                              fmt::join(classes, ", "),
                              list(family.endings, [&](const Ending &ending) {
                                return family.nameClass(ending);
                              })));
  // A language model's body is most often trained as one.
  if (family.endings.size() > 1 && family.endings.front().task != kCausalLM)
    config.reject("architectures",
                  "names no head, so --task is required. Choose from: " +
                      tasks);
  return family.endings.front();
}

/// Settles the classes of examples or tokens, and returns how many there are.
int64_t chooseClasses(Config &config, Task task, std::optional<int64_t> given) {
  constexpr const char *kOneClass = "single_label_classification";
  if (config.getString({"problem_type"}, "") == "regression")
    config.set("problem_type", kOneClass);
  if (task == Task::Classify)
    config.requireString("problem_type", kOneClass);
  if (given && (*given < 2 || *given > kMostWidth))
    runtime::fail("--num-labels must be from 2 to {}, but is {}", kMostWidth,
                  *given);
  int64_t count = given ? *given : config.getClassCount(kMostWidth);
  if (count < 2)
    config.reject(config.has("num_labels") ? "num_labels" : "id2label",
                  "gives fewer than two classes. Name their number with "
                  "--num-labels, or predict a number with --task regress");
  return count;
}

} // namespace

OwningOpRef<ModuleOp> buildModel(MLIRContext &context, Config &config,
                                 StringRef task,
                                 std::optional<int64_t> classCount) {
  bool isTensorFlow = isTensorFlowBert(config);
  if (isTensorFlow)
    translateTensorFlowBert(config);
  const Family &family = findFamily(config);
  Ending ending = chooseEnding(config, family, task);
  Variant variant{.task = runtime::parseTask(ending.task),
                  .truncatesWeights = isTensorFlow};
  if (variant.task == Task::Classify || variant.task == Task::ClassifyTokens)
    variant.classCount = chooseClasses(config, variant.task, classCount);
  if (variant.task == Task::Regress) {
    variant.classCount = 1;
    config.set("problem_type", "regression");
  }
  if (variant.classCount > 0)
    config.setClasses(config.getClasses(variant.classCount));
  config.refuse("quantization_config");
  config.refuse("pruned_heads");

  context.loadDialect<func::FuncDialect, train::TrainDialect>();
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(&context));
  module.get()->setAttr(
      train::kConfig,
      StringAttr::get(&context, config.exportAs(family.modelType,
                                                family.nameClass(ending))));
  train::Signature model(*module, train::kModel, module->getLoc());
  family.build(model, config, variant);
  return module;
}

} // namespace cogway::models
