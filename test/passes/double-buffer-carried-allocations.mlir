// RUN: lowerdeck-opt %s --double-buffer-carried-allocations | FileCheck %s

gpu.module @kernels {
  // CHECK-LABEL: gpu.func @carried_once
  // CHECK-NEXT:  %[[EVEN:.*]] = memref.alloc()
  // CHECK-NEXT:  %[[ODD:.*]] = memref.alloc()
  // CHECK-NEXT:  scf.for
  // CHECK-NEXT:  gpu.barrier
  // CHECK:       %[[NEW:.*]] = arith.select %{{.*}}, %[[EVEN]], %[[ODD]]
  // CHECK-NEXT:  memref.copy %{{.*}}, %[[NEW]]
  gpu.func @carried_once(%first: memref<4xf32, 3>, %n: index) kernel {
    %last = scf.for %i = %n to %n step %n iter_args(%old = %first) -> memref<4xf32, 3> {
      %new = memref.alloc() : memref<4xf32, 3>
      memref.copy %old, %new : memref<4xf32, 3> to memref<4xf32, 3>
      scf.yield %new : memref<4xf32, 3>
    }
    gpu.return
  }

  // Two buffers would not be enough.
  // CHECK-LABEL: gpu.func @may_be_kept
  // CHECK-NEXT:  scf.for
  // CHECK-NEXT:  memref.alloc()
  gpu.func @may_be_kept(%first: memref<4xf32>, %n: index, %keep: i1) kernel {
    %last = scf.for %i = %n to %n step %n iter_args(%old = %first) -> memref<4xf32> {
      %new = memref.alloc() : memref<4xf32>
      %next = arith.select %keep, %old, %new : memref<4xf32>
      scf.yield %next : memref<4xf32>
    }
    gpu.return
  }

  // CHECK-LABEL: gpu.func @not_carried
  // CHECK-NEXT:  scf.for
  // CHECK-NEXT:  memref.alloc()
  gpu.func @not_carried(%x: f32, %n: index) kernel {
    scf.for %i = %n to %n step %n {
      %buffer = memref.alloc() : memref<f32>
      memref.store %x, %buffer[] : memref<f32>
    }
    gpu.return
  }
}
