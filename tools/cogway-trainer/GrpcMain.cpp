// The stub for a program that has parameter servers.

#include "runtime/Command/CommandLine.h"
#include "runtime/Servers/Grpc.h"

int main(int argc, char **argv) {
  return cogway::runtime::runTrainer(argc, argv, &cogway::runtime::getGrpc());
}
