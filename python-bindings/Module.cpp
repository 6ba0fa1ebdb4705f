// `cogway._native`. The package's Python gives it a friendly face.

#include "cogway/Driver/Driver.h"
#include "python-bindings/Batches.h"
#include "runtime/Embedding/EmbeddedTrainer.h"
#include "tools/cogway/CompileOptions.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

using namespace cogway::runtime;
using namespace nanobind::literals;
namespace fs = std::filesystem;

namespace cogway::python {
namespace {

/// Values are bytes, since a path need not be UTF-8.
using Options = std::map<std::string, std::vector<nb::bytes>>;

Keywords toKeywords(const Options &options) {
  Keywords keywords;
  for (const auto &[name, values] : options) {
    Keyword &keyword = keywords.emplace_back(Keyword{name, {}});
    for (const nb::bytes &value : values)
      keyword.values.emplace_back(value.c_str(), value.size());
  }
  return keywords;
}

/// Runs `body` without the GIL.
template <typename Body>
auto invoke(bool isQuiet, const Body &body) {
  std::optional<std::invoke_result_t<Body>> result;
  Call(isQuiet).run([&] { result.emplace(body()); });
  return std::move(*result);
}

/// A model with the options of `cogway train`, parsed and checked.
struct Job {
  Job(const Options &given, std::optional<std::string> text, bool isQuiet)
      : keywords(toKeywords(given)), isQuiet(isQuiet) {
    run = parseKeywords(Command::Train, keywords, {}, [&](CLI::App &command) {
            driver::addCompileOptions(command, options);
          }).options;
    options.fromRecipe = run.fromRecipe;
    options.modelText = std::move(text);
    dropCompileOptions(keywords);
  }

  driver::CompileOptions adapt() const {
    driver::CompileOptions adapted = options;
    driver::adaptToRun(adapted, run);
    return adapted;
  }

  /// Only the run options.
  Keywords keywords;
  bool isQuiet;
  driver::CompileOptions options;
  RunOptions run;
};

void bindJob(nb::module_ &module) {
  nb::class_<Job>(module, "Job")
      .def(nb::init<const Options &, std::optional<std::string>, bool>(),
           "options"_a, "text"_a.none(), "quiet"_a)
      .def_prop_ro("batch_size",
                   [](const Job &job) { return job.options.batchSize; })
      .def_prop_ro("max_length",
                   [](const Job &job) { return job.options.maxLength; })
      .def_prop_ro("has_initial_weights",
                   [](const Job &job) { return !job.run.init.empty(); })
      .def("import_model",
           [](const Job &job) {
             return invoke(job.isQuiet,
                           [&] { return driver::importModel(job.adapt()); });
           })
      .def("plan",
           [](const Job &job) {
             driver::Plan plan = invoke(job.isQuiet, [&] {
               return driver::planTraining(job.adapt());
             });
             return std::tuple(toText(plan.formatJson()),
                               toText(plan.formatTable()),
                               toText(plan.formatPicture()));
           })
      .def(
          "export",
          [](const Job &job, const fs::path &path,
             const std::optional<fs::path> &weights) {
            Call(job.isQuiet).run([&] {
              driver::CompileOptions options = job.adapt();
              options.weightsFolder = weights.value_or(fs::path());
              driver::compileTrainer(options, driver::findStub(options), path);
            });
          },
          "path"_a, "weights"_a.none());
}

struct Trainer {
  Trainer(const Job &job, bool isPretrained) : isQuiet(job.isQuiet) {
    Call(isQuiet).run([&] {
      checkIsOneProcess(job.options.ranks, job.options.servers > 0);
      bool withWeights = job.run.init.empty() || hasAdapters(job.run.init);
      trainer = EmbeddedTrainer::create(
          Program(driver::compileWhole(job.adapt(), withWeights)), job.keywords,
          isPretrained);
    });
  }

  nb::str step(const nb::dict &columns, std::optional<double> rate) {
    HostBatch batch = toHostBatch(columns);
    return toText(
        invoke(isQuiet, [&] { return trainer->step(std::move(batch), rate); }));
  }

  nb::str fit(const nb::object &batches, const nb::object &evalBatches,
              const Options &options, const nb::object &callback) {
    Call call(isQuiet);
    std::unique_ptr<BatchSource> training = open(call, batches),
                                 heldOut = open(call, evalBatches);
    std::function<void(const std::string &)> onRecord;
    if (!callback.is_none())
      onRecord = [&](const std::string &record) {
        call.callBack([&] { callback(toText(record)); });
      };
    Keywords keywords = toKeywords(options);
    std::string summary;
    call.run([&] {
      summary = trainer->fit(training.get(), heldOut.get(), keywords, onRecord);
    });
    return toText(summary);
  }

  nb::str evaluate(const nb::object &batches, const Options &options) {
    Call call(isQuiet);
    std::unique_ptr<BatchSource> source = open(call, batches);
    Keywords keywords = toKeywords(options);
    std::string figures;
    call.run([&] { figures = trainer->evaluate(source.get(), keywords); });
    return toText(figures);
  }

  nb::str predict(const std::optional<nb::dict> &columns,
                  const Options &options) {
    std::optional<HostBatch> batch;
    if (columns)
      batch = toHostBatch(*columns);
    Keywords keywords = toKeywords(options);
    return toText(invoke(
        isQuiet, [&] { return trainer->predict(std::move(batch), keywords); }));
  }

  nb::str generate(const Options &options) {
    Keywords keywords = toKeywords(options);
    return toText(invoke(isQuiet, [&] { return trainer->generate(keywords); }));
  }

  auto listParameters(bool merges) const {
    std::vector<
        std::tuple<std::string, std::vector<std::string>, std::vector<int64_t>>>
        all;
    for (const auto &[name, tiedNames, shape] : trainer->listParameters(merges))
      all.emplace_back(name, tiedNames, shape);
    return all;
  }

  template <typename Float>
  using Arrays =
      std::map<std::string, nb::ndarray<Float, nb::c_contig, nb::device::cpu>>;

  void readWeights(const Arrays<float> &arrays, bool merges) {
    std::vector<std::string> names;
    for (const auto &[name, array] : arrays)
      names.push_back(name);
    Call(isQuiet).run([&] {
      trainer->readWeights(names, merges, [&](size_t index, int64_t count) {
        const auto &array = arrays.at(names[index]);
        if (std::cmp_not_equal(array.size(), count))
          fail("the array for '{}' has the wrong size", names[index]);
        return std::span(array.data(), array.size());
      });
    });
  }

  auto writeWeights(const Arrays<const float> &arrays, bool isStrict) {
    using enum EmbeddedTrainer::Mismatch;
    std::vector<EmbeddedTrainer::Weight> weights;
    for (const auto &[name, array] : arrays)
      weights.push_back(
          {name,
           std::vector(array.shape_ptr(), array.shape_ptr() + array.ndim()),
           {array.data(), array.size()}});
    return invoke(isQuiet, [&] {
      return trainer->writeWeights(weights, isStrict ? RefuseAny : Allow);
    });
  }

  static std::unique_ptr<BatchSource> open(Call &call,
                                           const nb::object &batches) {
    if (batches.is_none())
      return nullptr;
    return std::make_unique<IterableBatches>(call, batches);
  }

  bool isQuiet;
  EmbeddedTrainer::Pointer trainer;
};

/// Binds a method whose arguments and result hold no Python object.
template <typename Result, typename... Args>
auto released(Result (EmbeddedTrainer::*method)(Args...)) {
  return [method](Trainer &self, Args... arguments) {
    auto body = [&] { return (*self.trainer.*method)(arguments...); };
    if constexpr (std::is_void_v<Result>)
      Call(self.isQuiet).run(body);
    else
      return invoke(self.isQuiet, body);
  };
}

void bindTrainer(nb::module_ &module) {
  nb::class_<Trainer>(module, "Trainer")
      .def(nb::init<const Job &, bool>(), "job"_a, "pretrained"_a)
      .def("step", &Trainer::step, "batch"_a, "rate"_a.none())
      .def("count_steps", released(&EmbeddedTrainer::countSteps))
      .def("fit", &Trainer::fit, "batches"_a.none(), "eval_batches"_a.none(),
           "options"_a, "callback"_a.none())
      .def("evaluate", &Trainer::evaluate, "batches"_a.none(), "options"_a)
      .def("predict", &Trainer::predict, "batch"_a.none(), "options"_a)
      .def("generate", &Trainer::generate, "options"_a)
      .def("list_parameters", &Trainer::listParameters, "merge"_a)
      .def("read_weights", &Trainer::readWeights, "arrays"_a.noconvert(),
           "merge"_a)
      .def("write_weights", &Trainer::writeWeights, "arrays"_a, "strict"_a)
      .def("has_other_weights", released(&EmbeddedTrainer::hasOtherWeights))
      .def("save", released(&EmbeddedTrainer::save), "folder"_a,
           "merge"_a.none())
      .def("save_checkpoint", released(&EmbeddedTrainer::saveCheckpoint),
           "folder"_a)
      .def("load_checkpoint", released(&EmbeddedTrainer::loadCheckpoint),
           "folder"_a);
}

} // namespace
} // namespace cogway::python

NB_MODULE(_native, module) {
  using namespace cogway::python;
  // A daemon thread or a forked child may well hold a trainer to the end.
  nb::set_leak_warnings(false);
  module.attr("VERSION") = COGWAY_VERSION;
  addErrorType(module);
  bindJob(module);
  bindTrainer(module);
  module.def(
      "run_pipeline",
      [](const fs::path &name, const std::string &text,
         const std::string &pipeline) {
        auto [plain, located] = invoke(/*isQuiet=*/false, [&] {
          return cogway::driver::runPipeline(name, text, pipeline);
        });
        return std::pair(toText(plain), toText(located));
      },
      "name"_a, "text"_a, "pipeline"_a);
}
