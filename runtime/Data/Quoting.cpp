#include "runtime/Data/Quoting.h"

#include <utility>

namespace cogway::runtime {
namespace {

/// Fewer cells could follow Excel's rule for commas by chance.
constexpr int64_t kLeastQuotedForCommas = 3;

/// Takes a byte at a time, so that a quote that is never closed costs no
/// memory.
class Scanner {
public:
  Scanner(size_t columns, int64_t line) : columns(columns), line(line) {}

  /// Returns false if no spreadsheet would have written that.
  bool take(char byte) {
    bool isEnd = byte == '\t' || byte == '\n';
    if (state == State::Quoted) {
      state = byte == '"' ? State::AfterQuote : State::Quoted;
      isLineInCell |= byte == '\n';
      isSpanning |= isEnd;
    } else if (byte == '"') {
      if (state == State::Plain)
        return false;
      hasProof |= state == State::AfterQuote;
      firstLine = firstLine == 0 ? line : firstLine;
      state = State::Quoted;
    } else if (isEnd) {
      endCell();
    } else if (state == State::AfterQuote) {
      return byte == '\r';
    } else {
      state = State::Plain;
    }
    hasComma |= byte == ',';
    tabs += byte == '\t' ? 1 : 0;
    if (byte == '\n')
      endLine();
    return true;
  }

  Quoting finish() {
    take('\n');
    if (state == State::Quoted || firstLine == 0)
      return {};
    bool isExcel = followsCommas && quotedCells >= kLeastQuotedForCommas;
    if (hasProof || isExcel)
      return {Quoting::Kind::Spreadsheet, firstLine};
    return {Quoting::Kind::Doubtful, firstLine};
  }

private:
  enum class State : uint8_t { Start, Plain, Quoted, AfterQuote };

  void endCell() {
    bool isQuoted = state == State::AfterQuote;
    quotedCells += isQuoted ? 1 : 0;
    followsCommas &= std::exchange(hasComma, false) == isQuoted;
    state = State::Start;
  }

  /// A cell that holds a tab or a line end may instead be two stray quotes.
  /// Then its lines are whole rows by themselves.
  void endLine() {
    hasProof |= isSpanning && (tabs + 1 != columns || columns == 1);
    isSpanning = std::exchange(isLineInCell, false);
    tabs = 0;
    ++line;
  }

  size_t columns;
  int64_t line;
  State state = State::Start;
  bool hasComma = false;
  size_t tabs = 0;
  bool isSpanning = false;
  bool isLineInCell = false;

  int64_t firstLine = 0;
  int64_t quotedCells = 0;
  /// A doubled quote, or lines that make a table only if cells span them.
  bool hasProof = false;
  /// Excel also quotes exactly the cells that have a comma.
  bool followsCommas = true;
};

} // namespace

Quoting detectQuoting(TextReader &text, size_t columns) {
  Scanner scanner(columns, text.getLine());
  for (std::string_view block; !(block = text.peek()).empty();
       text.skip(block.size()))
    for (char byte : block)
      if (!scanner.take(byte))
        return {};
  return scanner.finish();
}

} // namespace cogway::runtime
