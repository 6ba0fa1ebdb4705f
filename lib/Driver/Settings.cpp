#include "lib/Driver/Settings.h"

#include "cogway/Transforms/Passes.h"
#include "cogway/Transforms/RecomputePolicy.h"
#include "lib/Driver/Exchange.h"
#include "runtime/ABI/Names.h"
#include "runtime/Data/Rules.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Suggest.h"

#include "llvm/ADT/StringExtras.h"

#include <cmath>

using cogway::runtime::fail;

namespace cogway::driver {

std::optional<int64_t> parseBytes(std::string_view text) {
  llvm::StringRef rest = llvm::StringRef(text).trim();
  llvm::StringRef digits =
      rest.take_front(rest.find_first_not_of("0123456789."));
  std::string unit = rest.drop_front(digits.size()).ltrim().lower();
  double bytes = 0;
  if (!llvm::to_float(digits, bytes))
    return std::nullopt;
  if (!unit.empty() && unit != "b") {
    size_t power = llvm::StringRef("kmgt").find(unit.front());
    std::string suffix = unit.substr(1);
    if (power == llvm::StringRef::npos ||
        !(suffix.empty() || suffix == "ib" || suffix == "b"))
      return std::nullopt;
    bytes *= std::pow(suffix == "b" ? 1000 : 1024, power + 1);
  }
  if (bytes < 1 || bytes > 0x1p60)
    return std::nullopt;
  return static_cast<int64_t>(bytes);
}

std::string choose(std::string_view option, const std::string &given,
                   const std::string &absent,
                   llvm::ArrayRef<std::string> supported) {
  const std::string &value = given.empty() ? absent : given;
  if (!llvm::is_contained(supported, value))
    throw runtime::Error(runtime::describeBadChoice(option, value, supported));
  return value;
}

static Machine findMachine(const std::string &target) {
  llvm::Expected<Machine> machine = Machine::lookUp(target);
  if (!machine)
    fail("--target: {}", llvm::toString(machine.takeError()));
  return std::move(*machine);
}

static UpdateOptions chooseUpdate(const CompileOptions &options) {
  using namespace abi::decay;
  UpdateOptions update;
  update.optimizer =
      choose("--optimizer", options.optimizer, "", getOptimizerNames());
  auto isOneOf = [&](llvm::ArrayRef<llvm::StringRef> optimizers) {
    return llvm::is_contained(optimizers, update.optimizer);
  };
  auto allowOnly = [&](const char *option, bool isGiven,
                       llvm::ArrayRef<llvm::StringRef> optimizers) {
    options.fromRecipe.refuse(
        option, isGiven && !isOneOf(optimizers),
        fmt::format("is for --optimizer {}, but the optimizer is {}",
                    llvm::join(optimizers, " or "), update.optimizer));
  };
  constexpr std::array<llvm::StringRef, 3> kAdams{"adamw", "adam", "lamb"};
  allowOnly("--adam-form", !options.adamForm.empty(), kAdams);
  allowOnly("--adam-epsilon", options.adamEpsilon.has_value(), kAdams);
  allowOnly("--nesterov", options.nesterov, {"momentum"});
  allowOnly("--centered", options.centered, {"rmsprop"});

  update.adamForm = choose("--adam-form", options.adamForm, update.adamForm,
                           {"pytorch", "tensorflow"});
  update.adamEpsilon = options.adamEpsilon.value_or(update.adamEpsilon);
  // The update is in f32, and must not divide by zero.
  bool isInRange = update.adamEpsilon >= 1e-30 && update.adamEpsilon <= 1;
  if (!isInRange)
    fail("--adam-epsilon must be from 1e-30 to 1, but is {}",
         update.adamEpsilon);
  update.nesterov = options.nesterov && isOneOf({"momentum"});
  update.centered = options.centered && isOneOf({"rmsprop"});
  update.isLazy = options.isLazy;
  update.decay = choose("--decay", options.decay,
                        isOneOf({"adamw", "lamb", "sgd"}) ? kDecoupled : kL2,
                        {kDecoupled, kL1, kL2});
  if (update.decay == kDecoupled && update.optimizer == "ftrl")
    fail("--decay decoupled does not suit --optimizer ftrl, which computes "
         "each weight afresh. Use --ftrl-l2, or --decay l2");
  update.clip = choose(
      "--clip", options.clip,
      options.dgc.isOn ? abi::clip::kTensorNorm : abi::clip::kGlobalNorm,
      std::vector<std::string>(abi::clip::kAll.begin(), abi::clip::kAll.end()));
  return update;
}

Settings::Settings(const CompileOptions &options)
    : machine(findMachine(options.target)),
      precision(choose("--precision", options.precision,
                       machine.hasFastBF16 ? "bf16" : "f32",
                       {"f32", "bf16", "fp16"})),
      update(chooseUpdate(options)), servers(chooseServers(options)),
      exchange(chooseExchange(options, update)),
      isEager(choose("--mode", options.mode, "", {"graph", "eager"}) ==
              "eager"),
      recompute(options.recompute) {
  using namespace abi::task;
  if (!options.task.empty())
    choose("--task", options.task, "",
           {kCausalLM, kMaskedLM, kBertPretrain, kClassify, kRegress,
            kClassifyTokens, kTranslate, kCustom});
  if (llvm::Error error = RecomputePolicy::parse(recompute).takeError())
    fail("--recompute: {}", llvm::toString(std::move(error)));
  if (isEager && recompute != "auto" && recompute != "none")
    fail("--recompute {} is for --mode graph. Eager mode rebuilds nothing",
         recompute);
  if (isEager)
    recompute = "none";
}

static constexpr int64_t kDefaultBatchSize = 8;

static int64_t chooseLength(const CompileOptions &options,
                            const Limits &limits) {
  int64_t most = limits.length.value_or(INT32_MAX);
  if (most < 1)
    fail("{}: the model has no room for even one position", options.model);
  if (options.maxLength > most)
    fail("--max-length is {}, but the model has only {} positions",
         *options.maxLength, most);
  if (!options.maxLength && !limits.length && !limits.declaredLength)
    fail("{} sets no limit on an example's length, so --max-length is required",
         options.model);
  return options.maxLength.value_or(
      std::min(most, limits.declaredLength.value_or(most)));
}

Bounds::Bounds(const CompileOptions &options, const Limits &limits)
    : batchSize(options.batchSize.value_or(
          options.batchTokens.value_or(kDefaultBatchSize))),
      length(chooseLength(options, limits)), ranks(options.ranks),
      translates(limits.task == abi::task::kTranslate),
      isCutByTokens(options.batchTokens && !options.microBatchSize &&
                    !limits.isPadded) {
  batchTokens =
      std::min(options.batchTokens.value_or(INT64_MAX), batchSize * length);
  globalBatchSize = std::min(batchSize, batchTokens);
  batchSize = llvm::divideCeilSigned(globalBatchSize, ranks);
  mostTokens = std::min(batchTokens, batchSize * length);
  // A quarter over an even share makes a second pass rare.
  batchTokens = std::min(mostTokens, batchTokens / ranks * 5 / 4 + length);
  examples = std::min(options.microBatchSize.value_or(batchSize), batchSize);
  for (auto [name, most] : {std::pair("--batch-tokens", options.batchTokens),
                            std::pair("--max-tokens", options.maxTokens),
                            std::pair("--cache-tokens", options.cacheTokens)})
    if (most && *most < length)
      fail("{} is {}, but one example may have {} tokens. Raise it, or lower "
           "--max-length",
           name, *most, length);
  if (!options.microBatchSize && !options.maxTokens && !options.batchTokens)
    examples = std::min(examples, INT32_MAX / length);
  tokens = std::min(options.maxTokens.value_or(examples * length), batchTokens);
  // An example takes at least one token, or with padding a whole row.
  examples = std::min(examples, limits.isPadded ? tokens / length : tokens);
  tokens = std::min(tokens, examples * length);
  if (tokens > INT32_MAX)
    fail("a micro-batch of {} examples of {} tokens is over the limit of {} "
         "tokens. Lower --micro-batch-size",
         examples, length, INT32_MAX);
  if (!limits.whyWholeBatch.empty() && (ranks > 1 || accumulates()))
    fail("the model needs each batch whole, because {}. So it cannot have a "
         "smaller --micro-batch-size, or several --ranks",
         limits.whyWholeBatch);
  if (isMasked(runtime::parseTask(limits.task)))
    predictions = options.maxPredictions.value_or(length);
  if (!limits.fields.empty() && (options.batchTokens || options.maxTokens))
    fail("{} names its own fields, so it has no tokens for --batch-tokens or "
         "--max-tokens to count",
         options.model);
  for (const runtime::Field &field : limits.fields)
    if (field.isSequence())
      ofFields.insert(ofFields.end(),
                      {{field.rows, tokens}, {field.longest, length}});

  // No more than a micro-batch holds, so that generating needs less memory than
  // training does, but enough for a beam search through one translation.
  int64_t beams = options.beams > 0 ? options.beams : translates ? 4 : 1;
  cacheTokens = options.cacheTokens.value_or(
      std::max({std::min<int64_t>(tokens, 8192), beams * length,
                options.leastCacheTokens}));
  hypotheses = std::max(beams, std::clamp<int64_t>(cacheTokens / 16, 8, 256));
}

std::vector<train::Symbol> Bounds::getSymbols() const {
  std::vector<train::Symbol> symbols{{abi::dimension::kExamples, examples},
                                     {abi::dimension::kLongest, length},
                                     {abi::dimension::kTokens, tokens}};
  if (translates)
    symbols.insert(symbols.end(), {{abi::dimension::kLongestTarget, length},
                                   {abi::dimension::kTargetTokens, tokens}});
  if (predictions > 0)
    symbols.push_back({abi::dimension::kPredictions,
                       std::min(tokens, examples * predictions)});
  llvm::append_range(symbols, ofFields);
  return symbols;
}

StepOptions getStepOptions(const Settings &settings, const Bounds &bounds) {
  StepOptions options;
  for (const train::Symbol &symbol : bounds.getSymbols())
    options.bounds.push_back(train::Dim(symbol).str());
  options.precision = settings.precision;
  options.update = settings.update;
  options.exchange = settings.exchange;
  options.servers = settings.servers;
  options.passes = bounds.countPasses();
  options.isEager = settings.isEager;
  options.mergesProjections =
      settings.machine.gpu && !settings.isEager && settings.precision != "f32";
  options.cacheTokens = bounds.cacheTokens;
  options.hypotheses = bounds.hypotheses;
  options.accumulate = bounds.accumulates();
  return options;
}

} // namespace cogway::driver
