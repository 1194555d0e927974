// RUN: lowerdeck-opt %s --remove-needless-barriers | FileCheck %s
// RUN: lowerdeck-opt %s --remove-needless-barriers --remarks 2>&1 >/dev/null | FileCheck %s --check-prefix=REMARK

!tile = memref<64xf32, #gpu.address_space<workgroup>>
!pool = memref<?xi8, #gpu.address_space<workgroup>>

gpu.module @kernels {
  // Of the first, a doubled and a trailing barrier, one is left.
  // CHECK-LABEL: gpu.func @straight_line
  // CHECK-NOT:   gpu.barrier
  // CHECK:       memref.store
  // CHECK-NEXT:  gpu.barrier
  // CHECK-NEXT:  memref.load
  // CHECK-NOT:   gpu.barrier
  // REMARK: remark: removed this barrier: it orders no conflicting accesses
  // REMARK: remark: kept this barrier: it orders accesses to workgroup memory
  gpu.func @straight_line(%io: memref<64xf32>, %i: index) workgroup(%tile: !tile) kernel {
    %t = gpu.thread_id x
    gpu.barrier
    %v = memref.load %io[%t] : memref<64xf32>
    memref.store %v, %tile[%t] : !tile
    gpu.barrier
    gpu.barrier
    %w = memref.load %tile[%i] : !tile
    gpu.barrier
    memref.store %w, %io[%t] : memref<64xf32>
    gpu.barrier
    gpu.return
  }

  // The second barrier keeps the next iteration's write from this one's read.
  // CHECK-LABEL:   gpu.func @back_edge
  // CHECK-COUNT-2: gpu.barrier
  gpu.func @back_edge(%v: f32, %i: index, %n: index) workgroup(%tile: !tile) kernel {
    %t = gpu.thread_id x
    scf.for %k = %i to %n step %i {
      memref.store %v, %tile[%t] : !tile
      gpu.barrier
      %w = memref.load %tile[%i] : !tile
      gpu.barrier
    }
    gpu.return
  }

  // CHECK-LABEL: gpu.func @one_barrier_for_two_tiles
  // CHECK:       memref.store
  // CHECK-NEXT:  memref.store
  // CHECK-NEXT:  gpu.barrier
  gpu.func @one_barrier_for_two_tiles(%v: f32, %i: index) workgroup(%a: !tile, %b: !tile) kernel {
    %t = gpu.thread_id x
    memref.store %v, %a[%t] : !tile
    gpu.barrier
    memref.store %v, %b[%t] : !tile
    gpu.barrier
    %x = memref.load %a[%i] : !tile
    %y = memref.load %b[%i] : !tile
    gpu.return
  }

  // CHECK-LABEL: gpu.func @barrier_that_may_be_skipped
  // CHECK:       scf.if
  // CHECK-NEXT:  }
  // CHECK-NEXT:  gpu.barrier
  gpu.func @barrier_that_may_be_skipped(%v: f32, %i: index, %c: i1) workgroup(%a: !tile) kernel {
    %t = gpu.thread_id x
    memref.store %v, %a[%t] : !tile
    scf.if %c {
      gpu.barrier
    }
    gpu.barrier
    %x = memref.load %a[%i] : !tile
    gpu.return
  }

  // CHECK-LABEL:   gpu.func @loop_of_branches
  // CHECK-COUNT-2: gpu.barrier
  gpu.func @loop_of_branches(%v: f32, %i: index, %c: i1) workgroup(%a: !tile) kernel {
    %t = gpu.thread_id x
    cf.br ^again
  ^again:
    memref.store %v, %a[%t] : !tile
    gpu.barrier
    %x = memref.load %a[%i] : !tile
    gpu.barrier
    cf.cond_br %c, ^again, ^done
  ^done:
    gpu.return
  }

  // CHECK-LABEL:   gpu.func @lock
  // CHECK-COUNT-2: gpu.barrier
  // REMARK: remark: kept this barrier: it orders accesses to global memory
  gpu.func @lock(%out: memref<64xf32> {llvm.noalias}, %lock: memref<i32> {llvm.noalias}, %v: f32, %k: i32) kernel {
    %t = gpu.thread_id x
    %taken = memref.atomic_rmw assign %k, %lock[] : (i32, memref<i32>) -> i32
    gpu.barrier
    memref.store %v, %out[%t] : memref<64xf32>
    gpu.barrier
    %freed = memref.atomic_rmw assign %k, %lock[] : (i32, memref<i32>) -> i32
    gpu.return
  }

  // CHECK-LABEL: gpu.func @views_of_dynamic_memory
  // CHECK:       gpu.barrier
  gpu.func @views_of_dynamic_memory(%v: f32, %i: index) kernel {
    %t = gpu.thread_id x
    %first = gpu.dynamic_shared_memory : !pool
    %second = gpu.dynamic_shared_memory : !pool
    %a = memref.view %first[%i][] : !pool to !tile
    %b = memref.view %second[%i][] : !pool to !tile
    memref.store %v, %a[%t] : !tile
    gpu.barrier
    %x = memref.load %b[%i] : !tile
    gpu.return
  }

  // CHECK-LABEL: gpu.func @unknown_effects
  // CHECK:       gpu.barrier
  // REMARK: remark: kept this barrier: it orders ops whose effects are unknown
  gpu.func @unknown_effects() kernel {
    gpu.printf "before"
    gpu.barrier
    gpu.printf "after"
    gpu.return
  }

  // CHECK-LABEL:   gpu.func @divergent
  // CHECK-COUNT-2: gpu.barrier
  // REMARK: remark: kept all barriers: some threads may not reach this one
  gpu.func @divergent(%v: f32, %i: index) workgroup(%a: !tile) kernel {
    %t = gpu.thread_id x
    %producer = arith.cmpi ult, %t, %i : index
    scf.if %producer {
      memref.store %v, %a[%t] : !tile
      gpu.barrier
    } else {
      gpu.barrier
      %x = memref.load %a[%i] : !tile
    }
    gpu.return
  }

  // CHECK-LABEL: func.func private @callers_are_unknown
  // CHECK:       gpu.barrier
  func.func private @callers_are_unknown() {
    gpu.barrier
    return
  }
}
