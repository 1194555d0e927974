// RUN: lowerdeck-opt %s --split-input-file --sink-workgroup-buffers --verify-diagnostics | FileCheck %s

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

// -----

module attributes {gpu.container_module} {
  func.func @outlined(%n: index) {
    %buffer = memref.alloc() : memref<64xf32, 3>
    gpu.launch_func @kernels::@kernel blocks in (%n, %n, %n) threads in (%n, %n, %n)
        args(%n : index, %buffer : memref<64xf32, 3>)
    return
  }
  gpu.module @kernels {
    // CHECK-LABEL: gpu.func @kernel
    // CHECK-NEXT:  %[[OWN:.*]] = memref.alloc() : memref<64xf32, 3>
    // CHECK-NEXT:  memref.load %[[OWN]]
    gpu.func @kernel(%i: index, %tile: memref<64xf32, 3>) kernel {
      %x = memref.load %tile[%i] : memref<64xf32, 3>
      gpu.return
    }
  }
}

// -----

module attributes {gpu.container_module} {
  func.func @outlined_with_a_dynamic_size(%n: index) {
    // expected-note @below {{the argument is made here}}
    %buffer = memref.alloc(%n) : memref<?xf32, 3>
    // expected-error @below {{the host has no workgroup memory to pass}}
    gpu.launch_func @kernels::@kernel blocks in (%n, %n, %n) threads in (%n, %n, %n)
        args(%n : index, %buffer : memref<?xf32, 3>)
    return
  }
  gpu.module @kernels {
    gpu.func @kernel(%i: index, %tile: memref<?xf32, 3>) kernel {
      %x = memref.load %tile[%i] : memref<?xf32, 3>
      gpu.return
    }
  }
}
