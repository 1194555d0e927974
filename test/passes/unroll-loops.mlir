// RUN: lowerdeck-opt %s --unroll-loops=max-loads=2 | FileCheck %s
// RUN: lowerdeck-opt %s --unroll-loops=max-loads=2 --unroll-loops | FileCheck %s
// RUN: lowerdeck-opt %s --unroll-loops --remarks 2>&1 >/dev/null | FileCheck %s --check-prefix=REMARK

!row = memref<?xf32>

gpu.module @kernels {
  // Every thread of the block has three iterations.
  // CHECK-LABEL:   gpu.func @short
  // CHECK-NOT:     scf.for
  // CHECK-COUNT-3: memref.store
  // CHECK-NEXT:    gpu.return
  gpu.func @short(%out: !row, %v: f32) kernel attributes {known_block_size = array<i32: 8, 1, 1>} {
    %c8 = arith.constant 8 : index
    %c24 = arith.constant 24 : index
    %t = gpu.thread_id x
    scf.for %k = %t to %c24 step %c8 {
      memref.store %v, %out[%k] : !row
    }
    gpu.return
  }

  // CHECK-LABEL:   gpu.func @long
  // CHECK-SAME:    lowerdeck.min_blocks = 8
  // CHECK:         %[[MAIN:.*]]:2 = scf.for
  // CHECK-COUNT-4:   memref.load
  // CHECK-NOT:       memref.load
  // CHECK:         scf.for %{{.*}} = %[[MAIN]]#0 {{.*}} = %[[MAIN]]#1)
  // CHECK:           memref.load
  // CHECK-NOT:       memref.load
  // CHECK:         loop_annotation
  gpu.func @long(%x: !row, %n: i32, %zero: f32) kernel attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %sum = scf.for %k = %c0 to %n step %c1 iter_args(%sofar = %zero) -> f32 : i32 {
      %at = arith.index_cast %k : i32 to index
      %v = memref.load %x[%at] : !row
      %next = arith.addf %sofar, %v : f32
      scf.yield %next : f32
    }
    gpu.return
  }

  // The remainder starts both its loads at once. Past the end, the second repeats the first.
  // CHECK-LABEL: gpu.func @shared_out
  // CHECK:       %[[REST:.*]] = scf.for
  // CHECK:       scf.for %[[FIRST:.*]] = %[[REST]]
  // CHECK:         %[[EXISTS:.*]] = arith.cmpi slt, %[[SECOND:.*]], %
  // CHECK-NEXT:    memref.load %arg0[%[[FIRST]]]
  // CHECK-NEXT:    arith.select %[[EXISTS]], %[[SECOND]], %[[FIRST]]
  // CHECK-NEXT:    memref.load
  // CHECK-NEXT:    memref.store
  // CHECK-NEXT:    scf.if %[[EXISTS]] {
  // CHECK-NEXT:      memref.store
  gpu.func @shared_out(%x: !row {llvm.noalias}, %out: !row, %length: i32) kernel {
    %c64 = arith.constant 64 : index
    %t = gpu.thread_id x
    %n = arith.index_cast %length : i32 to index
    scf.for %k = %t to %n step %c64 {
      %v = memref.load %x[%k] : !row
      memref.store %v, %out[%k] : !row
    }
    gpu.return
  }

  // CHECK-LABEL: gpu.func @unbounded
  // CHECK:       memref.load
  // CHECK-NOT:   memref.load
  // REMARK:      remark: this loop is not unrolled: its bounds may be too large to count with
  gpu.func @unbounded(%x: !row, %from: index, %to: index) kernel {
    %c1 = arith.constant 1 : index
    scf.for %k = %from to %to step %c1 {
      %v = memref.load %x[%k] : !row
    }
    gpu.return
  }
}
