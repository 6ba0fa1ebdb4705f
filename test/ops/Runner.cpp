// Makes the calls that arrive on standard input, and writes them to standard
// output with their results. As a process of its own it can run under an
// emulator, and a kernel that crashes fails only one test.
//
// Given the file of a saved case instead, it checks that against its reference.

#include "runtime/Devices/Devices.h"
#include "runtime/Support/Text.h"
#include "test/ops/Comparison.h"

#include <algorithm>
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>

using namespace cogway;
using namespace cogway::runtime;

/// Fills the arena with what is NaN in both f32 and bf16, so that a read of
/// unwritten memory shows.
static void poisonArena(Device &device) {
  static const std::vector<std::byte> kPoison(1 << 16, std::byte{0xff});
  size_t bytes = device.getArena().size();
  for (size_t done = 0; done < bytes; done += kPoison.size())
    device.write(
        done, std::span(kPoison).first(std::min(kPoison.size(), bytes - done)));
}

static void makeCall(Executor &executor, test::CallT &call) {
  const Program &program = executor.getProgram();
  poisonArena(executor.getDevice());
  for (const schema::State *state : *program->states())
    if (state->contents())
      executor.writeState(state->name()->string_view(),
                          std::as_bytes(asSpan(*state->contents())), 0);
  for (const schema::Dimension *dimension : *program->dimensions())
    executor.setDimension(dimension->name()->string_view(), dimension->bound());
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

static void makeCalls(const Program &program, test::CallsT &calls) {
  // A GPU has one executor, so the second of two like calls runs as a graph.
  std::map<int, Executor> executors;
  for (const auto &call : calls.calls) {
    int threads = isForGpu(*program->executable()) ? 0 : call->threads;
    if (!executors.contains(threads))
      executors.emplace(threads, makeExecutor(program, threads));
    makeCall(executors.at(threads), *call);
  }
}

static std::string readAll(const std::istream &stream) {
  std::ostringstream contents;
  contents << stream.rdbuf();
  return std::move(contents).str();
}

static void checkSaved(const std::string &saved) {
  std::unique_ptr<test::CallsT> actual = test::UnPackCalls(saved.data());
  std::unique_ptr<test::CallsT> expected = test::UnPackCalls(saved.data());
  Program program(actual->program);
  makeCalls(program, *actual);
  makeCalls(Program(expected->reference), *expected);
  printResult(fmt::format(
      "{} calls, within {:.0f}% of the tolerance\n", actual->calls.size(),
      100 * test::compareCalls(program, *actual, *expected)));
}

static void answer(const std::string &request) {
  std::unique_ptr<test::CallsT> calls = test::UnPackCalls(request.data());
  makeCalls(Program(calls->program), *calls);
  flatbuffers::FlatBufferBuilder reply;
  reply.Finish(test::Calls::Pack(reply, calls.get()));
  printResult({reinterpret_cast<const char *>(reply.GetBufferPointer()),
               reply.GetSize()});
}

int main(int argc, char **argv) {
  return reportErrors([&] {
    std::ios::sync_with_stdio(false);
    if (argc < 2)
      answer(readAll(std::cin));
    else if (std::ifstream file(argv[1], std::ios::binary); file)
      checkSaved(readAll(file));
    else
      fail("cannot read {}", argv[1]);
    return 0;
  });
}
