#include "runtime/Training/LossCurve.h"

#include "runtime/Support/Svg.h"

#include <fmt/format.h>

#include <algorithm>

namespace cogway::runtime {
namespace {

using Point = LossCurve::Point;
using Column = LossCurve::Column;

constexpr double kWidth = 960, kHeight = 520;
/// The edges of the chart.
constexpr double kLeft = 76, kRight = 920, kTop = 84, kBottom = 460;
constexpr int64_t kMostColumns = 1024;
/// The share of the run on each side of a step that smoothing takes in.
constexpr double kSmoothedShare = 0.025;
/// The share of the columns whose spikes may leave the top of the chart.
constexpr double kSpikeShare = 0.01;
/// More evaluations than this are a line without dots.
constexpr size_t kMostDots = 100;

/// Okabe and Ito's, for colour-blind readers.
constexpr const char *kRawInk = "#b3dbf3", *kSmoothInk = "#0072b2",
                     *kEvalInk = "#d55e00", *kBestInk = "#009e73";

/// The first of 1, 2, 5, 10, 20 and so on that cuts `range` into at most
/// `most`.
double chooseTick(double range, double most) {
  double power = std::pow(10, std::floor(std::log10(range / most)));
  for (double factor : {1, 2, 5})
    if (factor * power * most >= range)
      return factor * power;
  return 10 * power;
}

std::string formatStep(int64_t step) {
  std::string text = fmt::to_string(step);
  for (auto place = std::ssize(text) - 3; place > 0; place -= 3)
    text.insert(place, ",");
  return text;
}

/// Means under a triangular window. It is centred, so the curve does not lag,
/// and narrows towards the start, where the loss falls fastest.
std::vector<Point> smooth(std::span<const Column> columns) {
  auto widest = static_cast<int64_t>(
      std::ceil(kSmoothedShare * static_cast<double>(columns.size())));
  std::vector<Point> points;
  for (int64_t centre = 0; centre < std::ssize(columns); ++centre) {
    int64_t reach = std::min(widest, centre / 2);
    double sum = 0, count = 0;
    for (int64_t index = centre - reach;
         index <= std::min(centre + reach, std::ssize(columns) - 1); ++index) {
      auto weight = static_cast<double>(reach + 1 - std::abs(index - centre));
      sum += weight * columns[index].lossSum;
      count += weight * static_cast<double>(columns[index].count);
    }
    const Column &own = columns[centre];
    points.push_back(
        {own.stepSum / static_cast<double>(own.count), sum / count});
  }
  return points;
}

class Picture : Svg {
public:
  Picture(std::vector<Column> columns, int64_t lastStep)
      : Svg(kWidth, kHeight, "Loss over the steps of training"),
        lastStep(std::max<int64_t>(lastStep, 1)) {
    for (const Column &column : columns)
      if (column.evaluation)
        evaluations.push_back(*column.evaluation);
    std::erase_if(columns, [](const Column &each) { return each.count == 0; });
    smoothed = smooth(columns);
    for (size_t index = 0; index < columns.size(); ++index) {
      highs.push_back({smoothed[index].step, columns[index].highest});
      lows.push_back({smoothed[index].step, columns[index].lowest});
    }
    chooseRange();
  }

  std::string draw(int64_t totalSteps, std::optional<int64_t> bestStep) && {
    std::string state = fmt::format("Step {} of {}", formatStep(lastStep),
                                    formatStep(totalSteps));
    if (!smoothed.empty())
      state += fmt::format(" · training {:.4g}", smoothed.back().loss);
    if (!evaluations.empty())
      state += fmt::format(" · evaluation {:.4g}", evaluations.back().loss);
    addHeading("Loss", state);
    drawScales();
    drawCurves();
    addKey(kRight - 350, 60, kRawInk, "Each step");
    addKey(kRight - 240, 60, kSmoothInk, "Smoothed");
    if (!evaluations.empty())
      addKey(kRight - 130, 60, kEvalInk, "Evaluation");
    if (bestStep && *bestStep <= lastStep)
      markBest(*bestStep);
    return finish();
  }

private:
  void chooseRange() {
    std::vector<Point> shown = highs;
    std::ranges::sort(shown, {}, &Point::loss);
    shown.resize(
        shown.size() -
        static_cast<size_t>(kSpikeShare * static_cast<double>(shown.size())));
    for (const std::vector<Point> *points : {&lows, &smoothed, &evaluations})
      shown.insert(shown.end(), points->begin(), points->end());
    if (shown.empty())
      shown.push_back({0, 0});
    auto [lowest, highest] = std::ranges::minmax(shown, {}, &Point::loss);
    double range =
        std::max(highest.loss - lowest.loss, 1e-3 * std::abs(highest.loss));
    tick = chooseTick(range > 0 ? range : 1, 8);
    bottomTick = std::llround(std::floor(lowest.loss / tick));
    topTick = std::max<int64_t>(std::llround(std::ceil(highest.loss / tick)),
                                bottomTick + 1);
  }

  double getX(double step) const {
    return kLeft + (kRight - kLeft) * step / static_cast<double>(lastStep);
  }

  double getY(double loss) const {
    double share = (loss / tick - static_cast<double>(bottomTick)) /
                   static_cast<double>(topTick - bottomTick);
    return kBottom - (kBottom - kTop) * std::min(share, 1.0);
  }

  void drawScales() {
    for (int64_t line = bottomTick; line <= topTick; ++line) {
      double loss = static_cast<double>(line) * tick;
      addGridLine(kLeft, kRight, getY(loss), fmt::format("{:.5g}", loss));
    }
    int64_t stride = std::llround(
        std::max(chooseTick(static_cast<double>(lastStep), 10), 1.0));
    for (int64_t step = 0; step <= lastStep; step += stride) {
      double x = getX(static_cast<double>(step));
      add(R"(<path d="M{:.1f} {}v5" stroke="{}"/>)", x, kBottom, kFaintInk);
      addText(x, kBottom + 20, "middle", kFaintInk, formatStep(step));
    }
    addLevel(kLeft, kRight, kBottom, kFaintInk);
    addText((kLeft + kRight) / 2, kBottom + 44, "middle", kFaintInk, "Step");
  }

  void addShape(std::string_view name, std::span<const Point> points,
                std::string_view colour, double width, std::string_view fill) {
    std::string list;
    for (const Point &point : points)
      list += fmt::format("{:.1f},{:.1f} ", getX(point.step), getY(point.loss));
    add(R"(<polyline id="{}" stroke="{}" stroke-width="{}" fill="{}" )"
        R"(stroke-linejoin="round" points="{}"/>)",
        name, colour, width, fill, list);
  }

  void addDot(const Point &point, std::string_view colour) {
    add(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3.5" fill="{}"/>)",
        getX(point.step), getY(point.loss), colour);
  }

  void drawCurves() {
    // While each column is one step, this band is a line.
    std::vector<Point> outline = highs;
    outline.insert(outline.end(), lows.rbegin(), lows.rend());
    addShape("raw", outline, kRawInk, 1.2, kRawInk);
    addShape("smoothed", smoothed, kSmoothInk, 2, "none");
    if (smoothed.size() == 1)
      addDot(smoothed.front(), kSmoothInk);
    addShape("evaluation", evaluations, kEvalInk, 2, "none");
    if (evaluations.size() <= kMostDots)
      for (const Point &point : evaluations)
        addDot(point, kEvalInk);
  }

  void markBest(int64_t step) {
    double x = getX(static_cast<double>(step));
    bool isOnLeft = x < (kLeft + kRight) / 2;
    add(R"(<path d="M{:.1f} {}V{}" stroke="{}" stroke-dasharray="4 3"/>)", x,
        kTop, kBottom, kBestInk);
    addText(x + (isOnLeft ? 6 : -6), kTop + 16, isOnLeft ? "start" : "end",
            kBestInk, "Best model: step " + formatStep(step));
  }

  int64_t lastStep;
  std::vector<Point> highs, lows, smoothed, evaluations;
  /// The chart runs between these multiples of `tick`.
  int64_t bottomTick = 0, topTick = 1;
  double tick = 1;
};

} // namespace

void LossCurve::Column::add(const Column &later) {
  count += later.count;
  stepSum += later.stepSum;
  lossSum += later.lossSum;
  lowest = std::min(lowest, later.lowest);
  highest = std::max(highest, later.highest);
  if (later.evaluation)
    evaluation = later.evaluation;
}

void LossCurve::add(const JsonObject &line) {
  lastStep = std::max(lastStep, line.getInteger("step"));
  int64_t place = std::max<int64_t>(lastStep - 1, 0);
  for (; place / stepsPerColumn >= kMostColumns; stepsPerColumn *= 2) {
    std::vector<Column> wider((columns.size() + 1) / 2);
    for (size_t index = 0; index < columns.size(); ++index)
      wider[index / 2].add(columns[index]);
    columns = std::move(wider);
  }
  columns.resize(place / stepsPerColumn + 1);

  auto step = static_cast<double>(lastStep);
  if (line.isNumber("loss")) {
    double loss = line.getNumber("loss");
    columns.back().add({1, step, loss, loss, loss, std::nullopt});
  }
  if (line.isNumber("eval_loss"))
    columns.back().evaluation = Point{step, line.getNumber("eval_loss")};
}

std::string LossCurve::draw(int64_t totalSteps,
                            std::optional<int64_t> bestStep) const {
  return Picture(columns, lastStep).draw(totalSteps, bestStep);
}

} // namespace cogway::runtime
