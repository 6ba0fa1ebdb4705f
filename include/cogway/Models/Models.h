// From a Hugging Face config to a model in the train dialect.

#ifndef COGWAY_MODELS_MODELS_H
#define COGWAY_MODELS_MODELS_H

#include "cogway/Models/Config.h"
#include "dialects/Train/Signature.h"
#include "runtime/Data/Rules.h"

namespace cogway::models {

inline constexpr const char *kTensorFlowConfigFile = "bert_config.json";

/// The modules that hold all of an encoder's parameters but its heads'.
inline constexpr const char *kBert = "bert";
inline constexpr const char *kDistilBert = "distilbert";
inline constexpr const char *kRoberta = "roberta";
inline constexpr std::array kEncoders{kBert, kDistilBert, kRoberta};

/// A module with `@model` and `train.config`, which is `config` as this leaves
/// it. An empty `task` means that of the config's `architectures`, and
/// `classCount` overrides the config's. Throws a `runtime::Error` for a config
/// that is invalid or unsupported.
mlir::OwningOpRef<mlir::ModuleOp> buildModel(mlir::MLIRContext &context,
                                             Config &config,
                                             llvm::StringRef task,
                                             std::optional<int64_t> classCount);

/// What decides a model, apart from its config.
struct Variant {
  runtime::Task task;
  /// The outputs of a classifier. Regression has one.
  int64_t classCount = 0;
  /// Whether fresh weights are cut off at two deviations, as in TensorFlow.
  bool truncatesWeights = false;
};

/// Each architecture fills in an empty function.
void buildBart(train::Signature &model, const Config &config,
               const Variant &variant);
void buildBert(train::Signature &model, const Config &config,
               const Variant &variant);
void buildDistilBert(train::Signature &model, const Config &config,
                     const Variant &variant);
void buildGPT2(train::Signature &model, const Config &config,
               const Variant &variant);
void buildLlama(train::Signature &model, const Config &config,
                const Variant &variant);
void buildMarian(train::Signature &model, const Config &config,
                 const Variant &variant);
void buildMindSporeTransformer(train::Signature &model, const Config &config,
                               const Variant &variant);
void buildQwen2(train::Signature &model, const Config &config,
                const Variant &variant);
void buildRoberta(train::Signature &model, const Config &config,
                  const Variant &variant);
void buildT5(train::Signature &model, const Config &config,
             const Variant &variant);
void buildXLMRoberta(train::Signature &model, const Config &config,
                     const Variant &variant);

/// Whether `config` is TensorFlow's `bert_config.json`, which names no type.
bool isTensorFlowBert(const Config &config);
/// Rewrites such a config as transformers' config of the same model.
void translateTensorFlowBert(Config &config);

} // namespace cogway::models

#endif // COGWAY_MODELS_MODELS_H
