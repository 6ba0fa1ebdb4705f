// Makes the calls that arrive on standard input, and writes them to standard
// output with their results. As a process of its own it can run under an
// emulator, and a kernel that crashes fails only one test.

#include "runtime/CPU/CpuDevice.h"
#include "runtime/Support/Text.h"
#include "test/ops/Calls_generated.h"

#include <algorithm>
#include <iostream>
#include <sstream>

using namespace cogway;
using namespace cogway::runtime;

static void makeCall(const Program &program, test::CallT &call) {
  Executor executor = makeCpuExecutor(program, call.threads);
  // This is NaN in both f32 and bf16, so a read of unwritten memory shows.
  std::ranges::fill(executor.getDevice().getArena(), std::byte{0xff});
  for (const auto &size : call.sizes)
    if (program.findDimension(size->name))
      executor.setDimension(size->name, size->value);

  const schema::Entry &entry = program.getEntry(call.entry);
  for (const auto &input : call.inputs)
    if (findByName(entry.inputs(), input->name))
      executor.writeInput(call.entry, input->name,
                          std::as_bytes(std::span(input->bytes)));
  executor.call(call.entry);
  for (const auto &output : call.outputs) {
    output->bytes.resize(executor.getOutputBytes(call.entry, output->name));
    executor.readOutput(call.entry, output->name,
                        std::as_writable_bytes(std::span(output->bytes)));
  }
  call.inputs.clear();
}

int main() {
  return reportErrors([] {
    std::ios::sync_with_stdio(false);
    std::ostringstream request;
    request << std::cin.rdbuf();
    std::unique_ptr<test::CallsT> calls =
        test::UnPackCalls(request.view().data());
    Program program(calls->program);
    for (const auto &call : calls->calls)
      makeCall(program, *call);

    flatbuffers::FlatBufferBuilder reply;
    reply.Finish(test::Calls::Pack(reply, calls.get()));
    printResult({reinterpret_cast<const char *>(reply.GetBufferPointer()),
                 reply.GetSize()});
    return 0;
  });
}
