// Options that take numbers.

#ifndef COGWAY_RUNTIME_COMMAND_NUMBERS_H
#define COGWAY_RUNTIME_COMMAND_NUMBERS_H

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <charconv>
#include <cstdint>
#include <string>
#include <vector>

namespace cogway::runtime {

// Upper limits that no real run meets, and that keep the arithmetic in range.
inline constexpr int64_t kMostSteps = 1'000'000'000'000;
inline constexpr double kLargestFactor = 1e30;

/// Stricter than CLI11's own conversion, which takes "nan" to be in any range,
/// reads "010" as octal and wraps "-1" around.
template <typename Number>
Number parseNumber(const std::string &option, const std::string &text,
                   Number low, Number high) {
  Number value{};
  const char *end = text.data() + text.size();
  auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error == std::errc() && stop == end && value >= low && value <= high)
    return value;
  throw CLI::ValidationError(
      option,
      fmt::format("expected {} from {} to {}, but got '{}'",
                  std::is_integral_v<Number> ? "an integer" : "a number", low,
                  high, text));
}

template <typename Number, typename Field>
CLI::Option *addNumber(CLI::App &command, const std::string &name, Field &field,
                       Number low, Number high, const std::string &help) {
  CLI::Option *option = command.add_option_function<std::string>(
      name,
      [=, &field](const std::string &text) {
        field = parseNumber(name, text, low, high);
      },
      help);
  if constexpr (std::is_arithmetic_v<Field>)
    option->default_str(fmt::to_string(field));
  return option->type_name(std::is_integral_v<Number> ? "INT" : "FLOAT");
}

template <typename Field>
CLI::Option *addCount(CLI::App &command, const std::string &name, Field &field,
                      int64_t low, const std::string &help) {
  return addNumber(command, name, field, low, kMostSteps, help);
}

template <typename Field>
void addFactor(CLI::App &command, const std::string &name, Field &field,
               const std::string &help) {
  addNumber(command, name, field, 0.0, kLargestFactor, help);
}

/// Takes a list, separated by commas or spaces.
template <typename Number>
CLI::Option *addNumbers(CLI::App &command, const std::string &name,
                        std::vector<Number> &field, Number low, Number high,
                        const std::string &help) {
  return command
      .add_option_function<std::vector<std::string>>(
          name,
          [=, &field](const std::vector<std::string> &list) {
            for (const std::string &text : list)
              field.push_back(parseNumber(name, text, low, high));
          },
          help)
      ->type_name(std::is_integral_v<Number> ? "INT" : "FLOAT")
      ->delimiter(',');
}

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_COMMAND_NUMBERS_H
