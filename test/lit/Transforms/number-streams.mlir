// RUN: cogway-opt %s --train-number-streams | FileCheck %s

// A stream that is given stays, and no other op gets its number.
// CHECK-LABEL: @model
func.func @model() {
  // CHECK-NEXT: {stream = 0}
  %0 = train.stream : i32[]
  // CHECK-NEXT: {stream = 2}
  %1 = train.stream : i32[]
  // CHECK-NEXT: {stream = 1}
  %2 = train.stream {stream = 1} : i32[]
  return
}
