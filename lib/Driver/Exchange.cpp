#include "lib/Driver/Exchange.h"

#include "cogway/Transforms/Passes.h"
#include "lib/Driver/Settings.h"
#include "runtime/ABI/Names.h"

#include "llvm/ADT/StringExtras.h"

#include <fmt/format.h>

using cogway::runtime::fail;

namespace cogway::driver {

using Compression = ExchangeOptions::Compression;

std::vector<double> getSparsities(const CompileOptions &options) {
  return options.dgc.sparsity.empty() ? std::vector{Compression().sparsity}
                                      : options.dgc.sparsity;
}

static Compression chooseCompression(const CompileOptions &options,
                                     const UpdateOptions &update) {
  if (options.ranks < 2 && !options.dgc.isResumed)
    fail("--dgc needs --ranks 2 or more");
  if (!llvm::is_contained(kDgcOptimizers, update.optimizer))
    fail("--dgc is for --optimizer {}, but the optimizer is {}",
         llvm::join(kDgcOptimizers, " or "), update.optimizer);
  if (update.clip != abi::clip::kTensorNorm)
    fail("--dgc clips each tensor by itself, so --clip cannot be {}",
         update.clip);
  if (options.shardsOptimizer || options.isPerReplica)
    fail("--dgc does not go with {}",
         options.shardsOptimizer
             ? "--shard-optimizer: each rank needs whole buffers of its own"
             : "--per-replica: it has its own rules for clipping");
  std::vector<double> sparsities = getSparsities(options);
  if (std::ranges::max(sparsities) >= 1)
    fail("--dgc-sparsity is the share that is not sent, so it must be below 1");
  return {std::ranges::min(sparsities),
          options.dgc.fewestElements.value_or(Compression().fewestElements),
          options.dgc.beginStep > 0};
}

std::optional<ExchangeOptions> chooseExchange(const CompileOptions &options,
                                              const UpdateOptions &update) {
  const CompileOptions::Dgc &dgc = options.dgc;
  ExchangeOptions exchange{
      options.ranks,
      choose("--transport", options.transport, "", {"f32", "bf16"}),
      options.bucketBytes.value_or(0),
      options.shardsOptimizer,
      options.isPerReplica,
      std::nullopt};
  if (dgc.isOn)
    exchange.compression = chooseCompression(options, update);
  else
    for (auto [option, isGiven] :
         {std::pair("--dgc-sparsity", !dgc.sparsity.empty()),
          std::pair("--dgc-rampup-begin-step", dgc.beginStep.has_value()),
          std::pair("--dgc-rampup-steps", dgc.rampSteps.has_value()),
          std::pair("--dgc-min-size", dgc.fewestElements.has_value())})
      options.fromRecipe.refuse(option, isGiven, "needs --dgc");

  if (choose("--strategy", options.strategy,
             options.ranks > 1 || dgc.isOn ? "all-reduce" : "single",
             {"single", "all-reduce"}) != "single")
    return exchange;
  if (options.ranks > 1)
    fail("--strategy single is for one rank, but --ranks is {}", options.ranks);
  if (dgc.isOn)
    fail("--dgc does not go with --strategy single");
  return std::nullopt;
}

std::map<std::string, std::string>
listExchangeChoices(const CompileOptions &options) {
  using fmt::to_string;
  const CompileOptions::Dgc &dgc = options.dgc;
  std::map<std::string, std::string> choices{
      {"transport", options.transport},
      {"shard-optimizer", to_string(options.shardsOptimizer)},
      {"per-replica", to_string(options.isPerReplica)},
      {"dgc", to_string(dgc.isOn)}};
  if (dgc.isOn)
    choices.insert(
        {{"dgc-sparsity", to_string(fmt::join(getSparsities(options), ","))},
         {"dgc-rampup-begin-step", to_string(dgc.getBeginStep())},
         {"dgc-rampup-steps", to_string(dgc.getRampSteps())},
         {"dgc-min-size", to_string(dgc.fewestElements.value_or(
                              Compression().fewestElements))}});
  return choices;
}

void dropExchange(CompileOptions &options) {
  options.strategy.clear();
  options.dgc = {};
}

} // namespace cogway::driver
