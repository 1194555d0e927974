// RUN: lowerdeck-opt %s --hoist-loads | FileCheck %s
// RUN: lowerdeck-opt %s --hoist-loads --remarks 2>&1 | FileCheck %s --check-prefix=REMARK

// REMARK: remark: the load starts no earlier: a write before it may change its value

!row = memref<?xi32>

gpu.module @kernels {
  // The next element is another, and the index that reaches it moves along.
  // CHECK-LABEL: gpu.func @other_element
  // CHECK:       arith.addi
  // CHECK-NEXT:  memref.load
  // CHECK-NEXT:  memref.store
  gpu.func @other_element(%x: !row, %v: i32) kernel {
    %c1 = arith.constant 1 : index
    %t = gpu.thread_id x
    memref.store %v, %x[%t] : !row
    %next = arith.addi %t, %c1 : index
    %w = memref.load %x[%next] : !row
    gpu.return
  }

  // CHECK-LABEL: gpu.func @may_overlap
  // CHECK:       memref.store
  // CHECK-NEXT:  memref.load
  gpu.func @may_overlap(%x: !row, %y: !row, %i: index, %v: i32) kernel {
    memref.store %v, %x[%i] : !row
    %w = memref.load %y[%i] : !row
    gpu.return
  }

  // The atomic may take a lock on %guarded. Nobody writes %constant.
  // CHECK-LABEL: gpu.func @atomic
  // CHECK-NEXT:  memref.load %arg2
  // CHECK-NEXT:  memref.atomic_rmw
  // CHECK-NEXT:  memref.load %arg1
  gpu.func @atomic(%lock: !row, %guarded: !row {llvm.noalias}, %constant: !row {llvm.noalias}, %i: index, %v: i32) kernel {
    %old = memref.atomic_rmw addi %v, %lock[%i] : (i32, !row) -> i32
    %a = memref.load %guarded[%i] : !row
    %b = memref.load %constant[%i] : !row
    memref.store %b, %guarded[%i] : !row
    gpu.return
  }

  // CHECK-LABEL: gpu.func @checked
  // CHECK:       cf.assert
  // CHECK-NEXT:  memref.load
  gpu.func @checked(%x: !row {llvm.noalias}, %y: !row, %i: index, %v: i32, %inside: i1) kernel {
    memref.store %v, %y[%i] : !row
    cf.assert %inside, "out of bounds"
    %w = memref.load %x[%i] : !row
    gpu.return
  }
}
