// RUN: lowerdeck-opt %s --sink-workgroup-buffers | FileCheck %s

// CHECK-LABEL: func.func @through_a_view
// CHECK-NOT:   memref.alloc
// CHECK:       gpu.launch
// CHECK-NEXT:    %[[SIZE:.*]] = arith.constant 64
// CHECK-NEXT:    %[[BUFFER:.*]] = memref.alloc(%[[SIZE]]) : memref<?xf32, 3>
// CHECK-NEXT:    %[[VIEW:.*]] = memref.cast %[[BUFFER]]
// CHECK-NEXT:    memref.store %{{.*}}, %[[VIEW]]
// CHECK:       gpu.launch
// CHECK:         %[[OWN:.*]] = memref.alloc
// CHECK-NEXT:    memref.load %[[OWN]]
// CHECK-NOT:   memref.dealloc
func.func @through_a_view(%n: index, %v: f32) {
  %size = arith.constant 64 : index
  %buffer = memref.alloc(%size) : memref<?xf32, 3>
  %view = memref.cast %buffer : memref<?xf32, 3> to memref<64xf32, 3>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n) threads(%x, %y, %z) in (%sx = %n, %sy = %n, %sz = %n) {
    memref.store %v, %view[%x] : memref<64xf32, 3>
    gpu.terminator
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n) threads(%x, %y, %z) in (%sx = %n, %sy = %n, %sz = %n) {
    %w = memref.load %buffer[%x] : memref<?xf32, 3>
    gpu.terminator
  }
  memref.dealloc %buffer : memref<?xf32, 3>
  return
}

// CHECK-LABEL: func.func @other_memory_stays
// CHECK-NEXT:  memref.alloc() : memref<64xf32>
// CHECK-NEXT:  gpu.launch
// CHECK:       memref.dealloc
func.func @other_memory_stays(%n: index, %v: f32) {
  %buffer = memref.alloc() : memref<64xf32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n) threads(%x, %y, %z) in (%sx = %n, %sy = %n, %sz = %n) {
    memref.store %v, %buffer[%x] : memref<64xf32>
    gpu.terminator
  }
  memref.dealloc %buffer : memref<64xf32>
  return
}
