#include "runtime/Training/ProfileReport.h"

#include "runtime/Support/Files.h"
#include "runtime/Support/Json.h"
#include "runtime/Support/Text.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

namespace cogway::runtime {

static std::string formatTrace(const Profile &profile) {
  std::string text;
  for (const Profile::Event &event : profile.getEvents()) {
    JsonWriter details;
    if (const schema::Work *work =
            event.kernel ? event.kernel->work() : nullptr)
      details.addString("ops", work->ops()->string_view())
          .addString("origin", work->origin()->string_view());
    text += text.empty() ? "" : ",\n";
    text += JsonWriter()
                .addString("name", event.kernel
                                       ? event.kernel->name()->str()
                                       : fmt::format("step {}", event.step))
                .addString("cat", event.kernel ? "kernel" : "step")
                .addString("ph", "X")
                .addNumber("ts", 1e6 * event.start)
                .addNumber("dur", 1e6 * event.seconds)
                .addInteger("pid", 0)
                .addInteger("tid", 0)
                .addObject("args", details)
                .getText();
  }
  return "{\"traceEvents\": [\n" + text + "\n]}\n";
}

/// The rate and its share of the ceiling, for whichever of arithmetic and
/// memory traffic comes closer to its own.
static std::string describeRate(const KernelTotals &row,
                                const Ceilings &ceilings) {
  const schema::Work *work = row.kernel ? row.kernel->work() : nullptr;
  double mostFlops = work && work->element() == schema::Element::BF16
                         ? ceilings.bf16Flops
                         : ceilings.f32Flops;
  bool computes =
      row.flops > 0 && row.flops * ceilings.bytes >= row.bytes * mostFlops;
  double rate = (computes ? row.flops : row.bytes) / row.seconds;
  double ceiling = computes ? mostFlops : ceilings.bytes;
  return fmt::format(
      "{:9.1f} {:7} {:>7}", rate / 1e9, computes ? "GFLOP/s" : "GB/s",
      ceiling > 0 ? fmt::format("{:.0f}%", 100 * rate / ceiling) : "-");
}

/// The first few of some words.
static std::string shorten(const flatbuffers::String &words, size_t most) {
  std::vector<std::string_view> all = split(words.string_view(), ' ');
  std::span shown(all.data(), std::min(all.size(), most));
  return fmt::format("{}{}", fmt::join(shown, " "),
                     shown.size() < all.size() ? " ..." : "");
}

void reportProfile(Executor &executor, const std::filesystem::path &trace) {
  const Profile &profile = executor.getProfile();
  if (profile.getSteps() < 1)
    return note("There is no profile: it leaves out the first step");
  std::vector<KernelTotals> rows;
  double seconds = 0;
  int64_t calls = 0;
  for (const KernelTotals &kernel : profile.getKernels()) {
    if (kernel.calls > 0)
      rows.push_back(kernel);
    seconds += kernel.seconds;
    calls += kernel.calls;
  }
  std::ranges::sort(rows, std::greater(), &KernelTotals::seconds);

  Ceilings ceilings = executor.getDevice().measureCeilings();
  auto steps = static_cast<double>(profile.getSteps());
  auto describeTime = [&](double time, int64_t count) {
    return fmt::format("{:5.1f}% {:9.3f} {:6.0f} {:9.1f}",
                       100 * time / profile.getStepSeconds(),
                       1e3 * time / steps, static_cast<double>(count) / steps,
                       1e6 * time / static_cast<double>(count));
  };
  note("Time in each kernel, over {}:",
       formatCount(profile.getSteps(), "step"));
  note("{:>6} {:>9} {:>6} {:>9} {:>17} {:>7} {:>6}  {:28} source", "share",
       "ms/step", "calls", "us/call", "rate", "ceiling", "items", "kernel");
  for (const KernelTotals &row : rows) {
    const schema::Work *work = row.kernel->work();
    note("{} {} {:>6}  {:28} {}", describeTime(row.seconds, row.calls),
         describeRate(row, ceilings),
         row.items ? std::to_string(row.items / row.calls) : "-",
         row.kernel->name()->string_view(),
         work ? shorten(*work->origin(), 1) + ": " + shorten(*work->ops(), 6)
              : "");
  }
  note("{} {:>25} {:>6}  total", describeTime(seconds, calls), "", "");
  note("Outside the kernels: {:.3f} ms a step",
       1e3 * (profile.getStepSeconds() - seconds) / steps);
  if (ceilings.bytes > 0) {
    note("Ceilings: {:.0f} GFLOP/s in f32, {:.0f} in bf16, and {:.1f} GB/s. "
         "Data "
         "in a cache can pass the last",
         ceilings.f32Flops / 1e9, ceilings.bf16Flops / 1e9,
         ceilings.bytes / 1e9);
    note("The items would keep {:.0f}% of {} cores busy",
         100 * seconds / profile.getSpreadSeconds() / Profile::kManyCores,
         Profile::kManyCores);
  }
  writeFileAtomically(trace, formatTrace(profile));
  note("Wrote a Chrome trace to {}", trace.native());
}

} // namespace cogway::runtime
