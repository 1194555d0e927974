// RUN: lowerdeck-opt %s --split-input-file --verify-diagnostics --lower-atomics=chip=gfx942 | FileCheck %s

!local = memref<4xi32, #gpu.address_space<workgroup>>
gpu.module @kernels {
  // CHECK-LABEL: gpu.func @nobody_looks
  // CHECK:       llvm.atomicrmw add {{.*}} syncscope("workgroup") monotonic
  // CHECK:       llvm.atomicrmw add {{.*}} syncscope("agent") monotonic
  gpu.func @nobody_looks(%x: i32, %i: index, %out: memref<4xi32>) workgroup(%local: !local) kernel {
    memref.store %x, %out[%i] : memref<4xi32>
    %generic = memref.memory_space_cast %local : !local to memref<4xi32>
    %a = memref.atomic_rmw addi %x, %generic[%i] : (i32, memref<4xi32>) -> i32
    %b = memref.atomic_rmw addi %x, %out[%i] : (i32, memref<4xi32>) -> i32
    gpu.return
  }

  // CHECK-LABEL: gpu.func @reserves_slots
  // CHECK:       llvm.atomicrmw add {{.*}} monotonic
  gpu.func @reserves_slots(%x: memref<?xi32> {llvm.noalias}, %out: memref<?xi32> {llvm.noalias},
                           %count: memref<i32> {llvm.noalias}, %n: index) kernel {
    %t = gpu.thread_id x
    scf.for %i = %t to %n step %n {
      %v = memref.load %x[%i] : memref<?xi32>
      %ticket = memref.atomic_rmw addi %v, %count[] : (i32, memref<i32>) -> i32
      %slot = arith.index_cast %ticket : i32 to index
      memref.store %v, %out[%slot] : memref<?xi32>
    }
    gpu.return
  }

  // What is read before the ticket is drawn may be what another thread writes after.
  // CHECK-LABEL: gpu.func @may_overlap
  // CHECK:       llvm.atomicrmw add {{.*}} acq_rel
  gpu.func @may_overlap(%x: memref<?xi32>, %out: memref<?xi32>, %count: memref<i32>) kernel {
    %t = gpu.thread_id x
    %v = memref.load %x[%t] : memref<?xi32>
    %ticket = memref.atomic_rmw addi %v, %count[] : (i32, memref<i32>) -> i32
    %slot = arith.index_cast %ticket : i32 to index
    memref.store %v, %out[%slot] : memref<?xi32>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @message
  // CHECK:       llvm.atomicrmw _or {{.*}} release
  // CHECK:       llvm.atomicrmw add {{.*}} acq_rel
  gpu.func @message(%x: i32, %data: memref<i32> {llvm.noalias}, %flag: memref<i32>) kernel {
    memref.store %x, %data[] : memref<i32>
    %ignored = memref.atomic_rmw ori %x, %flag[] : (i32, memref<i32>) -> i32
    %seen = memref.atomic_rmw addi %x, %flag[] : (i32, memref<i32>) -> i32
    memref.store %seen, %data[] : memref<i32>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @no_instruction
  // CHECK:       scf.while
  // CHECK:       arith.mulf
  // CHECK:       llvm.cmpxchg {{.*}} monotonic monotonic : !llvm.ptr, i32
  gpu.func @no_instruction(%x: f32, %out: memref<f32>) kernel {
    %old = memref.atomic_rmw mulf %x, %out[] : (f32, memref<f32>) -> f32
    gpu.return
  }

  // CHECK-LABEL: gpu.func @written_in_llvm
  // CHECK-NEXT:  llvm.atomicrmw add %arg1, %arg0 seq_cst
  gpu.func @written_in_llvm(%x: i32, %out: !llvm.ptr) kernel {
    %old = llvm.atomicrmw add %out, %x seq_cst : !llvm.ptr, i32
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @too_wide(%x: i128, %out: memref<i128>) kernel {
    // expected-error @+1 {{atomics work on scalars of up to 64 bits, not on i128}}
    %old = memref.atomic_rmw addi %x, %out[] : (i128, memref<i128>) -> i128
    gpu.return
  }
}
