#include "test/ops/Compiled.h"

#include "cogway/Target/Serialize.h"
#include "dialects/Train/Signature.h"
#include "runtime/CPU/Host.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Files.h"
#include "test/ops/Calls_generated.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Program.h"

#include <gtest/gtest.h>

using namespace mlir;
using namespace cogway::train;
using cogway::runtime::fail;

namespace cogway::test {

static constexpr std::array kThreadCounts{1, 3};
static constexpr unsigned kRunnerSeconds = 300;

static const llvm::fltSemantics &getSemantics(train::TensorType type) {
  return cast<FloatType>(type.getElement()).getFloatSemantics();
}

/// Memory is little-endian, so a narrow element is the first bytes of a word.
static std::vector<uint8_t> encode(const Array &array, train::TensorType type) {
  std::vector<uint8_t> bytes;
  for (double value : array.elements) {
    APFloat number(value);
    bool losesInfo = false;
    if (type.isFloat())
      number.convert(getSemantics(type), APFloat::rmNearestTiesToEven,
                     &losesInfo);
    uint32_t word = type.isFloat() ? number.bitcastToAPInt().getZExtValue()
                                   : static_cast<int32_t>(value);
    std::copy_n(std::bit_cast<std::array<uint8_t, 4>>(word).begin(),
                type.getElementBytes(), std::back_inserter(bytes));
  }
  return bytes;
}

static Array decode(ArrayRef<uint8_t> bytes, train::TensorType type,
                    const Sizes &sizes) {
  Array array = interpreter::makeZeros(type, sizes);
  size_t width = type.getElementBytes();
  if (bytes.size() != array.elements.size() * width)
    fail("an output has {} bytes for {} elements", bytes.size(),
         array.elements.size());
  for (auto [index, value] : llvm::enumerate(array.elements)) {
    std::array<uint8_t, 4> word{};
    llvm::copy(bytes.slice(index * width, width), word.begin());
    if (type.isFloat())
      value = APFloat(getSemantics(type),
                      APInt(8 * width, std::bit_cast<uint32_t>(word)))
                  .convertToDouble();
    else
      value = std::bit_cast<int32_t>(word);
  }
  return array;
}

static std::unique_ptr<CallT> makeCall(func::FuncOp function,
                                       const Trial &trial, int threads) {
  auto call = std::make_unique<CallT>();
  call->entry = function.getName();
  call->threads = threads;
  for (const auto &[name, value] : trial.sizes)
    call->sizes.push_back(std::make_unique<SizeT>(SizeT{{}, name, value}));
  Signature signature(function);
  for (auto [port, array] :
       llvm::zip_equal(signature.getArguments(), trial.inputs))
    call->inputs.push_back(std::make_unique<BufferT>(
        BufferT{{}, port.name.str(), encode(array, port.tensor.getType())}));
  for (const Port &port : signature.getResults())
    call->outputs.push_back(
        std::make_unique<BufferT>(BufferT{{}, port.name.str(), {}}));
  return call;
}

static llvm::sys::fs::TempFile createFile() {
  return llvm::cantFail(
      llvm::sys::fs::TempFile::create(testing::TempDir() + "cogway-%%%%%%%%"));
}

#ifdef COGWAY_PTXAS
/// Without optimising, which takes long. The end-to-end tests look for spills.
static void expectToAssemble(const schema::KernelT &kernel,
                             const Machine &machine) {
  llvm::sys::fs::TempFile source = createFile();
  llvm::raw_fd_ostream(source.FD, /*shouldClose=*/false) << kernel.ptx;
  EXPECT_EQ(0, llvm::sys::ExecuteAndWait(
                   COGWAY_PTXAS, {"ptxas", "-O0", "-arch", machine.llvmCPU,
                                  "-o", "/dev/null", source.TmpName}))
      << "ptxas refuses " << kernel.name;
  llvm::cantFail(source.discard());
}
#endif

static std::string pack(const CallsT &calls) {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(Calls::Pack(builder, &calls));
  return llvm::toStringRef(
             ArrayRef(builder.GetBufferPointer(), builder.GetSize()))
      .str();
}

static std::unique_ptr<CallsT> exchange(ArrayRef<StringRef> runner,
                                        const CallsT &calls) {
  llvm::sys::fs::TempFile request = createFile(), reply = createFile(),
                          log = createFile();
  llvm::raw_fd_ostream(request.FD, /*shouldClose=*/false) << pack(calls);

  std::string error;
  int status = llvm::sys::ExecuteAndWait(
      runner.front(), runner, /*Env=*/std::nullopt,
      {request.TmpName, reply.TmpName, log.TmpName}, kRunnerSeconds,
      /*MemoryLimit=*/0, &error);
  runtime::MappedFile answer(reply.TmpName), complaint(log.TmpName);
  for (llvm::sys::fs::TempFile *file : {&request, &reply, &log})
    llvm::cantFail(file->discard());
  if (status != 0)
    fail("the runner failed with status {}: {}{}", status, error,
         complaint.getContents());
  return UnPackCalls(answer.getContents().data());
}

Target::Target(std::string target)
    : name(std::move(target)), machine(llvm::cantFail(Machine::lookUp(name))) {}

bool Target::isForeign() const {
  return !machine.gpu &&
         machine.architecture != Target("host").machine.architecture;
}

std::vector<StringRef> Target::getRunner() const {
#ifdef COGWAY_STAND_INS
  if (machine.gpu)
    return {"/usr/bin/env", "LD_LIBRARY_PATH=" COGWAY_STAND_INS, COGWAY_RUNNER};
#else
  if (machine.gpu)
    return {};
#endif
  if (!isForeign())
    return {COGWAY_RUNNER};
#ifdef COGWAY_FOREIGN_RUNNER
  return {COGWAY_QEMU, "-cpu", "max", COGWAY_FOREIGN_RUNNER};
#else
  return {};
#endif
}

std::string Target::findObstacle() const {
  if (machine.gpu)
    return getRunner().empty() ? "emulating a GPU needs the CUDA toolkit" : "";
  if (getRunner().empty())
    return fmt::format("running {0} code needs {0}-linux-gnu-g++ and qemu-{0}",
                       machine.architecture);
  if (isForeign())
    return "";
  schema::ExecutableT needs;
  needs.target = name;
  needs.architecture = machine.architecture;
  needs.features = machine.features;
  flatbuffers::FlatBufferBuilder builder;
  try {
    runtime::checkCpuSupports(*flatbuffers::GetTemporaryPointer(
        builder, schema::Executable::Pack(builder, &needs)));
  } catch (const runtime::Error &error) {
    return error.what();
  }
  return "";
}

std::vector<uint8_t> Target::compile(ArrayRef<func::FuncOp> functions) const {
  Module module = copyToModule(functions);
  runPasses(
      module,
      fmt::format("cogway-plan{{target={0}}},cogway-codegen{{target={0}}}",
                  name));
  std::unique_ptr<schema::ProgramT> program =
      translateToProgram(*module, machine);
  if (!program)
    fail("cannot translate the module to a program");
  for (const auto &kernel : program->executable->kernels) {
    if (kernel->ptx.empty())
      continue;
    if (editPtx)
      editPtx(kernel->ptx);
#ifdef COGWAY_PTXAS
    expectToAssemble(*kernel, machine);
#endif
  }
  return serialize(*program);
}

std::vector<std::vector<Arrays>> Target::run(ArrayRef<func::FuncOp> functions,
                                             ArrayRef<Trial> trials) const {
  CallsT request;
  request.program = compile(functions);
  for (func::FuncOp function : functions)
    for (const Trial &trial : trials)
      for (int threads : kThreadCounts)
        request.calls.push_back(makeCall(function, trial, threads));
  std::unique_ptr<CallsT> reply = exchange(getRunner(), request);

  std::vector<std::vector<Arrays>> results;
  auto next = reply->calls.begin();
  for (func::FuncOp function : functions) {
    results.emplace_back();
    for (const Trial &trial : trials) {
      const CallT &alone = **next++, &shared = **next++;
      Arrays &arrays = results.back().emplace_back();
      for (auto [type, output, other] : llvm::zip_equal(
               function.getResultTypes(), alone.outputs, shared.outputs)) {
        EXPECT_TRUE(output->bytes == other->bytes)
            << "@" << alone.entry << " at " << trial.describe() << ": "
            << output->name << " depends on the number of threads";
        arrays.push_back(
            decode(output->bytes, getStorageType(type), trial.sizes));
      }
    }
  }
  return results;
}

void Target::save(ArrayRef<func::FuncOp> functions, ArrayRef<double> tolerances,
                  ArrayRef<Trial> trials, const Target &reference,
                  const std::string &path) const {
  constexpr size_t kMostElements = 300000;
  CallsT saved;
  saved.program = compile(functions);
  saved.reference = reference.compile(functions);
  for (const Trial &trial : trials) {
    size_t elements = 0;
    for (const Array &input : trial.inputs)
      elements += input.elements.size();
    if (elements > kMostElements && !saved.calls.empty())
      continue;
    for (auto [function, tolerance] : llvm::zip_equal(functions, tolerances)) {
      for (int threads : kThreadCounts) {
        saved.calls.push_back(makeCall(function, trial, threads));
        saved.calls.back()->tolerance = tolerance;
      }
    }
  }
  runtime::writeFileAtomically(path, pack(saved));
}

} // namespace cogway::test
