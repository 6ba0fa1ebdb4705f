// A model's parameters, in and out of Hugging Face folders.

#ifndef COGWAY_RUNTIME_WEIGHTS_WEIGHTS_H
#define COGWAY_RUNTIME_WEIGHTS_WEIGHTS_H

#include "runtime/Executor/StateStore.h"

#include <filesystem>
#include <functional>
#include <string_view>

namespace cogway::runtime {

/// Loads each parameter from `folder`, under its name or an alias, and reports
/// what is missing or unused. If some are missing it first calls `drawFresh`,
/// which must set them all. Fails if every one is missing. A parameter whose
/// name does not start with `prefix` is left fresh.
void loadWeights(StateStore &store, const std::filesystem::path &folder,
                 const std::function<void()> &drawFresh,
                 std::string_view prefix = "");

/// Writes the parameters whose names start with `prefix` to the folder's
/// `model.safetensors`, atomically.
void saveWeights(StateStore &store, const std::filesystem::path &folder,
                 std::string_view prefix = "");

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_WEIGHTS_WEIGHTS_H
