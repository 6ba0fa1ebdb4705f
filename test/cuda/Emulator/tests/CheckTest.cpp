// A planted fault for each check, beside the nearest kernel that is correct.

#include "Harness.h"

namespace cogway::emulator {
namespace {

constexpr const char *kWrite = "st.shared.b32 [%mySh], %t;";
constexpr const char *kBarrier = "bar.sync 0;";
constexpr const char *kWarpBarrier = "bar.warp.sync -1;";
constexpr const char *kSharedRace = "race in shared memory";
constexpr const char *kGlobalRace = "race in global memory";

/// Reads the shared word of thread `%t ^ distance`.
std::string readOther(int distance) {
  return "xor.b32 %r1, %t, " + std::to_string(distance) +
         "; mad.lo.u32 %r1, %r1, 4, %sh; ld.shared.b32 %r0, [%r1];";
}

/// A block of two warps, whose shared memory has been written.
Kernel afterFilling(const std::string &body) {
  return {std::string(kWrite) + kBarrier + body, 64};
}

TEST(SharedMemory, MissingBarrierBeforeARead) {
  EXPECT_TRUE(faults(afterFilling(kWrite + readOther(32)), kSharedRace));
  EXPECT_TRUE(passes(afterFilling(kWrite + (kBarrier + readOther(32)))));
}

TEST(SharedMemory, MissingBarrierBeforeAWrite) {
  EXPECT_TRUE(faults(afterFilling(readOther(32) + kWrite), kSharedRace));
  EXPECT_TRUE(faults(afterFilling(readOther(1) + kWrite), kSharedRace));
  EXPECT_TRUE(passes(afterFilling(readOther(32) + kBarrier + kWrite)));
  EXPECT_TRUE(passes(afterFilling(readOther(0) + kWrite)));
}

TEST(SharedMemory, TheWritersOwnReadDoesNotHideAnother) {
  std::string firstWrites =
      "setp.eq.u32 %p0, %t, 0; @%p0 " + std::string(kWrite);
  EXPECT_TRUE(faults(afterFilling(readOther(1) + readOther(0) + firstWrites),
                     kSharedRace));
  EXPECT_TRUE(faults(
      afterFilling("ld.shared.b32 %r0, [%sh];" + (kWarpBarrier + firstWrites)),
      kSharedRace));
}

TEST(SharedMemory, AtomicsRaceWithAllButEachOther) {
  std::string add = "atom.shared.add.u32 %r2, [%sh], 1;";
  EXPECT_TRUE(passes(afterFilling(add + add + kBarrier + readOther(32))));
  EXPECT_TRUE(faults(afterFilling(add + readOther(32)), kSharedRace));
  EXPECT_TRUE(faults(afterFilling(readOther(32) + add), kSharedRace));
  EXPECT_TRUE(faults(afterFilling(add + kWrite), kSharedRace));
}

TEST(SharedMemory, TwoWritesToOnePlace) {
  EXPECT_TRUE(faults({"st.shared.b32 [%sh], %t;", 2}, kSharedRace));
  EXPECT_TRUE(passes({"add.u32 %r0, %sh, %t; st.shared.b8 [%r0], %t;", 64}));
}

TEST(SharedMemory, AWarpBarrierOrdersOnlyTheLanesThatItNames) {
  std::string whole = std::string(kWrite) + kWarpBarrier;
  EXPECT_TRUE(passes(afterFilling(whole + readOther(16) + kWarpBarrier +
                                  readOther(0) + kWrite)));
  EXPECT_TRUE(faults(afterFilling(whole + readOther(32)), kSharedRace));
  std::string halves = std::string(kWrite) +
                       "and.b32 %r2, %t, 16; shl.b32 %r2, 0xffff, %r2;"
                       "bar.warp.sync %r2;";
  EXPECT_TRUE(passes(afterFilling(halves + readOther(8))));
  EXPECT_TRUE(faults(afterFilling(halves + readOther(16)), kSharedRace));
}

TEST(SharedMemory, AShuffleIsNoBarrier) {
  EXPECT_TRUE(
      faults(afterFilling(kWrite + ("shfl.sync.bfly.b32 %r2, %t, 1, 31, -1;" +
                                    readOther(1))),
             kSharedRace));
}

TEST(SharedMemory, MatrixLoadsAreChecked) {
  std::string load = "and.b32 %r1, %t, 7; mad.lo.u32 %r1, %r1, 16, %sh;"
                     "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%r1];";
  EXPECT_TRUE(faults({kWrite + load, 32}, kSharedRace));
  EXPECT_TRUE(faults(afterFilling(load + kWrite), kSharedRace));
  EXPECT_TRUE(passes({kWrite + (kWarpBarrier + load), 32}));
}

TEST(SharedMemory, AsynchronousCopiesNeedAWaitAndThenABarrier) {
  std::string copy = "cp.async.ca.shared.global [%mySh], [%myIn], 4;";
  std::string commit = "cp.async.commit_group;", all = "cp.async.wait_group 0;";
  std::string allButOne = "cp.async.wait_group 1;";
  auto reading = [](const std::string &before, int distance) {
    return afterFilling(before + readOther(distance));
  };
  const char *early = "before the wait for the cp.async";
  EXPECT_TRUE(faults(reading(copy + commit + kBarrier, 0), early));
  EXPECT_TRUE(faults(reading(copy + all, 0), early));
  EXPECT_TRUE(faults(reading(copy + commit + allButOne, 0), early));
  EXPECT_TRUE(passes(reading(copy + commit + commit + allButOne, 0)));
  EXPECT_TRUE(faults(reading(copy + commit + kBarrier + all, 1), kSharedRace));
  EXPECT_TRUE(passes(reading(copy + commit + all + kBarrier, 32)));
  EXPECT_TRUE(faults(afterFilling(readOther(1) + copy), kSharedRace));
  EXPECT_TRUE(passes({copy, 64, 2}));
}

TEST(SharedMemory, AnEarlierBlocksWriteDoesNotCount) {
  EXPECT_TRUE(
      faults({"setp.ne.u32 %p0, %b, 3; @%p0 " + (kWrite + readOther(0)), 1, 8},
             "block 3, thread 0, PTX line 100: read of shared memory "
             "that was never written"));
}

TEST(SharedMemory, AVectorsUnusedElementsDoNotCount) {
  auto storing = [](const std::string &used) {
    return Kernel{"st.shared.b32 [%sh+4], 1; st.shared.b32 [%sh+8], 2;"
                  "ld.shared.v4.b32 {%r0, %r1, %r2, %r3}, [%sh];"
                  "st.global.v2.b32 [%out], {%r1, " +
                  used + "};"};
  };
  EXPECT_EQ(storing("%r2").run()[1], 2U);
  EXPECT_TRUE(faults(storing("%r3"), "never written"));
}

TEST(SharedMemory, OutOfRange) {
  EXPECT_TRUE(faults({kWrite, 65}, "4 bytes at offset 256 of shared memory"));
  EXPECT_TRUE(faults({"st.shared.b32 [%sh+-4], 0;"}, "offset -4 of shared"));
}

TEST(LocalMemory, OutOfRange) {
  EXPECT_TRUE(faults({".local .b32 depot[2]; st.local.b32 [depot+8], 0;"},
                     "offset 8 of local memory"));
}

TEST(GlobalMemory, OutOfBoundsWrite) {
  const char *store = "st.global.b32 [%myOut], %t;";
  EXPECT_TRUE(passes({store, 64}));
  EXPECT_TRUE(faults(
      {store, 65}, "kernel test, block 0, thread 64, PTX line 100: out of "
                   "bounds: 4 bytes at offset 256 of buffer 1, which has 256"));
}

TEST(GlobalMemory, OverrunIntoANeighbouringBuffer) {
  EXPECT_TRUE(faults({"ld.global.b32 %r0, [%in+256];"}, "256 of buffer 0"));
  EXPECT_TRUE(faults({"ld.global.b32 %r0, [%out+-4];"}, "-4 of buffer 1"));
  EXPECT_TRUE(faults({"cp.async.cg.shared.global [%sh], [%in+256], 16;"},
                     "256 of buffer 0"));
}

TEST(GlobalMemory, WriteToAnInput) {
  EXPECT_TRUE(faults({"st.global.b32 [%in], 0;"}, "which is an input"));
}

TEST(GlobalMemory, PointerFromNowhere) {
  EXPECT_TRUE(faults({"mov.b64 %d0, 64; ld.global.b32 %r0, [%d0];"},
                     "none of the kernel's buffers"));
}

TEST(GlobalMemory, WithoutSizesOnlyDeviceMemoryIsChecked) {
  const char *outside = "not in the allocated device memory";
  EXPECT_TRUE(passes({"st.global.b32 [%scratch+60], 0;"}));
  EXPECT_TRUE(faults({"st.global.b32 [%scratch+64], 0;"}, outside));
  EXPECT_TRUE(
      passes({.body = "st.global.b32 [%in+256], 0;", .listsBuffers = false}));
  EXPECT_TRUE(faults(
      {.body = "st.global.b32 [%in+-4], 0;", .listsBuffers = false}, outside));
}

TEST(GlobalMemory, Misaligned) {
  EXPECT_TRUE(
      faults({"ld.global.v2.b32 {%r0, %r1}, [%in+4];"}, "no multiple of 8"));
  EXPECT_TRUE(faults({"cp.async.cg.shared.global [%sh], [%in+8], 16, 4;"},
                     "no multiple of 16"));
}

TEST(GlobalMemory, BlocksRaceDespiteBarriers) {
  EXPECT_TRUE(faults({"st.global.b32 [%scratch], 0;", 1, 2}, kGlobalRace));
  EXPECT_TRUE(faults({"ld.global.b32 %r0, [%out]; bar.sync 0;"
                      "setp.eq.u32 %p0, %b, 1; @%p0 st.global.b32 [%out], 0;",
                      1, 2},
                     kGlobalRace));
}

TEST(GlobalMemory, ThreadsRaceThroughAnAliasedInput) {
  auto inPlace = [](const std::string &between, int distance) {
    return Kernel{.body = "xor.b32 %r1, %t, " + std::to_string(distance) +
                          "; mad.wide.u32 %d0, %r1, 4, %in;"
                          "ld.global.b32 %r0, [%d0];" +
                          between + "st.global.b32 [%myOut], %r0;",
                  .threads = 64,
                  .inPlace = true};
  };
  EXPECT_TRUE(passes(inPlace("", 0)));
  EXPECT_TRUE(faults(inPlace("", 32), kGlobalRace));
  EXPECT_TRUE(passes(inPlace(kBarrier, 32)));
}

TEST(GlobalMemory, NonCoherentLoadOfWhatTheLaunchWrites) {
  std::string load = "ld.global.nc.b32 %r0, [%in];";
  std::string store = "st.global.b32 [%out], 1;";
  const std::string bodies[] = {load + kBarrier + store,
                                store + kBarrier + load};
  for (const std::string &body : bodies) {
    EXPECT_TRUE(passes({body}));
    EXPECT_TRUE(faults({.body = body, .inPlace = true}, "ld.global.nc"));
  }
}

TEST(Synchronisation, BarrierDivergence) {
  std::string split = "setp.lt.u32 %p0, %t, 40;";
  EXPECT_TRUE(faults({split + "@%p0 bar.sync 0;", 64},
                     "barrier divergence: thread 40 has exited"));
  EXPECT_TRUE(faults({split + "@%p0 bar.sync 0;\n@!%p0 bar.sync 0;", 64},
                     "thread 40 waits at line 101"));
  EXPECT_TRUE(
      passes({split + "@%p0 barrier.sync 0; @!%p0 barrier.sync 0;", 64}));
  EXPECT_TRUE(faults({split + "@%p0 barrier.sync 0; @!%p0 barrier.sync 1;", 64},
                     "barrier divergence"));
}

TEST(Synchronisation, CollectiveThatSomeLanesMiss) {
  std::string some = "setp.lt.u32 %p0, %t, 8; @%p0 ";
  EXPECT_TRUE(faults({some + "shfl.sync.bfly.b32 %r0, %t, 1, 31, -1;", 32},
                     "only 0xff reach it"));
  EXPECT_TRUE(passes({some + "shfl.sync.bfly.b32 %r0, %t, 1, 31, 255;", 32}));
  EXPECT_TRUE(faults({some + "bar.warp.sync 15;", 32}, "its own member mask"));
}

TEST(Synchronisation, EndlessLoop) {
  EXPECT_THROW(Kernel{"again: bra again;"}.run(), Fault);
}

TEST(Poison, FaultsWhereItMatters) {
  const char *cause = "depends on a never-written register";
  EXPECT_TRUE(
      faults({"add.u32 %r0, %r1, 1; st.global.b32 [%out], %r0;"}, cause));
  EXPECT_TRUE(faults({"ld.global.b32 %r0, [%d1];"}, cause));
  EXPECT_TRUE(faults({"setp.eq.u32 %p0, %r1, 0; @%p0 ret;"}, cause));
  EXPECT_TRUE(faults({"shfl.sync.down.b32 %r0, %t, 1, 31, -1;"
                      "st.global.b32 [%myOut], %r0;",
                      8},
                     "thread 7"));
  // A block does not inherit the registers of the one before.
  EXPECT_TRUE(faults({"setp.ne.u32 %p0, %b, 3; @%p0 mov.b32 %r0, 1;"
                      "st.shared.b32 [%sh], %r0;",
                      1, 8},
                     cause));
}

TEST(Poison, IsHarmlessWhereItIsDiscarded) {
  EXPECT_TRUE(passes({R"(
    setp.ne.u32 %p0, %t, 0; setp.eq.u32 %p1, %r1, 0;
    and.pred %p2, %p0, %p1; selp.b32 %r0, %r1, 5, %p2;
    st.global.b32 [%out], %r0;)"}));
}

} // namespace
} // namespace cogway::emulator
