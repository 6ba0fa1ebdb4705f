#include "test/ops/Comparison.h"

#include <cmath>
#include <cstring>
#include <map>

using namespace cogway::runtime;

namespace cogway::test {

static double widenF16(uint32_t bits) {
  int exponent = static_cast<int>(bits >> 10 & 31);
  double fraction = (bits & 1023) / 1024.0;
  double size = exponent == 31  ? (fraction == 0 ? INFINITY : NAN)
                : exponent == 0 ? std::ldexp(fraction, -14)
                                : std::ldexp(1 + fraction, exponent - 15);
  return bits >> 15 ? -size : size;
}

static std::vector<double> decode(const BufferT &buffer,
                                  schema::Element element) {
  size_t width = getElementBytes(element);
  std::vector<double> values;
  for (size_t start = 0; start < buffer.bytes.size(); start += width) {
    uint32_t word = 0;
    std::memcpy(&word, &buffer.bytes[start], width);
    if (element == schema::Element::F32)
      values.push_back(std::bit_cast<float>(word));
    else if (element == schema::Element::BF16)
      values.push_back(std::bit_cast<float>(word << 16));
    else if (element == schema::Element::F16)
      values.push_back(widenF16(word));
    else
      values.push_back(std::bit_cast<int32_t>(word));
  }
  return values;
}

/// Integers, infinities and NaNs must match exactly. Other errors are measured
/// against the output's largest element in any call.
double compareCalls(const Program &program, const CallsT &actual,
                    const CallsT &expected) {
  auto getElement = [&](const CallT &call, const BufferT &output) {
    return getByName(program.getEntry(call.entry).outputs(), "output",
                     output.name)
        .element();
  };
  std::map<std::pair<std::string, std::string>, double> scales;
  for (const auto &call : expected.calls) {
    for (const auto &output : call->outputs) {
      schema::Element element = getElement(*call, *output);
      double &scale = scales[{call->entry, output->name}];
      for (double value : decode(*output, element))
        if (std::isfinite(value) && element <= schema::Element::F16)
          scale = std::max(scale, std::abs(value));
    }
  }

  double worst = 0;
  for (size_t index = 0; index < actual.calls.size(); ++index) {
    const CallT &call = *actual.calls[index];
    for (size_t port = 0; port < call.outputs.size(); ++port) {
      const BufferT &output = *call.outputs[port];
      std::vector<double> got = decode(output, getElement(call, output));
      std::vector<double> wanted = decode(*expected.calls[index]->outputs[port],
                                          getElement(call, output));
      double allowed = call.tolerance * scales[{call.entry, output.name}];
      for (size_t place = 0; place < got.size(); ++place) {
        double x = got[place], y = wanted.at(place);
        if (x == y || (std::isnan(x) && std::isnan(y)))
          continue;
        bool isClose = std::abs(x - y) <= allowed;
        if (!isClose)
          fail("@{} in call {}: element {} of {} is {}, not {} within {}",
               call.entry, index, place, output.name, x, y, allowed);
        worst = std::max(worst, std::abs(x - y) / allowed);
      }
    }
  }
  return worst;
}

} // namespace cogway::test
