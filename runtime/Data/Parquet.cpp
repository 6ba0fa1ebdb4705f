// Parquet is read by `cogway-parquet`, which prints it as JSON Lines. In a
// process of its own, Arrow is neither linked to a training binary nor resident
// while it trains, and a damaged file cannot bring the run down unexplained.

#include "runtime/Data/Rows.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Self.h"
#include "runtime/Support/Text.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace fs = std::filesystem;

namespace cogway::runtime {
namespace {

constexpr const char *kProgram = "cogway-parquet";

/// One run of the program.
class Converter {
public:
  explicit Converter(std::vector<std::string> arguments) {
    fs::path beside = findProgramFolder() / kProgram;
    arguments.insert(arguments.begin(),
                     fs::exists(beside) ? beside.native() : kProgram);
    std::vector<char *> words;
    words.reserve(arguments.size() + 1);
    for (std::string &argument : arguments)
      words.push_back(argument.data());
    words.push_back(nullptr);

    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0)
      failWithErrno("run", kProgram);
    output.reset(fdopen(ends[0], "r"));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    int error = posix_spawnp(&process, words[0], &actions, nullptr,
                             words.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error == ENOENT)
      fail("reading Parquet takes the program {}, which is neither in {} nor "
           "on the PATH. Build it with `scripts/build --parquet`",
           kProgram, beside.parent_path().native());
    errno = error;
    if (error != 0)
      failWithErrno("run", words[0]);
  }
  Converter(const Converter &) = delete;
  Converter &operator=(const Converter &) = delete;

  ~Converter() {
    if (process != 0) {
      kill(process, SIGKILL);
      wait();
    }
    std::free(line);
  }

  /// The next object that it prints. All else is its message.
  std::optional<std::string_view> read() {
    constexpr size_t kLongestMessage = 1000;
    for (ssize_t size = 0; (size = getline(&line, &room, output.get())) > 0;) {
      std::string_view text(line, size);
      if (text.starts_with('{') && text.ends_with('\n'))
        return text;
      if (!text.starts_with('{') && message.size() < kLongestMessage)
        message += (message.empty() ? "" : " ") + std::string(takeLine(text));
    }
    if (std::ferror(output.get()))
      failWithErrno("read from", kProgram);
    if (int status = wait(); WIFSIGNALED(status))
      fail("{} was ended by signal {}", kProgram, WTERMSIG(status));
    else if (WEXITSTATUS(status) != 0)
      fail("{}", message);
    return std::nullopt;
  }

private:
  int wait() {
    int status = 0;
    while (process != 0 && waitpid(process, &status, 0) < 0 && errno == EINTR)
      continue;
    process = 0;
    return status;
  }

  pid_t process = 0;
  std::unique_ptr<FILE, int (*)(FILE *)> output{nullptr, std::fclose};
  char *line = nullptr;
  size_t room = 0;
  std::string message;
};

/// The datasets package stores a `ClassLabel` as its number, and its names in
/// the file's metadata. A list has its items' type under "feature".
std::vector<std::string> findClassNames(const JsonObject &description,
                                        const std::string &column) {
  if (!description.isString("huggingface"))
    return {};
  JsonObject part = JsonObject::parse(description.getString("huggingface"));
  for (std::string_view key : {"info", "features", column.c_str()}) {
    if (!part.isObject(key))
      return {};
    part = part.getObject(key);
  }
  if (part.isObject("feature"))
    part = part.getObject("feature");
  return part.isList("names") ? part.getScalars("names")
                              : std::vector<std::string>();
}

class Parquet final : public RowReader {
public:
  Parquet(const MappedFile &file, const DataRules &rules)
      : path(file.getPath()) {
    atPlace(path, [&] {
      // An absolute path cannot be taken for an option.
      std::string absolute = fs::absolute(path);
      Converter describer({"--describe", absolute});
      JsonObject description = JsonObject::parse(describer.read().value_or(""));
      std::vector<std::string> keys =
          selectKeys(description.getScalars("columns"), rules);
      if (hasClasses(rules.task) && readsLabels(rules))
        if (std::optional<size_t> label = findLabelColumn(keys, rules))
          classes = findClassNames(description, keys[*label]);
      keys.insert(keys.begin(), absolute);
      converter.emplace(std::move(keys));
    });
  }

  bool read(Row &row) override {
    row.number = ++count;
    std::optional<std::string_view> json =
        atPlace(path, [&] { return converter->read(); });
    row.json = json.value_or("");
    return json.has_value();
  }

  std::string locate(int64_t number) const override {
    return fmt::format("{}: row {}", path, number);
  }

private:
  std::string path;
  std::optional<Converter> converter;
  int64_t count = 0;
};

} // namespace

std::unique_ptr<RowReader> openParquet(const MappedFile &file,
                                       const DataRules &rules) {
  return std::make_unique<Parquet>(file, rules);
}

} // namespace cogway::runtime
