#include "runtime/Data/Inputs.h"

#include "runtime/Data/Header.h"
#include "runtime/Data/Source.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"

#include <glob.h>

#include <algorithm>
#include <cctype>
#include <optional>
#include <set>

namespace cogway::runtime {
namespace {

namespace fs = std::filesystem;

/// A file named "part[1].txt" means itself.
bool isGlob(const std::string &pattern) {
  return pattern.find_first_of("*?[") != std::string::npos &&
         !fs::exists(pattern);
}

std::vector<std::string> expandGlob(const std::string &pattern) {
  glob_t matches{};
  std::unique_ptr<glob_t, void (*)(glob_t *)> owner(&matches, globfree);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): only `~` and locales make it so.
  if (glob(pattern.c_str(), GLOB_NOSORT, nullptr, &matches) != 0)
    fail("no file matches {}", pattern);
  std::vector<std::string> paths(matches.gl_pathv,
                                 matches.gl_pathv + matches.gl_pathc);
  // By bytes, so that the order does not depend on the locale.
  std::ranges::sort(paths);
  return paths;
}

std::vector<std::string> splitAtCommas(std::span<const std::string> lists) {
  std::vector<std::string> patterns;
  for (const std::string &list : lists) {
    // A file named "a,b.txt" means itself too.
    std::vector<std::string_view> parts{list};
    if (std::error_code tooLong; !fs::exists(list, tooLong))
      parts = split(list, ',');
    patterns.insert(patterns.end(), parts.begin(), parts.end());
  }
  return patterns;
}

bool isText(const std::string &path, const DataRules &rules) {
  MappedFile file(path);
  return detectFormat(file, Task::Translate) == Format::Text &&
         !startsAsTable(file, rules);
}

/// What comes before the suffix of `language`, if the path ends in that.
std::optional<std::string> findStem(const std::string &path,
                                    const std::string &language) {
  if (!toLower(path).ends_with('.' + toLower(language)))
    return std::nullopt;
  return path.substr(0, path.size() - language.size() - 1);
}

/// The file of that stem and language, with its suffix in either letter case.
std::optional<std::string> findSide(const std::string &stem,
                                    const std::string &language) {
  std::string upper = language;
  for (char &c : upper)
    c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  for (const std::string &suffix : {language, toLower(language), upper})
    if (std::string path = fmt::format("{}.{}", stem, suffix); fs::exists(path))
      return path;
  return std::nullopt;
}

std::string requireSide(const std::string &stem, const std::string &language) {
  std::optional<std::string> path = findSide(stem, language);
  if (!path)
    fail("parallel text needs a file for each language, but there is no {}.{}",
         stem, language);
  return *path;
}

/// A pair stands where its source is listed, or else its target.
std::vector<Input> pairBySuffix(const std::vector<std::string> &paths,
                                const DataRules &rules) {
  const std::string &from = rules.sourceLanguage;
  const std::string &to = rules.targetLanguage;
  auto identify = [](const fs::path &stem) {
    return (fs::current_path() / stem).lexically_normal();
  };
  std::set<fs::path> sourceStems;
  for (const std::string &path : paths)
    if (std::optional<std::string> stem = findStem(path, from))
      sourceStems.insert(identify(*stem));

  std::vector<Input> inputs;
  for (const std::string &path : paths) {
    if (!isText(path, rules)) {
      inputs.push_back({path});
    } else if (std::optional<std::string> stem = findStem(path, from)) {
      inputs.push_back({path, requireSide(*stem, to)});
    } else if (std::optional<std::string> other = findStem(path, to)) {
      if (!sourceStems.contains(identify(*other)))
        inputs.push_back({requireSide(*other, from), path});
    } else if (sourceStems.contains(identify(path).replace_extension())) {
      note("{}: left out, as it is in neither {} nor {}", path, from, to);
    } else {
      fail("{}: parallel text is paired by suffix, but this name ends in "
           "neither .{} nor .{}",
           path, from, to);
    }
  }
  return inputs;
}

} // namespace

std::vector<Input> listInputs(std::span<const std::string> patterns,
                              const DataRules &rules) {
  bool hasLanguages = !rules.sourceLanguage.empty();
  bool hasGlob = false;
  std::vector<std::string> paths;
  for (const std::string &pattern : splitAtCommas(patterns)) {
    if (isGlob(pattern)) {
      hasGlob = true;
      std::ranges::move(expandGlob(pattern), std::back_inserter(paths));
    } else if (hasLanguages && !fs::is_regular_file(pattern) &&
               (findSide(pattern, rules.sourceLanguage) ||
                findSide(pattern, rules.targetLanguage))) {
      paths.push_back(requireSide(pattern, rules.sourceLanguage));
    } else {
      paths.push_back(pattern);
    }
  }
  if (hasLanguages)
    return pairBySuffix(paths, rules);

  auto isPlain = [&](const std::string &path) { return isText(path, rules); };
  if (rules.task == Task::Translate && std::ranges::any_of(paths, isPlain)) {
    // The order of a glob's matches says nothing about the direction.
    if (paths.size() != 2 || hasGlob || !std::ranges::all_of(paths, isPlain))
      fail("{}: to translate plain text, name exactly two files, the source "
           "and then the target, or pair them by suffix with --source-lang and "
           "--target-lang",
           formatBriefly(patterns));
    return {{paths[0], paths[1]}};
  }
  std::vector<Input> inputs;
  inputs.reserve(paths.size());
  for (std::string &path : paths)
    inputs.push_back({std::move(path)});
  return inputs;
}

} // namespace cogway::runtime
