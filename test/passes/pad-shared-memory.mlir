// RUN: lowerdeck-opt %s --pad-shared-memory | FileCheck %s
// RUN: lowerdeck-opt %s --pad-shared-memory=chip=gfx942 --remarks 2>&1 >/dev/null | FileCheck %s --check-prefix=REMARK

!tile = memref<32x32xf32, #gpu.address_space<workgroup>>
!flat = memref<1024xf32, #gpu.address_space<workgroup>>
!large = memref<128x128xf32, #gpu.address_space<workgroup>>

gpu.module @kernels {
  // CHECK-LABEL: gpu.func @columns
  // CHECK:       %[[PADDED:.*]] = memref.alloc() {{.*}} : memref<32x33xf32
  // CHECK:       memref.store %{{.*}}, %[[PADDED]]
  // CHECK:       memref.load %[[PADDED]]
  gpu.func @columns(%v: f32) workgroup(%tile: !tile) kernel {
    %x = gpu.thread_id x
    %y = gpu.thread_id y
    memref.store %v, %tile[%y, %x] : !tile
    gpu.barrier
    %w = memref.load %tile[%x, %y] : !tile
    gpu.return
  }

  // CHECK-LABEL: gpu.func @vectors_stay_aligned
  // CHECK:       memref<32x36xf32
  gpu.func @vectors_stay_aligned() workgroup(%tile: !tile) kernel {
    %c4 = arith.constant 4 : index
    %x = gpu.thread_id x
    gpu.barrier
    %w = vector.load %tile[%x, %c4] {alignment = 16} : !tile, vector<4xf32>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @flat
  // CHECK:       memref<1056xf32
  // CHECK:       arith.divui
  gpu.func @flat() workgroup(%tile: !flat) kernel attributes {lowerdeck.entry = {kernel = "columns"}} {
    %c32 = arith.constant 32 : index
    %x = gpu.thread_id x
    %at = arith.muli %x, %c32 : index
    gpu.barrier
    %w = memref.load %tile[%at] : !flat
    gpu.return
  }

  // CHECK-LABEL: gpu.func @rows
  // CHECK-NOT:   memref.alloc
  gpu.func @rows() workgroup(%tile: !tile) kernel {
    %x = gpu.thread_id x
    %y = gpu.thread_id y
    gpu.barrier
    %w = memref.load %tile[%y, %x] : !tile
    gpu.return
  }

  // CHECK-LABEL: gpu.func @also_seen_flat
  // CHECK-NOT:   memref.alloc
  gpu.func @also_seen_flat() workgroup(%tile: !tile) kernel {
    %x = gpu.thread_id x
    %y = gpu.thread_id y
    %flat = memref.collapse_shape %tile [[0, 1]] : !tile into !flat
    gpu.barrier
    %w = memref.load %tile[%x, %y] : !tile
    gpu.return
  }

  // It takes all 64 KiB of gfx942.
  // REMARK: remark: this buffer has bank conflicts, but padding might pass the memory limit
  // CHECK-LABEL: gpu.func @at_the_limit
  // CHECK:       memref<128x129xf32
  gpu.func @at_the_limit() workgroup(%tile: !large) kernel {
    %x = gpu.thread_id x
    %y = gpu.thread_id y
    gpu.barrier
    %w = memref.load %tile[%x, %y] : !large
    gpu.return
  }
}
