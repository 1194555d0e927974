// RUN: lowerdeck-opt %s --specialize-kernels --annotate-arguments | FileCheck %s
// RUN: lowerdeck-opt %s --specialize-kernels --specialize-kernels --annotate-arguments | FileCheck %s
// RUN: lowerdeck-opt %s --specialize-kernels --remarks 2>&1 >/dev/null | FileCheck %s --check-prefix=REMARK
// RUN: not lowerdeck-opt %s --specialize-kernels=threads=0 2>&1 | FileCheck %s --check-prefix=USAGE

// USAGE: threads and blocks take up to three positive numbers

!image = memref<?x?xf16>

module attributes {gpu.container_module} {
  gpu.module @kernels {
    // CHECK:      gpu.func @copy(%{{[a-z0-9]+}}: memref<?x?xf16>, %{{[a-z0-9]+}}: memref<?x?xf16>) kernel {
    // CHECK:      gpu.func @copy_aligned(
    // CHECK-SAME:   {llvm.align = 16 : i64, llvm.noalias, llvm.readonly}
    // CHECK-SAME:   {llvm.align = 16 : i64, llvm.noalias}
    // CHECK-SAME:   known_block_size = array<i32: 256, 1, 1>
    // CHECK-SAME:   quantity = "threads", relation = "pays_from"
    // CHECK-SAME:   {argument = 0 : i64, axis = 1 : i64, bound = 8 : i64, quantity = "size", relation = "multiple_of"}
    // CHECK-SAME:   spacing = 1 : i64, threads = [8, 1, 1]
    // Work in place, and any alignment, may take this one.
    // CHECK:      gpu.func @copy_merged(%{{[a-z0-9]+}}: memref<?x?xf16>, %{{[a-z0-9]+}}: memref<?x?xf16>)
    // CHECK-SAME:   spacing = 32 : i64, threads = [8, 1, 1]
    // CHECK-NOT:  gpu.func @copy
    gpu.func @copy(%x: !image, %out: !image) kernel {
      %r = gpu.block_id y
      %c = gpu.global_id x
      %v = memref.load %x[%r, %c] : !image
      memref.store %v, %out[%r, %c] : !image
      gpu.return
    }

    // No launch says what its block is, and the name of its first entry is taken.
    // CHECK:      gpu.func @fill(
    // CHECK:      gpu.func @fill_aligned_(
    // CHECK-NOT:    known_block_size
    // CHECK-SAME:   bound = 32 : i64, quantity = "block", relation = "multiple_of"
    gpu.func @fill(%out: memref<?xf32>, %v: f32) kernel {
      %i = gpu.global_id x
      memref.store %v, %out[%i] : memref<?xf32>
      gpu.return
    }

    // CHECK:     gpu.func @fill_aligned(
    // CHECK-NOT: gpu.func @fill_aligned_aligned
    gpu.func @fill_aligned(%out: memref<?xf32>, %v: f32) kernel attributes {lowerdeck.unspecialized} {
      %i = gpu.global_id x
      memref.store %v, %out[%i] : memref<?xf32>
      gpu.return
    }

    // CHECK:     gpu.func @ticket(
    // CHECK-NOT: lowerdeck.merge
    // REMARK:    remark: threads are not merged: threads may wait for each other through this atomic
    gpu.func @ticket(%counter: memref<i32>, %out: memref<?xi32>, %one: i32) kernel {
      %i = gpu.global_id x
      %mine = memref.atomic_rmw addi %one, %counter[] : (i32, memref<i32>) -> i32
      memref.store %mine, %out[%i] : memref<?xi32>
      gpu.return
    }

    // CHECK:      gpu.func @scheduled_aligned(
    // CHECK-SAME:   llvm.align = 16
    // CHECK-NOT:  lowerdeck.merge
    gpu.func @scheduled(%out: memref<?x4xf32>, %v: vector<4xf32>) kernel attributes {lowerdeck.scheduled} {
      %c0 = arith.constant 0 : index
      %i = gpu.global_id x
      vector.store %v, %out[%i, %c0] : memref<?x4xf32>, vector<4xf32>
      gpu.return
    }

    // CHECK:     gpu.func @by_hand(
    // CHECK-NOT: gpu.func
    // REMARK:    remark: no specialised entry: the kernel uses nvvm.read.ptx.sreg.laneid
    gpu.func @by_hand(%out: memref<?xi32>) kernel {
      %i = gpu.global_id x
      %lane = nvvm.read.ptx.sreg.laneid : i32
      memref.store %lane, %out[%i] : memref<?xi32>
      gpu.return
    }
  }

  // CHECK: gpu.launch_func @kernels::@copy blocks
  func.func @main(%x: !image, %out: !image, %n: index) {
    %c1 = arith.constant 1 : index
    %c256 = arith.constant 256 : index
    gpu.launch_func @kernels::@copy blocks in (%n, %n, %c1) threads in (%c256, %c1, %c1)
        args(%x : !image, %out : !image)
    return
  }
}
