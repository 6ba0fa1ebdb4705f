// A plan as a stacked chart of memory over the step, in SVG.

#include "cogway/Driver/Plan.h"
#include "runtime/Support/Svg.h"
#include "runtime/Support/Text.h"

#include "llvm/Support/ConvertUTF.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <span>

using cogway::runtime::formatBytes;

namespace cogway::driver {
namespace {

constexpr double kWidth = 960, kHeight = 520;
/// The edges of the chart. The legend lies to its right.
constexpr double kLeft = 76, kRight = 730, kTop = 104, kBottom = 470;
/// A deep model has far more moments than a screen has pixels.
constexpr double kColumnsPerPixel = 2;
/// A budget further above the peak than this would flatten the chart.
constexpr int64_t kMostHeadroom = 2;

constexpr const char *kBudgetInk = "#c0392b";

struct Band {
  const char *name, *colour;
};
/// From the bottom up. The colours are Okabe and Ito's, for colour-blind
/// readers.
constexpr auto kBands = std::to_array<Band>({{"Outside the arena", "#b8c0c8"},
                                             {"Parameters", "#0072b2"},
                                             {"Optimizer state", "#56b4e9"},
                                             {"Gradients", "#009e73"},
                                             {"Kept activations", "#e69f00"},
                                             {"Temporaries", "#cc79a7"}});
using Stack = std::array<int64_t, kBands.size()>;

/// Phases have fixed widths, since the update has the most kernels and the
/// least to show.
struct Phase {
  const char *name;
  double left, right;
  std::span<const Timeline::Moment> moments;
};

std::array<Phase, 3> listPhases(const Timeline &timeline) {
  constexpr double kBackward = kLeft + 0.33 * (kRight - kLeft),
                   kUpdate = kLeft + 0.86 * (kRight - kLeft);
  std::span<const Timeline::Moment> all = timeline.moments;
  std::span<const Timeline::Moment> pass = all.first(timeline.updateStart);
  return {
      {{"Forward", kLeft, kBackward, pass.first(timeline.backwardStart)},
       {"Backward", kBackward, kUpdate, pass.subspan(timeline.backwardStart)},
       {"Update", kUpdate, kRight, all.subspan(timeline.updateStart)}}};
}

/// `text` as XML character data, whatever bytes it has, and cut to its last
/// `most` characters.
std::string escape(std::string_view text, size_t most = SIZE_MAX) {
  std::vector<std::string> characters;
  const auto *next = reinterpret_cast<const llvm::UTF8 *>(text.data());
  for (const llvm::UTF8 *end = next + text.size(); next < end;) {
    const llvm::UTF8 *start = next;
    llvm::UTF32 code = 0;
    bool isValid =
        llvm::convertUTF8Sequence(&next, end, &code, llvm::strictConversion) ==
        llvm::conversionOK;
    if (!isValid)
      next = start + 1;
    // XML has no way to write these.
    if (!isValid || code < ' ' || code == 0xfffe || code == 0xffff)
      characters.emplace_back("\ufffd");
    else if (code == '<' || code == '>' || code == '&')
      characters.push_back(fmt::format("&#{};", code));
    else
      characters.emplace_back(start, next);
  }
  size_t cut = characters.size() - std::min(most, characters.size());
  return fmt::format("{}{}", cut > 0 ? "…" : "",
                     fmt::join(std::span(characters).subspan(cut), ""));
}

class Picture : runtime::Svg {
public:
  explicit Picture(const Plan &plan)
      : Svg(kWidth, kHeight,
            "Memory over a training step of " + escape(plan.model)),
        plan(plan),
        showsBudget(plan.budgetBytes / kMostHeadroom <= plan.peakBytes),
        mostBytes(1.08 * static_cast<double>(showsBudget ? plan.budgetBytes
                                                         : plan.peakBytes)) {}

  std::string draw() && {
    drawHeading();
    drawScale();
    drawBands();
    drawPhases();
    drawLimits();
    drawLegend();
    return finish();
  }

private:
  double getY(int64_t bytes) const {
    return kBottom - (kBottom - kTop) * static_cast<double>(bytes) / mostBytes;
  }

  Stack getStack(const Timeline::Moment &moment) const {
    return {plan.peakBytes - plan.arenaBytes,
            plan.parameterBytes,
            plan.optimizerBytes,
            plan.accumulatorBytes + moment.gradientBytes,
            moment.keptBytes,
            moment.temporaryBytes};
  }

  /// Where `band` ends at `moment`.
  double getTop(const Timeline::Moment &moment, size_t band) const {
    Stack stack = getStack(moment);
    return getY(std::reduce(stack.begin(), stack.begin() + band + 1));
  }

  void drawHeading() {
    addHeading(
        fmt::format("{} over a training step of {}",
                    plan.isGPU ? "Device memory" : "Memory",
                    escape(plan.model, 52)),
        escape(fmt::format("{} · {}, {}, {} · recompute {}",
                           plan.describeBatch(), plan.target, plan.precision,
                           plan.optimizer, plan.recomputePolicy),
               140));
  }

  void drawScale() {
    // A power of two is a round number in every unit of bytes.
    auto step = static_cast<int64_t>(
        std::bit_ceil(static_cast<uint64_t>(mostBytes / 9)));
    for (int64_t line = 0; line <= static_cast<int64_t>(mostBytes) / step;
         ++line) {
      std::string label = line == 0 ? "0" : formatBytes(line * step);
      if (size_t zero = label.find(".0 "); zero != std::string::npos)
        label.erase(zero, 2);
      addGridLine(kLeft, kRight, getY(line * step), label);
    }
    addText((kLeft + kRight) / 2, kBottom + 28, "middle", kFaintInk,
            plan.accumulatorBytes > 0
                ? "The kernels of one pass and of the update, in the order in "
                  "which they run"
                : "The step's kernels, in the order in which they run");
  }

  /// The top of `band` across `phase`, as path commands.
  std::string trace(const Phase &phase, size_t band) const {
    double width = phase.right - phase.left;
    size_t count = phase.moments.size();
    size_t stride = count / static_cast<size_t>(width * kColumnsPerPixel) + 1;
    std::string outline, level;
    for (size_t first = 0; first < count; first += stride) {
      // A column shows its fullest moment, so that no peak is lost.
      Timeline::Moment fullest = std::ranges::max(
          phase.moments.subspan(first, std::min(stride, count - first)), {},
          &Timeline::Moment::getBytes);
      double x = phase.left + width * static_cast<double>(first) /
                                  static_cast<double>(count);
      std::string next = fmt::format("V{:.1f}", getTop(fullest, band));
      if (next != std::exchange(level, next))
        outline += fmt::format("H{:.1f}{}", x, next);
    }
    return outline;
  }

  /// Each band reaches down to the axis, and those below it are painted over
  /// it.
  void drawBands() {
    for (size_t band = kBands.size(); band-- > 0;) {
      std::string outline;
      for (const Phase &phase : listPhases(plan.timeline))
        outline += trace(phase, band);
      add(R"(<path fill="{}" d="M{} {}{}H{}V{}Z"><title>{}</title></path>)",
          kBands[band].colour, kLeft, kBottom, outline, kRight, kBottom,
          kBands[band].name);
    }
  }

  void drawPhases() {
    for (const Phase &phase : listPhases(plan.timeline)) {
      add(R"(<path d="M{:.1f} {}V{}" stroke="{}" stroke-opacity="0.4"/>)",
          phase.left, kTop - 24, kBottom, kInk);
      addText((phase.left + phase.right) / 2, kTop - 10, "middle", kInk,
              phase.name);
    }
  }

  void drawLimits() {
    double peak = getY(plan.peakBytes);
    double budget = showsBudget ? getY(plan.budgetBytes) : kTop;
    addLevel(kLeft, kRight, peak, kInk, "2 3");
    addLevel(kLeft, kRight, budget, kBudgetInk, "8 4");
    // The labels move apart when the lines are close.
    double push = std::max(0.0, 16 - (peak - budget)) / 2;
    addText(kRight + 12, budget + 4 - push, "start", kBudgetInk,
            fmt::format("Budget {}{}", formatBytes(plan.budgetBytes),
                        showsBudget ? "" : ", off the scale"));
    addText(kRight + 12, peak + 4 + push, "start", kInk,
            "Peak " + formatBytes(plan.peakBytes));
  }

  void drawLegend() {
    constexpr double kLine = 19;
    Stack most{};
    for (const Timeline::Moment &moment : plan.timeline.moments)
      std::ranges::transform(most, getStack(moment), most.begin(),
                             std::ranges::max);
    double y = kBottom;
    for (size_t band = 0; band < kBands.size(); ++band) {
      if (most[band] == 0)
        continue;
      addKey(kRight + 12, y, kBands[band].colour, kBands[band].name);
      addText(kWidth - 12, y - 2, "end", kFaintInk, formatBytes(most[band]));
      y -= kLine;
    }
    addText(kWidth - 12, y - 2, "end", kFaintInk, "At most");
  }

  const Plan &plan;
  bool showsBudget;
  /// At the top of the chart.
  double mostBytes;
};

} // namespace

std::string Plan::formatPicture() const { return Picture(*this).draw(); }

} // namespace cogway::driver
