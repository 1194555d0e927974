// RUN: lowerdeck-opt %s --split-input-file --verify-diagnostics --bufferize-linalg | FileCheck %s

// A chain of elementwise ops is one op and one buffer.
// CHECK-LABEL: func.func @chain(%arg0: memref<?xf32>) -> memref<?xf32>
// CHECK:         %[[RESULT:.*]] = memref.alloc
// CHECK-NEXT:    linalg.generic {{.*}} ins(%arg0 : memref<?xf32>) outs(%[[RESULT]]
// CHECK:           math.exp
// CHECK-NEXT:      arith.mulf
// CHECK-NOT:     linalg.generic
// CHECK:         return %[[RESULT]]
func.func @chain(%x: tensor<?xf32>) -> tensor<?xf32> {
  %e = math.exp %x : tensor<?xf32>
  %y = arith.mulf %e, %x : tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// The sum starts from an argument, which is copied and never written.
// CHECK-LABEL: func.func @accumulate
// CHECK:         %[[RESULT:.*]] = memref.alloc
// CHECK-NEXT:    linalg.copy ins(%arg1 : memref<4xf32>) outs(%[[RESULT]]
// CHECK-NEXT:    linalg.generic {{.*}} outs(%[[RESULT]]
func.func @accumulate(%x: tensor<4x8xf32>, %start: tensor<4xf32>) -> tensor<4xf32> {
  %y = linalg.reduce { arith.addf } ins(%x : tensor<4x8xf32>) outs(%start : tensor<4xf32>) dimensions = [1]
  return %y : tensor<4xf32>
}

// -----

// A product would repeat the work of a fused producer. The temporary is freed, the zeros are
// filled in, and the schedule stays on its op.
// CHECK-NOT:   memref.global
// CHECK-LABEL: func.func @product
// CHECK:         %[[TEMPORARY:.*]] = memref.alloc
// CHECK:           math.exp
// CHECK:         linalg.fill
// CHECK-NEXT:    linalg.generic {{.*}} ins(%[[TEMPORARY]], %arg0 {{.*}}lowerdeck.schedule = "contraction{stages=2}"
// CHECK:         memref.dealloc %[[TEMPORARY]]
func.func @product(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %zeros = arith.constant dense<0.0> : tensor<8x8xf32>
  %e = math.exp %x : tensor<8x8xf32>
  %y = linalg.matmul {lowerdeck.schedule = "contraction{stages=2}"}
      ins(%e, %x : tensor<8x8xf32>, tensor<8x8xf32>) outs(%zeros : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %y : tensor<8x8xf32>
}

// -----

// The caller owns each result, so a returned argument is copied.
// CHECK-LABEL: func.func @identity
// CHECK-NEXT:    %[[RESULT:.*]] = memref.alloc
// CHECK-NEXT:    linalg.copy ins(%arg0 : memref<4xf32>) outs(%[[RESULT]]
// CHECK-NEXT:    return %[[RESULT]]
func.func @identity(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}

// -----

// A function without tensors does not change.
// CHECK-LABEL: func.func @on_buffers
// CHECK-NEXT:    memref.alloc
// CHECK-NEXT:    memref.copy
// CHECK-NEXT:    return
func.func @on_buffers(%x: memref<4xf32>) {
  %unfreed = memref.alloc() : memref<4xf32>
  memref.copy %x, %unfreed : memref<4xf32> to memref<4xf32>
  return
}

// -----

// A buffer that a select may pass on lives until the last use of that select.
// CHECK-LABEL: func.func @either
// CHECK:         %[[NEGATED:.*]] = memref.alloc
// CHECK:         arith.select
// CHECK-NOT:     memref.dealloc
// CHECK:           math.absf
// CHECK:         memref.dealloc %[[NEGATED]]
func.func @either(%x: tensor<4xf32>, %first: i1) -> tensor<4xf32> {
  %negated = arith.negf %x : tensor<4xf32>
  cf.cond_br %first, ^join(%negated : tensor<4xf32>), ^join(%x : tensor<4xf32>)
^join(%chosen: tensor<4xf32>):
  %y = math.absf %chosen : tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @no_buffer_form(%x: tensor<?xf32>) -> tensor<1xindex> {
  // expected-error @below {{MLIR cannot bufferise shape.shape_of}}
  %y = shape.shape_of %x : tensor<?xf32> -> tensor<1xindex>
  return %y : tensor<1xindex>
}

// -----

func.func private @print(tensor<*xf32>)

// CHECK-LABEL: func.func @external_functions_only_read
// CHECK-NOT: alloc
// CHECK: call @print
// CHECK: memref.load
func.func @external_functions_only_read(%x: tensor<4xf32>, %i: index) -> f32 {
  %unranked = tensor.cast %x : tensor<4xf32> to tensor<*xf32>
  call @print(%unranked) : (tensor<*xf32>) -> ()
  %element = tensor.extract %x[%i] : tensor<4xf32>
  return %element : f32
}
