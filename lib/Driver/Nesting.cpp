#include "lib/Driver/Nesting.h"

#include "runtime/Support/Error.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

#include <algorithm>

using llvm::StringRef;

namespace cogway::driver {
namespace {

constexpr size_t kMostDepth = 128;
constexpr size_t kMostBytes = size_t{256} << 20;

class Scanner {
public:
  Scanner(std::string_view path, std::string_view text)
      : path(path), text(text), rest(text) {}

  void run() {
    while (skipSpace(), !rest.empty()) {
      StringRef token = takeToken();
      Extent extent{.depth = 0, .bytes = token.size()};
      if (token == "affine_map" || token == "affine_set")
        // Their expressions nest without brackets.
        fail(token.str() + " has no use in a model");
      if (open.empty() && startsOperation(token))
        defining = nullptr;
      if (StringRef("([{<").contains(token.front()))
        open.push_back(token.front());
      else if (StringRef(")]}>").contains(token.front()))
        close(token.front());
      else if (StringRef("#!").contains(token.front()))
        extent = readAlias(token).value_or(extent);
      add(extent);
    }
  }

private:
  struct Extent {
    size_t depth, bytes;
  };

  [[noreturn]] void fail(std::string_view cause) const {
    runtime::fail("{}:{}: {}", path,
                  text.drop_back(rest.size()).count('\n') + 1, cause);
  }

  void skipSpace() {
    constexpr StringRef kSpace(" \t\r\n\0", 5);
    while ((rest = rest.ltrim(kSpace)).starts_with("//"))
      rest = rest.substr(rest.find_first_of("\r\n"));
  }

  /// A string, a word, an arrow or one other character.
  StringRef takeToken() {
    auto isWord = [](char c) {
      return llvm::isAlnum(c) || StringRef("_$.").contains(c);
    };
    size_t length = rest.starts_with("->") ? 2 : 1;
    if (rest.front() == '"') {
      while (length < rest.size() && rest[length] != '"')
        length += rest[length] == '\\' ? 2 : 1;
      ++length;
    } else if (StringRef("#!%^").contains(rest.front())) {
      length =
          rest.find_if_not([&](char c) { return isWord(c) || c == '-'; }, 1);
    } else if (isWord(rest.front()) || rest.front() == '@') {
      length = rest.find_if_not(isWord, 1);
    }
    StringRef token = rest.take_front(length);
    rest = rest.drop_front(token.size());
    return token;
  }

  bool startsOperation(StringRef token) {
    skipSpace();
    return token == "module" || token == "builtin.module" ||
           token == "func.func" ||
           (token.front() == '"' && rest.starts_with("("));
  }

  /// A `>` may also be a comparison, so it closes only a `<`.
  void close(char bracket) {
    if (!open.empty() && (bracket == '>') == (open.back() == '<'))
      open.pop_back();
  }

  /// Starts a definition, or returns the extent of the alias that is used.
  std::optional<Extent> readAlias(StringRef name) {
    skipSpace();
    if (open.empty() && rest.starts_with("=")) {
      defining = &aliases[name];
      return std::nullopt;
    }
    auto found = aliases.find(name);
    if (found == aliases.end())
      return std::nullopt;
    return found->second;
  }

  void add(const Extent &token) {
    size_t depth = open.size() + token.depth;
    bytes += token.bytes;
    if (depth > kMostDepth)
      fail(fmt::format("brackets are nested more than {} deep", kMostDepth));
    if (bytes > kMostBytes)
      fail(fmt::format("with its aliases expanded, the file is over {} MiB",
                       kMostBytes >> 20));
    if (defining)
      *defining = {std::max(defining->depth, depth),
                   defining->bytes + token.bytes};
  }

  std::string_view path;
  StringRef text, rest;
  std::string open;
  llvm::StringMap<Extent> aliases;
  /// The alias whose definition this is, if any.
  Extent *defining = nullptr;
  size_t bytes = 0;
};

} // namespace

void checkNesting(std::string_view path, std::string_view text) {
  Scanner(path, text).run();
}

} // namespace cogway::driver
