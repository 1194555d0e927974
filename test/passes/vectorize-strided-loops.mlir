// RUN: lowerdeck-opt %s --vectorize-strided-loops --vectorize-accesses | FileCheck %s
// RUN: lowerdeck-opt %s --vectorize-strided-loops --remarks 2>&1 >/dev/null | FileCheck %s --check-prefix=REMARK

!row = memref<4099xf32>

gpu.module @kernels {
  // The last three elements go one by one.
  // CHECK-LABEL: gpu.func @fill
  // CHECK-NOT:   gpu.barrier
  // CHECK:       %[[REST:.*]] = scf.for
  // CHECK:         vector.store {{.*}} vector<4xf32>
  // CHECK:       scf.for %{{.*}} = %[[REST]]
  // CHECK-NEXT:    memref.store
  gpu.func @fill(%out: !row {llvm.align = 16}, %v: f32) kernel attributes {known_block_size = array<i32: 64, 1, 1>} {
    %n = arith.constant 4099 : index
    %t = gpu.thread_id x
    %threads = gpu.block_dim x
    scf.for %i = %t to %n step %threads {
      memref.store %v, %out[%i] : !row
    }
    gpu.return
  }

  // The load after the loop reads what is now another thread's store.
  // CHECK-LABEL: gpu.func @read_back
  // CHECK:       gpu.barrier
  // CHECK:       vector.store
  // CHECK-NOT:   scf.for
  // CHECK:       gpu.barrier
  // CHECK-NEXT:  memref.load
  gpu.func @read_back(%out: !row {llvm.align = 16}, %v: f32) kernel attributes {known_block_size = array<i32: 64, 1, 1>} {
    %n = arith.constant 4096 : index
    %t = gpu.thread_id x
    %threads = gpu.block_dim x
    scf.for %i = %t to %n step %threads {
      memref.store %v, %out[%i] : !row
    }
    %own = memref.load %out[%t] : !row
    gpu.return
  }

  // CHECK-LABEL: gpu.func @declined
  // CHECK-NOT:   vector.
  // REMARK: remark: this loop is not vectorised: each thread's iterations build on each other
  // REMARK: remark: this loop is not vectorised: an iteration depends on which thread runs it
  // REMARK: remark: this loop is not vectorised: one iteration may depend on another
  // REMARK: remark: this loop is not vectorised: not all threads may reach it
  gpu.func @declined(%x: !row {llvm.align = 16}, %v: f32) kernel attributes {known_block_size = array<i32: 64, 1, 1>} {
    %n = arith.constant 4000 : index
    %c9 = arith.constant 9 : index
    %t = gpu.thread_id x
    %threads = gpu.block_dim x
    %sum = scf.for %i = %t to %n step %threads iter_args(%sofar = %v) -> f32 {
      %w = memref.load %x[%i] : !row
      %next = arith.addf %sofar, %w : f32
      scf.yield %next : f32
    }
    scf.for %i = %t to %n step %threads {
      memref.store %sum, %x[%i] : !row
    }
    scf.for %i = %t to %n step %threads {
      %w = memref.load %x[%i] : !row
      %ahead = arith.addi %i, %threads : index
      memref.store %w, %x[%ahead] : !row
    }
    %few = arith.cmpi ult, %t, %c9 : index
    scf.if %few {
      scf.for %i = %t to %n step %threads {
        memref.store %v, %x[%i] : !row
      }
    }
    gpu.return
  }
}
