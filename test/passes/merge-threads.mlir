// RUN: lowerdeck-opt %s --split-input-file --verify-diagnostics --merge-threads --cse | FileCheck %s
// RUN: not lowerdeck-opt %s --split-input-file --merge-threads --remarks 2>&1 >/dev/null | FileCheck %s --check-prefix=REMARK

!row = memref<?xf32>

gpu.module @kernels {
  // Both lanes use one scale. The second may be past the end, so there are two paths.
  // CHECK-LABEL:   gpu.func @tail
  // CHECK-SAME:    known_block_size = array<i32: 32, 1, 1>
  // CHECK-SAME:    block_divisor = [2, 1, 1]
  // CHECK-SAME:    takes_grid = true
  // CHECK:         %[[FIRST:.*]] = arith.cmpi ult
  // CHECK:         %[[SECOND:.*]] = arith.cmpi ult
  // CHECK:         %[[BOTH:.*]] = arith.andi %[[FIRST]], %[[SECOND]]
  // CHECK:         scf.if %[[BOTH]] {
  // CHECK:           memref.load
  // CHECK-NEXT:      memref.store
  // CHECK-NEXT:      memref.store
  // CHECK-NEXT:    } else {
  // CHECK:           scf.if %[[FIRST]] {
  // CHECK-NEXT:        memref.store
  // CHECK:           scf.if %[[SECOND]] {
  // CHECK-NEXT:        memref.store
  gpu.func @tail(%scales: !row, %out: !row, %n: index) kernel attributes {
    known_block_size = array<i32: 64, 1, 1>,
    lowerdeck.entry = {kernel = "k"}, lowerdeck.merge = {threads = [2, 1, 1]}
  } {
    %c16 = arith.constant 16 : index
    %i = gpu.global_id x
    %inside = arith.cmpi ult, %i, %n : index
    scf.if %inside {
      %group = arith.divui %i, %c16 : index
      %v = memref.load %scales[%group] : !row
      memref.store %v, %out[%i] : !row
    }
    gpu.return
  }

  // CHECK-LABEL: gpu.func @reduction
  // CHECK:       %[[OWN:.*]] = arith.addf
  // CHECK-NEXT:  %[[TOTAL:.*]] = gpu.all_reduce add %[[OWN]] uniform
  // CHECK-NOT:   gpu.all_reduce
  // CHECK:       %[[TWICE:.*]] = arith.addf %[[TOTAL]], %[[TOTAL]]
  // CHECK-NEXT:  memref.atomic_rmw addf %[[TWICE]]
  // CHECK-NEXT:  gpu.return
  gpu.func @reduction(%x: !row, %sum: memref<f32>) kernel attributes {
    known_block_size = array<i32: 64, 1, 1>,
    lowerdeck.entry = {kernel = "k"}, lowerdeck.merge = {threads = [2, 1, 1]}
  } {
    %t = gpu.thread_id x
    %v = memref.load %x[%t] : !row
    %total = gpu.all_reduce add %v {} : (f32) -> f32
    %old = memref.atomic_rmw addf %total, %sum[] : (f32, memref<f32>) -> f32
    gpu.return
  }
}

// -----

!row = memref<?xf32>
!tile = memref<64xf32, #gpu.address_space<workgroup>>

gpu.module @kernels {
  // Each block has its own %own, and all would fill %common alike.
  // CHECK-LABEL:   gpu.func @blocks
  // CHECK-SAME:    workgroup(%{{[a-z0-9]+}} : {{.*}}, %[[COMMON:[a-z0-9]+]] :
  // CHECK-SAME:    grid_divisor = [3, 1, 1]
  // CHECK:         %[[OWN:.*]] = memref.alloc() {{.*}} : memref<192xf32
  // CHECK-COUNT-3: memref.store %{{.*}}, %[[OWN]]
  // CHECK-NEXT:    memref.load
  // CHECK-NEXT:    memref.store %{{.*}}, %[[COMMON]]
  // CHECK-NEXT:    gpu.barrier
  // CHECK-NEXT:    gpu.return
  gpu.func @blocks(%x: !row) workgroup(%own: !tile, %common: !tile) kernel attributes {
    lowerdeck.entry = {kernel = "k"}, lowerdeck.merge = {blocks = [3, 1, 1]}
  } {
    %t = gpu.thread_id x
    %i = gpu.global_id x
    %v = memref.load %x[%i] : !row
    memref.store %v, %own[%t] : !tile
    %w = memref.load %x[%t] : !row
    memref.store %w, %common[%t] : !tile
    gpu.barrier
    gpu.return
  }

  // CHECK-LABEL: gpu.func @shuffles
  // CHECK-NOT:   takes_grid = true
  // REMARK:      remark: threads are not merged: it works with the lanes of its subgroups
  gpu.func @shuffles(%v: f32, %width: i32) kernel attributes {
    known_block_size = array<i32: 64, 1, 1>,
    lowerdeck.entry = {kernel = "k"}, lowerdeck.merge = {threads = [2, 1, 1]}
  } {
    %other, %valid = gpu.shuffle xor %v, %width, %width : f32
    gpu.return
  }

  // CHECK-LABEL: gpu.func @unknown_block
  // CHECK-NOT:   takes_grid = true
  // REMARK:      remark: threads are not merged: its blocks must stay whole, and the plan divides them
  gpu.func @unknown_block() kernel attributes {
    lowerdeck.entry = {kernel = "k"}, lowerdeck.merge = {threads = [2, 1, 1]}
  } {
    gpu.barrier
    gpu.return
  }

  // CHECK-LABEL: gpu.func @own_pace
  // CHECK-NOT:   takes_grid = true
  // REMARK:      remark: threads are not merged: merged threads would leave this loop at different times
  gpu.func @own_pace(%next: memref<?xindex>, %end: index) kernel attributes {
    lowerdeck.entry = {kernel = "k"}, lowerdeck.merge = {threads = [2, 1, 1]}
  } {
    %i = gpu.global_id x
    scf.while (%at = %i) : (index) -> index {
      %again = arith.cmpi ne, %at, %end : index
      scf.condition(%again) %at : index
    } do {
    ^bb0(%at: index):
      %link = memref.load %next[%at] : memref<?xindex>
      scf.yield %link : index
    }
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @below {{lowerdeck.merge belongs on a specialised entry that is not merged}}
  gpu.func @general() kernel attributes {lowerdeck.merge = {threads = [2, 1, 1]}} {
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @below {{lowerdeck.merge takes positive numbers}}
  gpu.func @none() kernel attributes {lowerdeck.merge = {threads = [0, 1]}} {
    gpu.return
  }
}
