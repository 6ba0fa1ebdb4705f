find_package(GTest REQUIRED)
include(GoogleTest)

add_executable(cogway-unit-tests
  ArenaPlannerTest.cpp BlockPlannerTest.cpp RebuildPlannerTest.cpp ThresholdTest.cpp)
target_link_libraries(cogway-unit-tests PRIVATE CogwayPlanning GTest::gtest_main)
gtest_discover_tests(cogway-unit-tests TEST_PREFIX unit. DISCOVERY_MODE PRE_TEST)
