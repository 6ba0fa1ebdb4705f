#include "runtime/Training/Settings.h"

#include "runtime/ABI/Names.h"
#include "runtime/Support/Error.h"
#include "runtime/Training/Hyperparameters.h"
#include "runtime/Training/OutputFolder.h"
#include "runtime/Training/Recorded.h"

#include <fmt/format.h>

#include <charconv>

namespace cogway::runtime {

static constexpr const char *kPrecision = "--precision";
static constexpr const char *kMicroBatchSize = "--micro-batch-size";
static constexpr const char *kMaxTokens = "--max-tokens";
static constexpr const char *kLength =
    "the number of steps (--steps, --epochs)";

Settings describeRun(const Program &program, const RunOptions &options,
                     const LearningRate &learningRate, const Dataset &data,
                     const InitialWeights &initialWeights) {
  using fmt::to_string;
  const schema::Recipe &recipe = program.getRecipe();
  Settings settings{
      {"the hash of --model", recipe.model_hash()->str()},
      {"--task", recipe.task()->str()},
      {kPrecision, recipe.precision()->str()},
      {"--optimizer", recipe.optimizer()->str()},
      {"--adam-form", flatbuffers::GetString(recipe.adam_form())},
      {"--adam-epsilon", to_string(recipe.adam_epsilon())},
      {"--batch-size", to_string(recipe.batch_size())},
      {"--batch-tokens",
       recipe.batch_tokens() > 0 ? to_string(recipe.batch_tokens()) : "none"},
      {kMicroBatchSize, to_string(program.getBound(abi::dimension::kExamples))},
      {"--max-length", to_string(recipe.max_length())},
      {"the hash of --data", data.getHash()},
      {"--seed", to_string(options.seed)},
      {"--no-shuffle", to_string(options.noShuffle)},
      {"--drop-last", to_string(options.dropLast)},
  };
  settings.merge(learningRate.describe());
  settings.merge(Hyperparameters(recipe, options).settings);
  if (recipe.batch_tokens() > 0)
    settings[kMaxTokens] = to_string(program.getBound(abi::dimension::kTokens));
  if (isMasked(data.getRules().task))
    settings["--max-predictions"] = to_string(data.getRules().maxPredictions);
  if (!data.getRecordFiles().empty() && !options.noShuffle)
    settings["--shuffle-buffer"] = to_string(options.shuffleBuffer);
  if (recipe.encoder_prefix())
    settings["the use of --init-encoder"] = to_string(options.initEncoderOnly);
  if (learningRate.dependsOnLength())
    settings[kLength] = to_string(learningRate.totalSteps);
  if (std::optional<std::string> identity = initialWeights.identify())
    settings["the hash of the initial weights (--init)"] = *identity;
  return settings;
}

void checkSameRun(Settings recorded, const Settings &current,
                  const std::filesystem::path &output) {
  // What every run had, before these were options that checkpoints record.
  recorded.insert({{"--adam-beta1", "0.9"},
                   {"--adam-beta2", "0.999"},
                   {"--batch-tokens", "none"},
                   {"--clip", abi::clip::kGlobalNorm},
                   {"--clip-only", "none"},
                   {"--decay", abi::decay::kDecoupled}});
  std::string differences;
  for (const auto &[name, value] : current) {
    auto before = recorded.find(name);
    if (before == recorded.end() || before->second == value ||
        name == kMicroBatchSize || name == kMaxTokens)
      continue;
    differences +=
        fmt::format("  {} was {}, and is now {}", name, before->second, value);
    if (name == kLength)
      differences += "; under this --schedule, that changes every step's rate";
    differences += '\n';
  }
  if (!differences.empty())
    fail("cannot resume the run in {0}, because this one differs:\n{1}Choose "
         "another --output. To build on a finished run, add --init {0}",
         output.native(), differences);
}

Recorded readRecorded(const std::filesystem::path &output) {
  Settings settings =
      Checkpoint::findSettings(output / OutputFolder::kCheckpoints)
          .value_or(Settings());
  auto readSize = [&](const char *name) {
    const std::string &text = settings[name];
    int32_t size = 0;
    std::from_chars(text.data(), text.data() + text.size(), size);
    return size > 0 ? std::optional<int64_t>(size) : std::nullopt;
  };
  return {settings[kPrecision], readSize(kMicroBatchSize),
          readSize(kMaxTokens)};
}

} // namespace cogway::runtime
