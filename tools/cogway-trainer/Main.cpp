// The stub that `cogway compile` appends a program to.

#include "runtime/Command/CommandLine.h"

int main(int argc, char **argv) {
  return cogway::runtime::runTrainer(argc, argv);
}
