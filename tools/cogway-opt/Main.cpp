// Runs Cogway's passes and pipelines on .mlir files.

#include "cogway/Pipeline/Pipeline.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  cogway::registerDialects(registry);
  cogway::registerPasses();
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "Cogway's pass driver\n", registry));
}
