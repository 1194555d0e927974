// RUN: lowerdeck-opt %s --lower-vector-ops | FileCheck %s

gpu.module @kernels {
  // CHECK-LABEL: func.func @rows
  // CHECK:       vector.load %arg0[%arg1, %arg1] : memref<?x?xf32>, vector<3xf32>
  // CHECK:       %[[NEXT:.*]] = arith.addi %arg1, %c1
  // CHECK:       vector.load %arg0[%[[NEXT]], %arg1] : memref<?x?xf32>, vector<3xf32>
  func.func @rows(%x: memref<?x?xf32>, %i: index) -> vector<2x3xf32> {
    %v = vector.load %x[%i, %i] : memref<?x?xf32>, vector<2x3xf32>
    return %v : vector<2x3xf32>
  }

  // CHECK-LABEL:   func.func @a_byte_each
  // CHECK-COUNT-2: memref.store %{{.*}} : memref<?xi4>
  func.func @a_byte_each(%v: vector<2xi4>, %x: memref<?xi4>, %i: index) {
    vector.store %v, %x[%i] : memref<?xi4>, vector<2xi4>
    return
  }

  // CHECK-LABEL: func.func @past_the_edge
  // CHECK:       vector.maskedload
  func.func @past_the_edge(%x: memref<?xf32>, %i: index, %pad: f32) -> vector<4xf32> {
    %v = vector.transfer_read %x[%i], %pad : memref<?xf32>, vector<4xf32>
    return %v : vector<4xf32>
  }

  // CHECK-LABEL:   func.func @minimum
  // CHECK-COUNT-2: arith.minimumf
  func.func @minimum(%v: vector<3xf32>) -> f32 {
    %r = vector.reduction <minimumf>, %v : vector<3xf32> into f32
    return %r : f32
  }

  // CHECK-LABEL: func.func @unchanged
  // CHECK-NEXT:  vector.load %arg0[%arg1] {alignment = 16 : i64}
  // CHECK-NEXT:  vector.reduction <add>
  func.func @unchanged(%x: memref<?xf32>, %i: index) -> f32 {
    %v = vector.load %x[%i] {alignment = 16} : memref<?xf32>, vector<4xf32>
    %r = vector.reduction <add>, %v : vector<4xf32> into f32
    return %r : f32
  }
}
// CHECK-NOT: transform.
