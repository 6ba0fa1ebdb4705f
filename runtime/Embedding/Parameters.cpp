// An embedded trainer's weights: in memory, in a model's folder and in
// checkpoints.

#include "runtime/ABI/Names.h"
#include "runtime/Embedding/EmbeddedTrainer.h"
#include "runtime/Support/Text.h"
#include "runtime/Training/OutputFolder.h"
#include "runtime/Training/Stepper.h"
#include "runtime/Weights/Folder.h"

#include <fmt/format.h>

#include <algorithm>

namespace fs = std::filesystem;

namespace cogway::runtime {

static StateList selectParameters(const Program &program) {
  return selectStates(program, {schema::Role::Parameter});
}

/// Under their names and their aliases.
static std::map<std::string_view, const schema::State *>
indexParameters(const Program &program) {
  std::map<std::string_view, const schema::State *> index;
  for (const schema::State *state : selectParameters(program)) {
    index[state->name()->string_view()] = state;
    for (const flatbuffers::String *alias : *state->aliases())
      index.emplace(alias->string_view(), state);
  }
  return index;
}

/// The other aliases are for files: a name without its prefix, or as TensorFlow
/// spelt it.
static std::vector<std::string> listTiedNames(const schema::State &state) {
  std::vector<std::string> all{state.name()->str()}, tied;
  for (const flatbuffers::String *alias : *state.aliases())
    all.push_back(alias->str());
  for (const std::string &alias : std::span(all).subspan(1))
    if (!alias.ends_with(".gamma") && !alias.ends_with(".beta") &&
        std::ranges::none_of(all, [&](const std::string &longer) {
          return longer.ends_with('.' + alias);
        }))
      tied.push_back(alias);
  return tied;
}

static bool isAdapter(const Program &program, const schema::State &state) {
  return program.getRecipe().adapters() &&
         abi::adapter::isPart(state.name()->string_view());
}

static int64_t countElements(const schema::State &state) {
  return getTensorBytes(getShape(state), 1);
}

std::vector<EmbeddedTrainer::Parameter>
EmbeddedTrainer::listParameters(bool merges) const {
  std::vector<Parameter> parameters;
  for (const schema::State *state : selectParameters(program))
    if (!merges || !isAdapter(program, *state))
      parameters.push_back({state->name()->str(), listTiedNames(*state),
                            describeState(*state).shape});
  return parameters;
}

void EmbeddedTrainer::readWeights(
    std::span<const std::string> names, bool merges,
    const std::function<std::span<float>(size_t, int64_t)> &locate) {
  Turn turn(*this, Turn::Purpose::Read);
  auto states = indexParameters(program);
  TrainedModel trained = initial->describe(model.getWeights());
  if (!merges)
    trained.recipe = nullptr;
  for (size_t index = 0; index < names.size(); ++index) {
    if (!states.contains(names[index]))
      fail("the model has no parameter '{}'", names[index]);
    const schema::State &state = *states[names[index]];
    std::span<float> values = locate(index, countElements(state));
    streamWeight(trained, state, [&](int64_t first, std::span<float> piece) {
      std::ranges::copy(piece, values.begin() + first);
    });
  }
}

static void checkFits(const EmbeddedTrainer::Weight &weight,
                      const schema::State &state) {
  if (weight.shape && !std::ranges::equal(*weight.shape, getShape(state)))
    fail("'{}' has shape [{}], but the model needs [{}]", weight.name,
         fmt::join(*weight.shape, ", "), fmt::join(getShape(state), ", "));
  if (std::ssize(weight.values) != countElements(state))
    fail("'{}' has {}, but the model needs {}", weight.name,
         formatCount(std::ssize(weight.values), "value"), countElements(state));
}

static bool holds(const TrainedModel &trained, const schema::State &state,
                  std::span<const float> values) {
  bool isSame = true;
  streamWeight(trained, state, [&](int64_t first, std::span<float> piece) {
    isSame &= asChars(piece) == asChars(values.subspan(first, piece.size()));
  });
  return isSame;
}

std::pair<std::vector<std::string>, std::vector<std::string>>
EmbeddedTrainer::writeWeights(std::span<const Weight> weights,
                              Mismatch mismatch) {
  Turn turn(*this, Turn::Purpose::Change);
  auto states = indexParameters(program);
  std::map<const schema::State *, const Weight *> given;
  std::vector<std::string> missing, unknown;
  for (const Weight &weight : weights) {
    if (!states.contains(weight.name)) {
      unknown.push_back(weight.name);
      continue;
    }
    checkFits(weight, *states[weight.name]);
    const Weight &first =
        *given.emplace(states[weight.name], &weight).first->second;
    if (first.values.data() != weight.values.data() &&
        asChars(first.values) != asChars(weight.values))
      fail("'{}' and '{}' are tied, but their values differ", first.name,
           weight.name);
  }
  for (const schema::State *state : selectParameters(program))
    if (!given.contains(state) && !isAdapter(program, *state))
      missing.push_back(state->name()->str());
  if (mismatch != Mismatch::Allow && !unknown.empty())
    fail("the model has no parameter for {}", formatBriefly(unknown));
  if (mismatch == Mismatch::RefuseAny && !missing.empty())
    fail("the weights lack {}", formatBriefly(missing));

  StateStore &store = model.getWeights();
  TrainedModel unmerged = initial->describe(store);
  unmerged.recipe = nullptr;
  noteChange();
  for (auto [state, weight] : given) {
    // Adapters can be saved alone for as long as their base is unchanged.
    if (state->frozen() &&
        !(initial->areBase() && holds(unmerged, *state, weight->values)))
      initial->replace(*state, weight->values);
    writeFloats(store, *state, 0, weight->values);
    auto up = states.find(
        std::string(abi::adapter::getModule(state->name()->string_view()))
            .append(abi::adapter::kUp));
    if (up != states.end() && isAdapter(program, *up->second) &&
        !given.contains(up->second))
      writeFloats(store, *up->second, 0,
                  std::vector<float>(countElements(*up->second)));
  }
  return {missing, unknown};
}

void EmbeddedTrainer::save(const fs::path &folder, std::optional<bool> merges) {
  Turn turn(*this, Turn::Purpose::Read);
  const schema::Recipe &recipe = model.getRecipe();
  if (folder.empty())
    fail("the folder's name is empty");
  if (recipe.adapters() && initial->areBase() &&
      fs::exists(folder / kWeightsFile) && initial->need(folder))
    fail("saving adapters in {} would replace the model that they are for",
         folder.native());
  exportModel(
      initial->describe(model.getWeights()),
      listModelFiles(recipe, reader->getRules()), folder,
      merges.value_or(recipe.adapters() && recipe.adapters()->merges()));
}

bool EmbeddedTrainer::hasOtherWeights() {
  Turn turn(*this, Turn::Purpose::Read);
  return hasChanged || !own.options.init.empty();
}

void EmbeddedTrainer::saveCheckpoint(const fs::path &folder) {
  Turn turn(*this, Turn::Purpose::Read);
  fs::path place = folder / OutputFolder::kCheckpoints;
  // Saving removes later checkpoints, and only a run records settings.
  if (!Checkpoint::findSettings(place).value_or(Settings()).empty())
    fail("{} holds a run, which could not resume from this checkpoint. Choose "
         "another folder",
         folder.native());
  if (int64_t last = Checkpoint::findLastStep(place); last > state.step)
    fail(
        "{} has a checkpoint of step {}, but the trainer is at step {}. Choose "
        "another folder",
        folder.native(), last, state.step);
  if (std::optional<std::string> cause = explainNonFinite(model))
    fail("no checkpoint is saved: {}", *cause);
  createFolder(place);
  Checkpoint::save(place, model.getExecutor(), state, {},
                   own.options.keepCheckpoints);
}

void EmbeddedTrainer::loadCheckpoint(const fs::path &folder) {
  Turn turn(*this, Turn::Purpose::Change);
  std::optional<Checkpoint> newest =
      Checkpoint::findNewest(folder / OutputFolder::kCheckpoints);
  if (!newest)
    fail("{} has no checkpoint", folder.native());
  RunState saved = newest->getState();
  Checkpoint::restore(&*newest, model.getExecutor());
  noteChange();
  state = saved;
  if (!state.lossScale || !numbers.initialLossScale)
    state.lossScale = numbers.initialLossScale;
}

} // namespace cogway::runtime
