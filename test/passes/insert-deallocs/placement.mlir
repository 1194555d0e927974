// RUN: lowerdeck-opt %s --split-input-file --insert-deallocs --check-leaks | FileCheck %s
// RUN: lowerdeck-opt %s --split-input-file --insert-deallocs --insert-deallocs | FileCheck %s

// CHECK-LABEL: @after_the_last_alias
//       CHECK: %[[A:.*]] = memref.alloc
//  CHECK-NEXT: memref.subview
//  CHECK-NEXT: memref.load
//  CHECK-NEXT: memref.dealloc %[[A]]
//  CHECK-NEXT: arith.addf
//  CHECK-NEXT: return
func.func @after_the_last_alias(%i: index) -> f32 {
  %a = memref.alloc() : memref<4xf32>
  %half = memref.subview %a[0] [2] [1] : memref<4xf32> to memref<2xf32, strided<[1]>>
  %x = memref.load %half[%i] : memref<2xf32, strided<[1]>>
  %y = arith.addf %x, %x : f32
  return %y : f32
}

// -----

// CHECK-LABEL: @missing_else
//       CHECK: memref.dealloc %[[A:.*]] :
//  CHECK-NEXT: } else {
//  CHECK-NEXT: memref.dealloc %[[A]]
//  CHECK-NEXT: }
//  CHECK-NEXT: return
func.func @missing_else(%done: i1) {
  %a = memref.alloc() : memref<f32>
  scf.if %done {
    memref.dealloc %a : memref<f32>
  }
  return
}

// -----

// CHECK-LABEL: @critical_edge
//       CHECK: cf.cond_br %{{.*}}, ^bb1, ^bb2
//       CHECK: ^bb2:
//  CHECK-NEXT: memref.dealloc
//  CHECK-NEXT: cf.br ^bb3
func.func @critical_edge(%done: i1) {
  %a = memref.alloc() : memref<f32>
  cf.cond_br %done, ^free, ^exit
^free:
  memref.dealloc %a : memref<f32>
  cf.br ^exit
^exit:
  return
}

// -----

// CHECK-LABEL: @owned_under_a_flag
//  CHECK-SAME: (%[[OWNS:[a-z0-9]*]]: i1
//       CHECK: %[[A:.*]] = scf.if
//       CHECK: gpu.memcpy
//  CHECK-NEXT: scf.if %[[OWNS]] {
//  CHECK-NEXT: gpu.dealloc %[[A]]
func.func @owned_under_a_flag(%owns: i1, %borrowed: memref<f32>, %out: memref<f32>) {
  %a = scf.if %owns -> memref<f32> {
    %new = gpu.alloc () : memref<f32>
    scf.yield %new : memref<f32>
  } else {
    scf.yield %borrowed : memref<f32>
  }
  gpu.memcpy %out, %a : memref<f32>, memref<f32>
  return
}

// -----

// CHECK-LABEL: @replaced_in_a_loop
//       CHECK: %[[LAST:.*]] = affine.for {{.*}} iter_args(%[[OLD:[a-z0-9]*]] =
//       CHECK: memref.copy
//  CHECK-NEXT: memref.dealloc %[[OLD]]
//  CHECK-NEXT: affine.yield
//  CHECK-NEXT: }
//  CHECK-NEXT: memref.dealloc %[[LAST]]
//  CHECK-NEXT: return
func.func @replaced_in_a_loop(%n: index) {
  %first = memref.alloc() : memref<f32>
  %last = affine.for %i = 0 to %n iter_args(%old = %first) -> memref<f32> {
    %new = memref.alloc() : memref<f32>
    memref.copy %old, %new : memref<f32> to memref<f32>
    affine.yield %new : memref<f32>
  }
  return
}

// -----

// CHECK-LABEL: @borrowed_then_owned
//       CHECK: scf.for %[[I:.*]] = %[[START:[a-z0-9]*]] {{.*}} iter_args(%[[OLD:[a-z0-9]*]] =
//       CHECK: %[[REPEATS:.*]] = arith.cmpi ne, %[[I]], %[[START]]
//  CHECK-NEXT: scf.if %[[REPEATS]]
//  CHECK-NEXT: memref.dealloc %[[OLD]]
//   CHECK-NOT: dealloc
func.func @borrowed_then_owned(%first: memref<f32>, %n: index, %step: index) -> memref<f32> {
  %last = scf.for %i = %step to %n step %step iter_args(%old = %first) -> memref<f32> {
    %new = memref.alloc() : memref<f32>
    memref.copy %old, %new : memref<f32> to memref<f32>
    scf.yield %new : memref<f32>
  }
  return %last : memref<f32>
}

// -----

func.func private @is_full(memref<f32>) -> i1

// CHECK-LABEL: @replaced_on_some_iterations
//       CHECK: %[[LAST:.*]] = scf.for {{.*}} iter_args(%[[OLD:[a-z0-9]*]] = %[[FIRST:[a-z0-9]*]])
//       CHECK: %[[NEXT:.*]] = scf.if
//       CHECK: extract_aligned_pointer_as_index %[[OLD]]
//       CHECK: extract_aligned_pointer_as_index %[[FIRST]]
//       CHECK: extract_aligned_pointer_as_index %[[NEXT]]
//       CHECK: gpu.dealloc %[[OLD]]
//       CHECK: gpu.memcpy
//       CHECK: extract_aligned_pointer_as_index %[[FIRST]]
//       CHECK: gpu.dealloc %[[LAST]]
func.func @replaced_on_some_iterations(%first: memref<f32>, %n: index, %step: index) {
  %last = scf.for %i = %step to %n step %step iter_args(%old = %first) -> memref<f32> {
    %full = func.call @is_full(%old) : (memref<f32>) -> i1
    %next = scf.if %full -> memref<f32> {
      %new = gpu.alloc () : memref<f32>
      scf.yield %new : memref<f32>
    } else {
      scf.yield %old : memref<f32>
    }
    scf.yield %next : memref<f32>
  }
  gpu.memcpy %first, %last : memref<f32>, memref<f32>
  return
}

// -----

// No value names the whole allocation in the next iteration, so MLIR's deallocation takes over.
// CHECK-LABEL: @slices_in_a_loop
//       CHECK: scf.for {{.*}} -> (memref<4xf32>, i1)
//       CHECK: memref.dealloc
//   CHECK-NOT: bufferization
//   CHECK-NOT: call
func.func @slices_in_a_loop(%first: memref<4xf32>, %n: index, %step: index) {
  %last = scf.for %i = %step to %n step %step iter_args(%old = %first) -> memref<4xf32> {
    %new = memref.alloc() : memref<8xf32>
    %half = memref.reinterpret_cast %new to offset: [0], sizes: [4], strides: [1]
        : memref<8xf32> to memref<4xf32>
    memref.copy %old, %half : memref<4xf32> to memref<4xf32>
    scf.yield %half : memref<4xf32>
  }
  memref.copy %last, %first : memref<4xf32> to memref<4xf32>
  return
}

// -----

// CHECK-LABEL: @newest_tensor
//       CHECK: %[[FILLED:.*]] = linalg.fill
//  CHECK-NEXT: tensor.extract
//  CHECK-NEXT: bufferization.dealloc_tensor %[[FILLED]]
//  CHECK-NEXT: return
func.func @newest_tensor(%x: f32, %i: index) -> f32 {
  %empty = tensor.empty() : tensor<4xf32>
  %filled = linalg.fill ins(%x : f32) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  %y = tensor.extract %filled[%i] : tensor<4xf32>
  return %y : f32
}

// -----

// CHECK-LABEL: @tensor_reused_by_every_iteration
//       CHECK: %[[EMPTY:.*]] = tensor.empty
//   CHECK-NOT: dealloc_tensor
//       CHECK: }
//  CHECK-NEXT: bufferization.dealloc_tensor %[[EMPTY]]
func.func @tensor_reused_by_every_iteration(%x: f32, %out: memref<4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %empty = tensor.empty() : tensor<4xf32>
  scf.for %i = %c0 to %c4 step %c1 {
    %filled = linalg.fill ins(%x : f32) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
    %y = tensor.extract %filled[%i] : tensor<4xf32>
    memref.store %y, %out[%i] : memref<4xf32>
  }
  return
}

// -----

// CHECK-LABEL: @after_the_wait
//       CHECK: gpu.memcpy
//  CHECK-NEXT: gpu.wait [
//  CHECK-NEXT: memref.dealloc
func.func @after_the_wait(%device: memref<f32>) {
  %host = memref.alloc() : memref<f32>
  %sent = gpu.memcpy async %device, %host : memref<f32>, memref<f32>
  gpu.wait [%sent]
  return
}

// -----

// CHECK-LABEL: @never_awaited
//       CHECK: %[[COPIED:.*]] = gpu.memcpy
//  CHECK-NEXT: gpu.dealloc async [%[[COPIED]]]
func.func @never_awaited(%out: memref<f32>) -> !gpu.async.token {
  %device, %allocated = gpu.alloc async () : memref<f32>
  %copied = gpu.memcpy async [%allocated] %out, %device : memref<f32>, memref<f32>
  return %copied : !gpu.async.token
}
