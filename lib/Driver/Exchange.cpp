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

static constexpr const char *kSingle = "single", *kAllReduce = "all-reduce",
                            *kParameterServer = "parameter-server";

static std::string chooseStrategy(const CompileOptions &options) {
  return choose("--strategy", options.strategy,
                options.servers > 0                     ? kParameterServer
                : options.ranks > 1 || options.dgc.isOn ? kAllReduce
                                                        : kSingle,
                {kSingle, kAllReduce, kParameterServer});
}

std::optional<ServerOptions> chooseServers(const CompileOptions &options) {
  // A server sums its trainers in one kernel.
  constexpr int64_t kMostTrainers = 1024;
  if (std::string strategy = chooseStrategy(options);
      strategy != kParameterServer) {
    if (options.servers > 0)
      fail("--servers is for --strategy {}, but the strategy is {}",
           kParameterServer, strategy);
    for (auto [option, isGiven] :
         {std::pair("--async", options.isAsynchronous),
          std::pair("--no-slicing", options.keepsWhole),
          std::pair("--min-block-size", options.minBlockSize.has_value()),
          std::pair("--placement", !options.placement.empty())})
      options.fromRecipe.refuse(option, isGiven, "needs --servers");
    return std::nullopt;
  }
  if (options.servers == 0)
    fail("--strategy {} needs --servers 1 or more", kParameterServer);
  if (options.ranks > kMostTrainers)
    fail("servers take at most {} ranks, but --ranks is {}", kMostTrainers,
         options.ranks);
  for (auto [option, isGiven] :
       {std::pair("--dgc", options.dgc.isOn),
        std::pair("--per-replica", options.isPerReplica),
        std::pair("--shard-optimizer", options.shardsOptimizer),
        std::pair("--transport", options.transport != "f32"),
        std::pair("--bucket-size", options.bucketBytes.has_value())})
    if (isGiven)
      fail("{} is for --strategy {}, and does not go with --servers", option,
           kAllReduce);
  ServerOptions defaults;
  return ServerOptions{options.ranks,
                       options.servers,
                       options.isAsynchronous,
                       !options.keepsWhole,
                       options.minBlockSize.value_or(defaults.minBlockSize),
                       choose("--placement", options.placement,
                              defaults.placement, {"round-robin", "hash"})};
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

  if (std::string strategy = chooseStrategy(options); strategy != kSingle)
    return strategy == kAllReduce ? std::optional(exchange) : std::nullopt;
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
      {"servers", to_string(options.servers)},
      {"async", to_string(options.isAsynchronous)},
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
  if (options.servers > 0)
    return;
  options.isAsynchronous = options.keepsWhole = false;
  options.minBlockSize.reset();
  options.placement.clear();
}

} // namespace cogway::driver
