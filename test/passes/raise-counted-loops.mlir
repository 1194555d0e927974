// RUN: lowerdeck-opt %s --raise-counted-loops --remarks 2> %t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK < %t

// REMARK-COUNT-3: its counter is not proved to rise and never wrap
// REMARK:         its counter's last value is used

!row = memref<?xindex>

gpu.module @kernels {
  // Steps of one cannot pass the bound.
  // CHECK-LABEL: gpu.func @counts
  // CHECK:       scf.for %[[I:.*]] = %thread_id_x to %arg1 step %c1 {
  // CHECK-NEXT:    memref.store %[[I]], %arg0[%[[I]]]
  gpu.func @counts(%x: !row, %n: index) kernel {
    %start = gpu.thread_id x
    %step = arith.constant 1 : index
    %last = scf.while (%i = %start) : (index) -> index {
      %again = arith.cmpi slt, %i, %n : index
      scf.condition(%again) %i : index
    } do {
    ^bb0(%i: index):
      memref.store %i, %x[%i] : !row
      %next = arith.addi %i, %step : index
      scf.yield %next : index
    }
    gpu.return
  }

  // The bound may be the largest index.
  // CHECK-LABEL: gpu.func @may_wrap
  // CHECK:       scf.while
  gpu.func @may_wrap(%x: !row, %n: index) kernel {
    %start = gpu.thread_id x
    %step = gpu.block_dim x
    %last = scf.while (%i = %start) : (index) -> index {
      %again = arith.cmpi slt, %i, %n : index
      scf.condition(%again) %i : index
    } do {
    ^bb0(%i: index):
      memref.store %i, %x[%i] : !row
      %next = arith.addi %i, %step : index
      scf.yield %next : index
    }
    gpu.return
  }

  // The bound may have its sign bit set.
  // CHECK-LABEL: gpu.func @unsigned
  // CHECK:       scf.while
  gpu.func @unsigned(%x: !row, %n: index) kernel {
    %start = gpu.thread_id x
    %step = arith.constant 1 : index
    %last = scf.while (%i = %start) : (index) -> index {
      %again = arith.cmpi ult, %i, %n : index
      scf.condition(%again) %i : index
    } do {
    ^bb0(%i: index):
      memref.store %i, %x[%i] : !row
      %next = arith.addi %i, %step : index
      scf.yield %next : index
    }
    gpu.return
  }

  // The counter does not rise.
  // CHECK-LABEL: gpu.func @falls
  // CHECK:       scf.while
  gpu.func @falls(%x: !row, %n: index) kernel {
    %start = gpu.thread_id x
    %step = arith.constant -1 : index
    %last = scf.while (%i = %start) : (index) -> index {
      %again = arith.cmpi slt, %i, %n : index
      scf.condition(%again) %i : index
    } do {
    ^bb0(%i: index):
      memref.store %i, %x[%i] : !row
      %next = arith.addi %i, %step : index
      scf.yield %next : index
    }
    gpu.return
  }

  // `scf.for` does not give its counter's last value.
  // CHECK-LABEL: gpu.func @used
  // CHECK:       scf.while
  gpu.func @used(%x: !row, %n: index) kernel {
    %start = gpu.thread_id x
    %step = arith.constant 1 : index
    %last = scf.while (%i = %start) : (index) -> index {
      %again = arith.cmpi slt, %i, %n : index
      scf.condition(%again) %i : index
    } do {
    ^bb0(%i: index):
      memref.store %i, %x[%i] : !row
      %next = arith.addi %i, %step : index
      scf.yield %next : index
    }
    memref.store %last, %x[%start] : !row
    gpu.return
  }
}
