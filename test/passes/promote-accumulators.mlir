// RUN: lowerdeck-opt %s --promote-accumulators | FileCheck %s
// RUN: lowerdeck-opt %s --promote-accumulators --remarks 2>&1 >/dev/null | FileCheck %s --check-prefix=REMARK

!row = memref<?xf32>

gpu.module @kernels {
  // If the loop does not run, neither element may be touched.
  // CHECK-LABEL: gpu.func @sum
  // CHECK:       %[[RUNS:.*]] = arith.cmpi slt
  // CHECK:       scf.if
  // CHECK-NEXT:    memref.load
  // CHECK:       %[[FIRST:.*]] = scf.if
  // CHECK-NEXT:    memref.load %arg1
  // CHECK:       %[[SUM:.*]] = scf.for {{.*}} iter_args(%{{.*}} = %[[FIRST]])
  // CHECK-NEXT:    memref.load %arg0
  // CHECK-NEXT:    math.fma
  // CHECK-NEXT:    scf.yield
  // CHECK:       scf.if
  // CHECK-NEXT:    memref.store %[[SUM]], %arg1
  gpu.func @sum(%x: !row, %out: !row {llvm.noalias}, %n: index) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %t = gpu.thread_id x
    scf.for %k = %c0 to %n step %c1 {
      %scale = memref.load %x[%t] : !row
      %v = memref.load %x[%k] : !row
      %old = memref.load %out[%t] : !row
      %new = math.fma %scale, %v, %old : f32
      memref.store %new, %out[%t] : !row
    }
    gpu.return
  }

  // The load decides the branch that holds the store.
  // CHECK-LABEL: gpu.func @flag
  // CHECK:       scf.for
  // CHECK-NOT:     memref.
  // CHECK:         scf.yield %{{[0-9]+}} : i1
  // CHECK-NEXT:  }
  // CHECK-NEXT:  memref.store
  gpu.func @flag(%flag: memref<i1>, %n: index, %first: i1, %next: i1) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    memref.store %first, %flag[] : memref<i1>
    scf.for %k = %c0 to %n step %c1 {
      %is_set = memref.load %flag[] : memref<i1>
      scf.if %is_set {
        memref.store %next, %flag[] : memref<i1>
      }
    }
    gpu.return
  }

  // CHECK-LABEL: gpu.func @may_overlap
  // CHECK-NOT:   iter_args
  // REMARK:      remark: this accumulator stays in memory: another access in the loop may overlap it
  gpu.func @may_overlap(%x: !row, %out: !row, %n: index) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    scf.for %k = %c0 to %n step %c1 {
      %v = memref.load %x[%k] : !row
      memref.store %v, %out[%c0] : !row
    }
    gpu.return
  }

  // CHECK-LABEL: gpu.func @seen_by_others
  // CHECK-NOT:   iter_args
  // REMARK:      remark: this accumulator stays in memory: {{.*}} another thread may see it
  gpu.func @seen_by_others(%out: !row {llvm.noalias}, %n: index, %v: f32) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    scf.for %k = %c0 to %n step %c1 {
      memref.store %v, %out[%c0] : !row
      gpu.barrier
    }
    gpu.return
  }

  // CHECK-LABEL: gpu.func @conditional
  // CHECK-NOT:   iter_args
  // REMARK:      remark: this accumulator stays in memory: the loop does not always access it
  gpu.func @conditional(%out: !row {llvm.noalias}, %n: index, %v: f32, %mine: i1) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    scf.for %k = %c0 to %n step %c1 {
      scf.if %mine {
        memref.store %v, %out[%c0] : !row
      }
    }
    gpu.return
  }

  // The store before the loop shows that the element is this thread's.
  // CHECK-LABEL: gpu.func @initialised
  // CHECK:       %[[LAST:.*]] = scf.for
  // CHECK-NOT:     memref.store
  // CHECK:         scf.yield %{{[0-9]+}} : f32
  // CHECK-NEXT:  }
  // CHECK-NEXT:  memref.store %[[LAST]]
  gpu.func @initialised(%out: !row, %n: index, %u: f32, %v: f32, %mine: i1) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    memref.store %u, %out[%c0] : !row
    scf.for %k = %c0 to %n step %c1 {
      scf.if %mine {
        memref.store %v, %out[%c0] : !row
      }
    }
    gpu.return
  }
}
