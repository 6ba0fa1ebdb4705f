#include "runtime/Model/InitialWeights.h"

#include "runtime/Support/Error.h"
#include "runtime/Weights/Folder.h"
#include "runtime/Weights/ReplacedWeights.h"
#include "runtime/Weights/States.h"

#include <utility>

namespace cogway::runtime {

InitialWeights::InitialWeights(const schema::Recipe &recipe, std::string init,
                               bool isEncoderOnly)
    : recipe(recipe), folder(std::move(init)) {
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

bool InitialWeights::need(const std::filesystem::path &other) const {
  std::error_code isAbsent;
  return equivalent(other, folder, isAbsent) ||
         (!areFresh() && hasAdapters(folder) &&
          equivalent(other, AdapterConfig::read(folder).base.name, isAbsent));
}

std::optional<std::string> InitialWeights::identify() const {
  if (loadedIdentity)
    return loadedIdentity;
  if (areFresh())
    return "fresh";
  if (recordedHash)
    return recordedHash;
  if (!holdsWeights(folder))
    return std::nullopt;
  return hashWeights(folder);
}

const StoredWeights *InitialWeights::open(const Program &program) const {
  if (!areFresh() && !stored) {
    if (bool areGone = !holdsWeights(folder);
        recordedHash && (areGone || hashWeights(folder) != recordedHash))
      fail("this program was compiled from the weights in {}, which {}. Name "
           "the folder of initial weights with --init",
           folder, areGone ? "are missing" : "have changed since");
    stored.emplace(program, folder, &recipe, prefix);
  }
  return stored ? &*stored : nullptr;
}

TrainedModel InitialWeights::describe(StateStore &store) const {
  const Program &program = store.getProgram();
  return {store, hasFrozenWeights(program) ? open(program) : nullptr, &recipe,
          replaced.get()};
}

void InitialWeights::replace(const schema::State &state,
                             std::span<const float> values) {
  if (!replaced)
    replaced = std::make_shared<ReplacedWeights>();
  replaced->set(state, values);
}

bool InitialWeights::loadInto(Model &model, uint64_t seed) const {
  if (!model.loadsWeights() || loadedIdentity)
    return true;
  auto drawFresh = [&] { model.drawFreshWeights(seed); };
  const StoredWeights *weights = open(model.getWeights().getProgram());
  if (weights)
    weights->loadInto(model.getWeights(), drawFresh);
  else
    drawFresh();
  return weights && weights->isWhole();
}

} // namespace cogway::runtime
