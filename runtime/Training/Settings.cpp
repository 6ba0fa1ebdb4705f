#include "runtime/Training/Settings.h"

#include "runtime/ABI/Names.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"
#include "runtime/Training/OutputFolder.h"
#include "runtime/Training/Recorded.h"

#include <fmt/format.h>

#include <charconv>

namespace cogway::runtime {

static constexpr const char *kPrecision = "--precision";
static constexpr const char *kMicroBatchSize = "--micro-batch-size";
static constexpr const char *kMaxTokens = "--max-tokens";
static constexpr const char *kRanks = "--ranks";
/// These decide only how the work is shared out, so a resume may change them.
static constexpr std::array<std::string_view, 7> kFreeOnResume{
    kMicroBatchSize,     kMaxTokens,  kRanks,   "--transport",
    "--shard-optimizer", "--servers", "--async"};
static constexpr const char *kLength =
    "the number of steps (--steps, --epochs)";

Settings describeRun(const Program &program, const RunOptions &options,
                     const TrainingPlan &plan) {
  const LearningRate &learningRate = plan.learningRate;
  const DataRules &rules = plan.getRules();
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
      {kRanks, to_string(recipe.ranks())},
      {"--max-length", to_string(recipe.max_length())},
      {"the hash of --data", plan.data ? plan.data->getHash() : "none"},
      {"--seed", to_string(options.seed)},
      {"--no-shuffle", to_string(options.noShuffle)},
      {"--drop-last", to_string(options.dropLast)},
  };
  settings.merge(learningRate.describe());
  settings.insert(plan.numbers.settings.begin(), plan.numbers.settings.end());
  if (recipe.batch_tokens() > 0)
    settings[kMaxTokens] = to_string(program.getBound(abi::dimension::kTokens));
  if (isMasked(rules.task))
    settings["--max-predictions"] = to_string(rules.maxPredictions);
  if (plan.data && !plan.data->getRecordFiles().empty() && !options.noShuffle)
    settings["--shuffle-buffer"] = to_string(options.shuffleBuffer);
  if (hasClasses(rules.task))
    settings["the order of the classes"] =
        fmt::to_string(fmt::join(rules.classes, ", "));
  if (recipe.encoder_prefix())
    settings["the use of --init-encoder"] = to_string(options.initEncoderOnly);
  if (learningRate.dependsOnLength())
    settings[kLength] = to_string(learningRate.totalSteps);
  if (std::optional<std::string> identity = plan.initialWeights.identify())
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
                   {"--decay", abi::decay::kDecoupled},
                   {"--dgc", "false"},
                   {"--per-replica", "false"}});
  std::string differences;
  for (const auto &[name, value] : current) {
    auto before = recorded.find(name);
    bool scalesSteps = name == kRanks && recorded["--per-replica"] == "true";
    if (before == recorded.end() || before->second == value ||
        (std::ranges::count(kFreeOnResume, name) != 0 && !scalesSteps))
      continue;
    differences +=
        fmt::format("  {} was {}, and is now {}", name, before->second, value);
    if (name == kLength)
      differences += "; under this --schedule, that changes every step's rate";
    if (scalesSteps)
      differences +=
          "; under --per-replica, that changes the size of a gradient";
    differences += '\n';
  }
  if (!differences.empty())
    fail("cannot resume the run in {0}, because this one differs:\n{1}Choose "
         "another --output. To build on a finished run, add --init {0}",
         output.native(), differences);
}

Settings describeRoutine(const TrainingPlan &plan, const RunOptions &options) {
  auto describe = [](std::optional<int64_t> steps) {
    return steps ? fmt::to_string(*steps) : "not given";
  };
  Settings settings = plan.settings;
  settings.insert(
      {{kLength, describe(plan.totalSteps)},
       {"--steps-per-epoch", describe(plan.stepsPerEpoch)},
       {"--save-every", describe(options.saveEvery)},
       {"--save-every-epoch", fmt::to_string(options.saveEveryEpoch)},
       {"--eval-every", describe(options.evalEvery)},
       {"the hash of --eval-data",
        plan.evalData ? plan.evalData->getHash() : "none"}});
  return settings;
}

void checkSameOnAllRanks(Group &group, const Settings &settings) {
  std::string own;
  for (const auto &[name, value] : settings)
    own += fmt::format("{0}{2}{1}{2}", name, value, '\0');
  std::string ofChief = group.broadcastText(own);
  group.together([&] {
    std::map<std::string_view, std::array<std::string_view, 2>> values;
    for (size_t side : {0, 1}) {
      std::vector<std::string_view> words =
          split(side == 0 ? ofChief : own, '\0');
      for (size_t word = 0; word + 1 < words.size(); word += 2)
        values
            .try_emplace(
                words[word],
                std::array<std::string_view, 2>{"not given", "not given"})
            .first->second[side] = words[word + 1];
    }
    std::string differences;
    for (const auto &[name, value] : values)
      if (value[0] != value[1])
        differences += fmt::format("\n  {} is {} here, but {} on rank 0", name,
                                   value[1], value[0]);
    if (!differences.empty())
      fail("all ranks must run one program with the same options, but:{}",
           differences);
  });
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
  return {settings[kPrecision], settings["--dgc"] == "true",
          readSize(kRanks).value_or(1), readSize(kMicroBatchSize),
          readSize(kMaxTokens)};
}

} // namespace cogway::runtime
