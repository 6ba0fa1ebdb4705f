#include "cogway/cogway.h"

#include "runtime/Command/Mistakes.h"
#include "runtime/Embedding/EmbeddedTrainer.h"
#include "runtime/Package/Package.h"

#include <cmath>

using namespace cogway::runtime;

struct CogwayTrainer {
  EmbeddedTrainer::Pointer trainer;
  /// The second points into the first.
  std::vector<EmbeddedTrainer::Parameter> parameters;
  std::vector<CogwayParameter> listed;
};

namespace {

thread_local std::string latestError, latestFigures;

template <typename Body>
bool catchErrors(const Body &body) noexcept {
  try {
    body();
    return true;
  } catch (const std::bad_alloc &) {
    latestError = "out of memory";
  } catch (const std::exception &error) {
    latestError = spellAsKeywords(error.what());
  }
  return false;
}

template <typename T>
T *require(T *pointer, std::string_view name) {
  if (!pointer)
    fail("{} is NULL", name);
  return pointer;
}

/// An empty one may be null.
template <typename T>
std::span<T> toSpan(T *first, size_t count, std::string_view name) {
  return {count > 0 ? require(first, name) : first, count};
}

EmbeddedTrainer &unwrap(CogwayTrainer *handle) {
  return *require(handle, "the trainer")->trainer;
}

Keywords toKeywords(const char *const *options) {
  Keywords keywords;
  for (; options && *options; ++options) {
    std::string option = *options;
    size_t equals = option.find('=');
    if (equals == std::string::npos)
      fail("expected an option as NAME=VALUE, but got '{}'", option);
    keywords.push_back({option.substr(0, equals), {option.substr(equals + 1)}});
  }
  return keywords;
}

HostArray toArray(const CogwayColumn &column) {
  constexpr size_t kMostRank = 16;
  if (column.rank > kMostRank)
    fail("the rank of \"{}\" is over {}", column.name, kMostRank);
  std::span shape = toSpan(column.shape, column.rank, "a column's shape");
  if (std::ranges::count(shape, 0) == 0)
    require(column.data, "a column's data");
  switch (column.type) {
  case CogwayInt32:
    return {static_cast<const int32_t *>(column.data), shape};
  case CogwayInt64:
    return {static_cast<const int64_t *>(column.data), shape};
  case CogwayFloat32:
    return {static_cast<const float *>(column.data), shape};
  case CogwayFloat64:
    return {static_cast<const double *>(column.data), shape};
  }
  fail("the type of \"{}\" is no CogwayType", column.name);
}

HostBatch toHostBatch(const CogwayBatch &given) {
  HostBatch batch;
  for (const CogwayColumn &column :
       toSpan(given.columns, given.count, "a batch's list of columns")) {
    std::string name = require(column.name, "a column's name");
    std::optional<std::span<const int64_t>> lengths;
    if (column.lengths)
      lengths.emplace(column.lengths, column.examples);
    batch.addArray(name, toArray(column), lengths);
  }
  return batch;
}

class BatchArray final : public BatchSource {
public:
  explicit BatchArray(std::span<const CogwayBatch> batches)
      : batches(batches) {}

  std::optional<int64_t> size() override { return std::ssize(batches); }
  void rewind() override { taken = 0; }
  std::optional<HostBatch> next() override {
    if (taken == batches.size())
      return std::nullopt;
    return toHostBatch(batches[taken++]);
  }

private:
  std::span<const CogwayBatch> batches;
  size_t taken = 0;
};

void setFigures(CogwayFigures *figures, std::string json, const char *loss) {
  if (!figures)
    return;
  latestFigures = std::move(json);
  JsonObject object = JsonObject::parse(latestFigures);
  *figures = {object.has(loss) ? object.getNumber(loss) : std::nan(""),
              latestFigures.c_str()};
}

} // namespace

const char *cogwayGetVersion() { return COGWAY_VERSION; }
const char *cogwayGetError() { return latestError.c_str(); }

CogwayTrainer *cogwayOpen(const char *binary, const char *const *options) {
  std::unique_ptr<CogwayTrainer> handle;
  bool isOpen = catchErrors([&] {
    handle = std::make_unique<CogwayTrainer>();
    handle->trainer = EmbeddedTrainer::create(
        readTrainer(require(binary, "the binary's path")), toKeywords(options));
    handle->parameters = handle->trainer->listParameters(/*merges=*/false);
    for (const auto &[name, tiedNames, shape] : handle->parameters)
      handle->listed.push_back({name.c_str(), shape.size(), shape.data(),
                                static_cast<size_t>(getTensorBytes(shape, 1))});
  });
  return isOpen ? handle.release() : nullptr;
}

void cogwayClose(CogwayTrainer *trainer) { delete trainer; }

bool cogwayStep(CogwayTrainer *trainer, CogwayBatch batch,
                CogwayFigures *figures) {
  return catchErrors([&] {
    setFigures(figures, unwrap(trainer).step(toHostBatch(batch)), "loss");
  });
}

bool cogwayEvaluate(CogwayTrainer *trainer, const CogwayBatch *batches,
                    size_t count, CogwayFigures *figures) {
  return catchErrors([&] {
    BatchArray source(toSpan(batches, count, "the list of batches"));
    setFigures(figures, unwrap(trainer).evaluate(&source, {}), "eval_loss");
  });
}

const CogwayParameter *cogwayListParameters(const CogwayTrainer *trainer,
                                            size_t *count) {
  bool isListed = catchErrors([&] {
    *require(count, "the count") =
        require(trainer, "the trainer")->listed.size();
  });
  return isListed ? trainer->listed.data() : nullptr;
}

bool cogwayReadWeight(CogwayTrainer *trainer, const char *name, float *values,
                      size_t elements) {
  return catchErrors([&] {
    std::string wanted = require(name, "the name");
    unwrap(trainer).readWeights(
        {&wanted, 1}, /*merges=*/false, [&](size_t, int64_t count) {
          if (std::cmp_not_equal(count, elements))
            fail("'{}' has {} elements, not {}", wanted, count, elements);
          return toSpan(values, elements, "the array of values");
        });
  });
}

bool cogwayWriteWeight(CogwayTrainer *trainer, const char *name,
                       const float *values, size_t elements) {
  return catchErrors([&] {
    EmbeddedTrainer::Weight weight{
        require(name, "the name"), std::nullopt,
        toSpan(values, elements, "the array of values")};
    unwrap(trainer).writeWeights({&weight, 1},
                                 EmbeddedTrainer::Mismatch::RefuseUnknown);
  });
}

bool cogwaySave(CogwayTrainer *trainer, const char *folder) {
  return catchErrors(
      [&] { unwrap(trainer).save(require(folder, "the folder")); });
}

bool cogwaySaveCheckpoint(CogwayTrainer *trainer, const char *folder) {
  return catchErrors(
      [&] { unwrap(trainer).saveCheckpoint(require(folder, "the folder")); });
}

bool cogwayLoadCheckpoint(CogwayTrainer *trainer, const char *folder) {
  return catchErrors(
      [&] { unwrap(trainer).loadCheckpoint(require(folder, "the folder")); });
}
