// RUN: lowerdeck-opt %s --annotate-alignment | FileCheck %s
// RUN: lowerdeck-opt %s --annotate-alignment --remarks 2>&1 >/dev/null | FileCheck %s --check-prefix=REMARK

!view = memref<8xf16, strided<[1], offset: ?>>

gpu.module @kernels {
  // CHECK-LABEL: gpu.func @through_views
  // CHECK:       vector.load {{.*}} {alignment = 16 : i64}
  gpu.func @through_views(%x: memref<?xf16> {llvm.align = 16}) kernel {
    %c0 = arith.constant 0 : index
    %b = gpu.block_id x
    %t = gpu.thread_id x
    %at = affine.apply affine_map<(b, t) -> (b * 2048 + t * 8)>(%b, %t)
    %lane = memref.subview %x[%at] [8] [1] : memref<?xf16> to !view
    %v = vector.load %lane[%c0] : !view, vector<8xf16>
    gpu.return
  }

  // A counter that a loop and a branch move on keeps the divisor of every step.
  // CHECK-LABEL: gpu.func @through_control_flow
  // CHECK:       vector.load {{.*}} {alignment = 8 : i64}
  // REMARK:      remark: this 16-byte access is proved only 8-byte aligned
  gpu.func @through_control_flow(%raw: memref<?xf32>, %n: index, %short: i1) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c12 = arith.constant 12 : index
    %x = memref.assume_alignment %raw, 16 : memref<?xf32>
    scf.for %i = %c0 to %n step %c1 iter_args(%at = %c0) -> index {
      %v = vector.load %x[%at] : memref<?xf32>, vector<4xf32>
      %step = arith.select %short, %c2, %c12 : index
      %next = arith.addi %at, %step : index
      scf.yield %next : index
    }
    gpu.return
  }

  // CHECK-LABEL: gpu.func @transfer
  // CHECK:       vector.load {{.*}} {alignment = 16 : i64}
  // CHECK:       vector.transfer_read
  gpu.func @transfer(%x: memref<?x8xf32> {llvm.align = 16}, %pad: f32) kernel {
    %c4 = arith.constant 4 : index
    %t = gpu.thread_id x
    %inside = vector.transfer_read %x[%t, %c4], %pad {in_bounds = [true]} : memref<?x8xf32>, vector<4xf32>
    %beyond = vector.transfer_read %x[%t, %c4], %pad : memref<?x8xf32>, vector<8xf32>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @lost_in_a_view
  // CHECK-NOT:   alignment =
  // REMARK:      remark: this 16-byte access is proved only 2-byte aligned
  // REMARK:      note: the address moves in steps of 2 bytes
  // REMARK-NEXT: memref.subview
  gpu.func @lost_in_a_view(%x: memref<?xf16> {llvm.align = 16}) kernel {
    %c0 = arith.constant 0 : index
    %t = gpu.thread_id x
    %lane = memref.subview %x[%t] [8] [1] : memref<?xf16> to !view
    %v = vector.load %lane[%c0] : !view, vector<8xf16>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @nothing_known
  // CHECK-NOT:   alignment =
  // REMARK:      remark: this 16-byte access is proved only 4-byte aligned
  // REMARK:      note: state that %arg0 is aligned: memref.assume_alignment %arg0, 16
  // REMARK:      note: make dimension 1 of %arg0 a static multiple of 4
  gpu.func @nothing_known(%x: memref<?x?xf32>) kernel {
    %c0 = arith.constant 0 : index
    %t = gpu.thread_id x
    %v = vector.load %x[%t, %c0] : memref<?x?xf32>, vector<4xf32>
    gpu.return
  }
}
