#include "lib/Driver/Compilation.h"

#include "cogway/Target/Serialize.h"
#include "lib/Driver/Cache.h"
#include "lib/Driver/Exchange.h"
#include "lib/Driver/Folder.h"
#include "lib/Driver/PlanFigures.h"
#include "lib/Driver/Servers.h"
#include "runtime/ABI/Names.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Files.h"
#include "runtime/Support/Text.h"
#include "runtime/Weights/Folder.h"

#include <fmt/format.h>

using namespace mlir;

namespace cogway::driver {

Compilation::Compilation(const CompileOptions &options)
    : options(options), settings(options), workspace(options),
      source(loadSource(workspace, options)), bounds(options, source.limits) {}

Plan Compilation::plan(Entries entries) {
  Search search(workspace, source, options, settings, entries);
  return makePlan(workspace, search, options, settings);
}

std::unique_ptr<schema::ProgramT> Compilation::generateCode(Search &search) {
  Fit fit = search.run();
  workspace.runPhase("codegen", *fit.module, [&](OpPassManager &pm) {
    buildCodeGenPipeline(pm, options.target);
  });
  std::unique_ptr<schema::ProgramT> program =
      translateToProgram(*fit.module, settings.machine);
  workspace.check(success(program != nullptr));
  for (const auto &kernel : program->executable->kernels)
    if (!kernel->ptx.empty())
      workspace.dump(kernel->name + ".ptx", [&] { return kernel->ptx; });

  for (const OwningOpRef<ModuleOp> &server : fit.servers) {
    program->servers.push_back(std::make_unique<schema::ServerT>());
    program->servers.back()->program =
        compileServer(workspace, *server, options, settings);
  }

  // The runtime cuts micro-batches by all of these, whichever the kernels read.
  for (const train::Symbol &symbol : fit.bounds.getSymbols()) {
    if (std::ranges::count(program->dimensions, symbol.name,
                           &schema::DimensionT::name))
      continue;
    auto dimension = std::make_unique<schema::DimensionT>();
    dimension->name = symbol.name;
    dimension->bound = symbol.bound;
    program->dimensions.push_back(std::move(dimension));
  }
  return program;
}

std::map<std::string, std::string> Compilation::listUpdateChoices() const {
  const UpdateOptions &update = settings.update;
  auto join = [](ArrayRef<std::string> list) {
    return list.empty() ? "none" : fmt::format("{}", fmt::join(list, ","));
  };
  std::map<std::string, std::string> choices = listExchangeChoices(options);
  choices.insert({{"nesterov", fmt::to_string(update.nesterov)},
                  {"centered", fmt::to_string(update.centered)},
                  {"lazy", fmt::to_string(update.isLazy)},
                  {"decay", update.decay},
                  {"clip", update.clip},
                  {"clip-only", join(options.clipOnly)},
                  {"parameter-decay", join(options.parameterDecays)},
                  {"rate-multiplier", join(options.rateMultipliers)}});
  return choices;
}

std::string Compilation::describeInputs(Entries entries,
                                        const Search &search) const {
  const Machine &machine = settings.machine;
  StepOptions step = getStepOptions(settings, bounds);
  std::string inputs = fmt::format(
      "{}\n{}\n{} {} {} {} {} {}\n{}\n{} {} {} {} {}\n{}\n", source.hash,
      fmt::join(entries, ","), fmt::join(step.bounds, ","), step.precision,
      step.update.optimizer, step.update.adamForm, step.update.adamEpsilon,
      step.accumulate,
      fmt::join(llvm::make_second_range(listUpdateChoices()), "\n"),
      options.target, machine.name, machine.llvmCPU, machine.llvmFeatures,
      machine.cacheBytes, search.describeInputs());
  if (settings.exchange)
    inputs +=
        fmt::format("{} {}\n", options.ranks, settings.exchange->bucketBytes);
  if (const std::optional<ServerOptions> &servers = settings.servers)
    inputs +=
        fmt::format("{} {} {} {} {}\n", servers->trainers, servers->slices,
                    servers->minBlockSize, servers->placement,
                    findServerMachine(options, settings).llvmFeatures);
  // An eager program holds the ops' locations, which the hash leaves out.
  if (settings.isEager)
    inputs += print(*source.module, OpPrintingFlags().enableDebugInfo());
  return inputs;
}

std::unique_ptr<schema::RecipeT>
Compilation::makeRecipe(bool withWeights) const {
  auto recipe = std::make_unique<schema::RecipeT>();
  recipe->task = source.limits.task;
  recipe->precision = settings.precision;
  recipe->optimizer = settings.update.optimizer;
  recipe->batch_size = bounds.globalBatchSize;
  recipe->ranks = static_cast<int32_t>(options.ranks);
  recipe->is_per_replica = options.isPerReplica;
  recipe->is_asynchronous = settings.servers && options.isAsynchronous;
  for (const runtime::Field &field : source.limits.fields) {
    auto &added =
        *recipe->fields.emplace_back(std::make_unique<schema::FieldT>());
    added.name = field.name;
    added.element = field.isFloat ? schema::Element::F32 : schema::Element::I32;
    added.shape = field.shape;
    added.rows = field.rows;
    added.longest = field.longest;
    added.limit = field.limit;
    added.ignored = static_cast<uint8_t>(field.ignored);
    added.ignored_label = field.ignoredLabel;
    added.counted_from = field.countedFrom;
    added.uncounted = field.uncounted;
  }
  if (options.dgc.isOn) {
    recipe->compression = std::make_unique<schema::CompressionT>();
    recipe->compression->sparsity = getSparsities(options);
    recipe->compression->begin_step = options.dgc.getBeginStep();
    recipe->compression->ramp_steps = options.dgc.getRampSteps();
  }
  recipe->batch_tokens = options.batchTokens.value_or(0);
  recipe->label_smoothing = source.labelSmoothing;
  recipe->special_tokens = std::make_unique<schema::SpecialTokensT>();
  schema::SpecialTokensT &special = *recipe->special_tokens;
  special.decoder_start = source.special.decoderStart;
  special.begin = source.special.begin;
  special.end = source.special.end;
  special.pad = source.special.pad;
  special.forced_first = source.special.forcedFirst;
  recipe->max_length = bounds.length;
  recipe->vocabulary_size = source.limits.vocabularySize;
  recipe->class_count = source.limits.classCount;
  recipe->max_predictions = bounds.predictions;
  recipe->token_type_count = source.limits.tokenTypeCount;
  recipe->example_classes = source.classes;
  recipe->encoder_prefix = source.encoderPrefix;
  recipe->model_hash = source.trainingHash;
  recipe->adam_form = settings.update.adamForm;
  recipe->adam_epsilon = settings.update.adamEpsilon;
  for (const auto &[name, value] : listUpdateChoices()) {
    auto choice = std::make_unique<schema::ChoiceT>();
    choice->name = name;
    choice->value = value;
    recipe->update_choices.push_back(std::move(choice));
  }
  recipe->replaces_head = options.replacesHead;
  if (source.adapters)
    recipe->adapters = std::make_unique<schema::AdaptersT>(*source.adapters);
  recipe->is_eager = settings.isEager;
  recipe->hidden_size = source.hiddenSize;

  auto addFile = [&](std::string name, std::string_view contents) {
    auto file = std::make_unique<schema::FileT>();
    file->name = std::move(name);
    file->contents.assign(contents.begin(), contents.end());
    recipe->files.push_back(std::move(file));
  };
  if (!source.config.empty())
    addFile(kConfigFile, source.config);
  if (source.folder.empty())
    return recipe;

  if (!std::filesystem::is_directory(source.folder))
    runtime::fail("{}: its weights or tokenizer are in {}, but there is no "
                  "such folder. Correct or remove train.folder",
                  options.model, source.folder.native());
  std::filesystem::path base = findBaseModel(source.folder);
  recipe->base_folder = base;
  recipe->base_name = getHubName(base);
  const std::filesystem::path &companions =
      hasTokenizer(source.folder) ? source.folder : base;
  for (const std::filesystem::path &path : findCompanionFiles(companions))
    addFile(path.filename(), runtime::MappedFile(path).getContents());
  recipe->has_tokenizer = hasTokenizer(companions);
  if (withWeights && hasWeights(base)) {
    recipe->weights_folder = source.folder;
    recipe->weights_hash = runtime::hashWeights(source.folder);
  }
  return recipe;
}

std::vector<uint8_t> Compilation::compile(Entries entries, bool withWeights) {
  // First, so that a fault in the model's folder does not wait for a compile.
  std::unique_ptr<schema::RecipeT> recipe = makeRecipe(withWeights);

  Search search(workspace, source, options, settings, entries);
  CacheEntry cached(describeInputs(entries, search));
  std::unique_ptr<schema::ProgramT> program =
      options.dumpIR.empty() ? cached.load() : nullptr;
  bool isCached = program != nullptr;
  if (!isCached) {
    program = generateCode(search);
    cached.store(*program);
  }
  auto getBound = [&](const char *name) {
    return (*std::ranges::find(program->dimensions, name,
                               &schema::DimensionT::name))
        ->bound;
  };
  int64_t requested = bounds.getSize();
  bounds.examples = getBound(abi::dimension::kExamples);
  bounds.tokens = getBound(abi::dimension::kTokens);
  bounds = search.getBounds(bounds.getSize());
  runtime::note("{} for {} ({}) in {:.2f} s",
                isCached ? "Loaded the cached program" : "Compiled",
                settings.machine.name, settings.precision,
                stopwatch.getSeconds());
  if (!options.microBatchSize && bounds.getSize() < requested)
    runtime::note("Micro-batches hold {}, to stay within {}",
                  bounds.isCutByTokens
                      ? runtime::formatCount(bounds.tokens, "token")
                      : runtime::formatCount(bounds.examples, "example"),
                  runtime::formatBytes(search.getBudget()));
  Footprint outside = FootprintModel(settings, source).estimate(bounds);
  recipe->memory = std::make_unique<schema::MemoryPlanT>();
  recipe->memory->peak_bytes = program->arena_bytes + outside.getBytes();
  recipe->memory->scratch_bytes = outside.scratchBytes;
  recipe->memory->budget_bytes = options.memoryBudget.value_or(0);
  program->recipe = std::move(recipe);
  return serialize(*program);
}

} // namespace cogway::driver
