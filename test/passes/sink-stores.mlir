// RUN: lowerdeck-opt %s --sink-stores | FileCheck %s

!row = memref<?xi32>

gpu.module @kernels {
  // CHECK-LABEL: gpu.func @chain
  // CHECK-NEXT:  %[[AT:.*]] = arith.index_cast
  // CHECK-NEXT:  %[[CHOSEN:.*]] = scf.if
  // CHECK:         scf.yield %arg4
  // CHECK:         scf.if %arg3 -> (i32)
  // CHECK:       memref.store %[[CHOSEN]], %arg0[%[[AT]]]
  // CHECK-NEXT:  gpu.return
  gpu.func @chain(%x: !row, %i: i32, %p: i1, %q: i1, %a: i32, %b: i32) kernel {
    scf.if %p {
      %at = arith.index_cast %i : i32 to index
      memref.store %a, %x[%at] : !row
    } else {
      %at = arith.index_cast %i : i32 to index
      scf.if %q {
        memref.store %b, %x[%at] : !row
      } else {
        memref.store %i, %x[%at] : !row
      }
    }
    gpu.return
  }

  // CHECK-LABEL: gpu.func @other_elements
  // CHECK-NEXT:  scf.if %arg3 {
  gpu.func @other_elements(%x: !row, %i: i32, %j: i32, %p: i1) kernel {
    scf.if %p {
      %at = arith.index_cast %i : i32 to index
      memref.store %i, %x[%at] : !row
    } else {
      %at = arith.index_cast %j : i32 to index
      memref.store %i, %x[%at] : !row
    }
    gpu.return
  }

  // CHECK-LABEL: gpu.func @before_a_barrier
  // CHECK-NEXT:  scf.if %arg3 {
  gpu.func @before_a_barrier(%x: !row, %i: index, %v: i32, %p: i1) kernel {
    scf.if %p {
      memref.store %v, %x[%i] : !row
      gpu.barrier
    } else {
      memref.store %v, %x[%i] : !row
    }
    gpu.return
  }
}
