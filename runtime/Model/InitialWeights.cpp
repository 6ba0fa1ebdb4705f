#include "runtime/Model/InitialWeights.h"

#include "runtime/Support/Error.h"
#include "runtime/Weights/Folder.h"
#include "runtime/Weights/Weights.h"

#include <utility>

namespace cogway::runtime {

InitialWeights::InitialWeights(const schema::Recipe &recipe, std::string init,
                               bool isEncoderOnly)
    : folder(std::move(init)) {
  if (isEncoderOnly) {
    prefix = flatbuffers::GetString(recipe.encoder_prefix());
    if (prefix.empty())
      fail("--init-encoder needs a model with an encoder and heads, such as "
           "BERT. Use --init");
  }
  if (!folder.empty() || !recipe.weights_folder())
    return;
  folder = recipe.weights_folder()->str();
  recordedHash = flatbuffers::GetString(recipe.weights_hash());
}

std::optional<std::string> InitialWeights::identify() const {
  if (areFresh())
    return "fresh";
  if (recordedHash)
    return recordedHash;
  if (findWeightFiles(folder).empty())
    return std::nullopt;
  return hashWeights(folder);
}

bool InitialWeights::loadInto(Model &model, uint64_t seed) const {
  if (!model.loadsWeights())
    return true;
  bool areWhole = true;
  auto drawFresh = [&] {
    model.drawFreshWeights(seed);
    areWhole = false;
  };
  if (areFresh()) {
    drawFresh();
    return false;
  }
  if (recordedHash) {
    bool areGone = findWeightFiles(folder).empty();
    if (areGone || hashWeights(folder) != recordedHash)
      fail("this program was compiled from the weights in {}, which {}. Name "
           "the folder of initial weights with --init",
           folder, areGone ? "are missing" : "have changed since");
  }
  loadWeights(model.getWeights(), folder, drawFresh, prefix);
  return areWhole;
}

} // namespace cogway::runtime
