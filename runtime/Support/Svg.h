// What the charts have in common.

#ifndef COGWAY_RUNTIME_SUPPORT_SVG_H
#define COGWAY_RUNTIME_SUPPORT_SVG_H

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace cogway::runtime {

/// Builds a picture an element at a time. All markup must have been escaped.
class Svg {
public:
  static constexpr const char *kInk = "#1f2933", *kFaintInk = "#616e7c",
                              *kGridInk = "#e4e7eb";

  /// `title` is what a screen reader says.
  Svg(double width, double height, std::string_view title) {
    add(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" )"
        R"(viewBox="0 0 {0} {1}" font-family="Helvetica, Arial, sans-serif" )"
        R"(font-size="13" fill="{2}" role="img">)",
        width, height, kInk);
    add("<title>{}</title>", title);
    add(R"(<rect width="{}" height="{}" fill="#fff"/>)", width, height);
  }

  template <typename... Args>
  void add(fmt::format_string<Args...> format, Args &&...args) {
    text += fmt::format(format, std::forward<Args>(args)...) + '\n';
  }

  void addText(double x, double y, std::string_view anchor,
               std::string_view colour, std::string_view markup) {
    add(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" fill="{}">{}</text>)",
        x, y, anchor, colour, markup);
  }

  /// Two lines in the top left corner.
  void addHeading(std::string_view first, std::string_view second) {
    add(R"(<text x="24" y="36" font-size="18" font-weight="bold">{}</text>)",
        first);
    addText(24, 58, "start", kFaintInk, second);
  }

  void addLevel(double left, double right, double y, std::string_view colour,
                std::string_view dashes = "none") {
    add(R"(<path d="M{} {:.1f}H{}" stroke="{}" stroke-dasharray="{}"/>)", left,
        y, right, colour, dashes);
  }

  /// A faint level, with its value to the left.
  void addGridLine(double left, double right, double y,
                   std::string_view label) {
    addLevel(left, right, y, kGridInk);
    addText(left - 8, y + 4, "end", kFaintInk, label);
  }

  /// A swatch whose lower left corner is at `x` and `y`, and what it means.
  void addKey(double x, double y, std::string_view colour,
              std::string_view label) {
    add(R"(<rect x="{}" y="{}" width="12" height="12" rx="2" fill="{}"/>)", x,
        y - 12, colour);
    addText(x + 18, y - 2, "start", kInk, label);
  }

  std::string finish() const { return text + "</svg>\n"; }

private:
  std::string text;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SUPPORT_SVG_H
