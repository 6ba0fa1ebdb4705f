// What the runtime's tests share.

#ifndef COGWAY_TEST_RUNTIME_FIXTURE_H
#define COGWAY_TEST_RUNTIME_FIXTURE_H

#include "runtime/Command/Run.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Files.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <functional>
#include <string>

namespace cogway::runtime {

using testing::ElementsAre;
using testing::HasSubstr;

/// The message of the `Error` that `body` throws.
inline std::string getError(const std::function<void()> &body) {
  try {
    body();
  } catch (const Error &error) {
    return error.what();
  }
  return "(no error)";
}

#define EXPECT_ERROR(statement, text)                                          \
  EXPECT_THAT(getError([&] { statement; }), HasSubstr(text))

struct Outcome {
  int status;
  std::string out;
  std::string err;
};

inline Outcome capture(const std::function<int()> &body) {
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  int status = reportErrors(body);
  return {status, testing::internal::GetCapturedStdout(),
          testing::internal::GetCapturedStderr()};
}

inline Outcome run(Command command, const Program &program,
                   const RunOptions &options) {
  return capture([&] {
    return reportErrors([&] { return runCommand(command, program, options); });
  });
}

inline void expectFailure(const Outcome &outcome, const std::string &text) {
  EXPECT_EQ(outcome.status, 1) << text;
  EXPECT_THAT(outcome.err, HasSubstr(text));
}

inline std::string readFile(const std::filesystem::path &path) {
  return std::string(MappedFile(path).getContents());
}

/// The number called `name` in a line of JSON.
inline double getFigure(const std::string &line, const std::string &name) {
  std::string key = '"' + name + "\": ";
  return std::stod(line.substr(line.find(key)).substr(key.size()));
}

/// Writes a file and the folders above it, and returns its path.
inline std::string writeFile(const std::string &path,
                             std::string_view contents) {
  std::filesystem::create_directories(
      std::filesystem::absolute(path).parent_path());
  writeFileAtomically(path, contents);
  return path;
}

/// Runs each test in an empty folder of its own.
class FolderTest : public testing::Test {
protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(folder.data()), nullptr);
    std::filesystem::current_path(folder);
  }
  void TearDown() override {
    std::filesystem::current_path(previous);
    std::filesystem::remove_all(folder);
  }

private:
  std::filesystem::path previous = std::filesystem::current_path();
  std::string folder = std::filesystem::temp_directory_path() / "cogway-XXXXXX";
};

} // namespace cogway::runtime

#endif // COGWAY_TEST_RUNTIME_FIXTURE_H
