#include "runtime/Training/BestModel.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Suggest.h"
#include "runtime/Support/Text.h"

#include <fcntl.h>

#include <algorithm>
#include <cmath>

namespace cogway::runtime {
namespace {

namespace fs = std::filesystem;

constexpr const char *kBest = "best";
constexpr const char *kRecord = "evaluation.json";
/// A new model is written under the first name, and renamed to the second once
/// it is whole. That decides it: after a crash, the next process moves it in.
/// Swapping two folders in one call would not work on network file systems.
constexpr const char *kDraft = ".best-draft", *kNext = ".best-next";

/// 1 if more is better, -1 if less is, or 0 for a count.
int getDirection(std::string_view key) {
  for (const char *end : {"loss", "perplexity", "mse"})
    if (key.ends_with(end))
      return -1;
  for (const char *end : {"accuracy", "f1", "pearson"})
    if (key.ends_with(end))
      return 1;
  return 0;
}

void syncFolder(const fs::path &folder) {
  OpenFile(folder, O_RDONLY | O_DIRECTORY).sync();
}

/// A trainer evaluates its own copy of the weights, while asynchronous servers
/// move on. Only tables have no such copy.
class EvaluatedWeights final : public StateStore {
public:
  explicit EvaluatedWeights(Model &model)
      : all(model.getWeights()), own(model.getExecutor()) {}

  const Program &getProgram() const override { return all.getProgram(); }
  void writeState(std::string_view name, std::span<const std::byte> bytes,
                  int64_t start) override {
    all.writeState(name, bytes, start);
  }
  void readState(std::string_view name, std::span<std::byte> bytes,
                 int64_t start) override {
    (findByName(own.getProgram()->states(), name) ? own : all)
        .readState(name, bytes, start);
  }

private:
  StateStore &all, &own;
};

} // namespace

std::string chooseBestKey(const RunOptions &options, const Evaluation &blank) {
  std::string given = options.keepBest.value_or("eval_loss");
  if (given == "none")
    return "";
  if (options.evalData.empty() || options.evalEvery == 0) {
    options.fromRecipe.refuse(
        "--keep-best", options.keepBest.has_value(),
        "needs evaluations to choose from: give --eval-data and --eval-every");
    return "";
  }
  JsonWriter figures;
  std::vector<std::string> keys =
      JsonObject::parse(blank.addTo(figures).getText()).getNames();
  std::erase_if(keys, [](const auto &key) { return getDirection(key) == 0; });
  // As in transformers, the prefix may be left out.
  for (const std::string &key : keys)
    if (key == given || key == "eval_" + given)
      return key;
  keys.emplace_back("none");
  throw Error(describeBadChoice("--keep-best", given, keys));
}

BestModel::BestModel(const OutputFolder &output, std::string key,
                     std::string dataHash, int64_t step)
    : output(output), key(std::move(key)), dataHash(std::move(dataHash)) {
  fs::remove_all(output.getPath() / kDraft);
  if (fs::exists(output.getPath() / kNext))
    publish();
  takeUp(step);
}

fs::path BestModel::getPath(const OutputFolder &output) {
  return output.getPath() / kBest;
}

void BestModel::takeUp(int64_t step) {
  fs::path folder = getPath(), path = folder / kRecord;
  if (!fs::exists(path)) {
    if (!key.empty() && fs::exists(fs::symlink_status(folder)))
      fail("training would overwrite {}, which it did not write. Move that, "
           "or give --keep-best none",
           folder.native());
    return;
  }
  // It is of a run that left no checkpoint, and that this one replaces.
  if (step == 0) {
    fs::rename(folder, output.getPath() / kDraft);
    fs::remove_all(output.getPath() / kDraft);
    return;
  }
  if (key.empty())
    return;

  MappedFile file(path);
  atPlace(path.native(), [&] {
    JsonObject record = JsonObject::parse(file.getContents());
    int64_t recorded = record.getInteger("step");
    if (record.getString("chosen_by") == key &&
        record.getString("eval_data_hash") == dataHash) {
      best = {key, recorded, record.getNumber(key)};
      return;
    }
    fs::path aside =
        output.getPath() / fmt::format("{}-step-{}", kBest, recorded);
    if (fs::exists(aside / kRecord))
      fs::remove_all(aside);
    fs::rename(folder, aside);
    note("The best model so far was chosen by another figure or on other "
         "data. It is now {}",
         aside.native());
  });
}

bool BestModel::offer(Model &model, int64_t step,
                      const Evaluation &evaluation) {
  JsonWriter record;
  evaluation.addTo(record.addInteger("step", step))
      .addString("eval_data_hash", dataHash)
      .addString("chosen_by", key);
  JsonObject figures = JsonObject::parse(record.getText());
  if (!figures.isNumber(key) || !std::isfinite(evaluation.scores.loss))
    return false;
  double value = figures.getNumber(key);
  if (best && getDirection(key) * (value - best->value) <= 0)
    return false;

  fs::path draft = output.getPath() / kDraft;
  createFolder(draft);
  EvaluatedWeights weights(model);
  output.saveModel(weights, draft);
  writeFileAtomically(draft / kRecord, record.getLine());
  fs::rename(draft, output.getPath() / kNext);
  syncFolder(output.getPath());
  publish();
  best = {key, step, value};
  return true;
}

/// Each file is replaced whole, and but for the record only the weights differ
/// from their predecessors. So a reader always finds a model.
void BestModel::publish() const {
  fs::path next = output.getPath() / kNext, folder = getPath();
  if (!fs::exists(folder))
    return fs::rename(next, folder);
  std::vector<fs::path> files(fs::directory_iterator(next), {});
  std::ranges::partition(
      files, [](const fs::path &file) { return file.filename() != kRecord; });
  for (const fs::path &file : files)
    fs::rename(file, folder / file.filename());
  syncFolder(folder);
  fs::remove(next);
}

} // namespace cogway::runtime
