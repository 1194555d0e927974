// RUN: lowerdeck-opt %s --vectorize-accesses | FileCheck %s
// RUN: lowerdeck-opt %s --vectorize-accesses --remarks 2>&1 >/dev/null | FileCheck %s --check-prefix=REMARK

!pairs = memref<?x2xf32>

gpu.module @kernels {
  // CHECK-LABEL: gpu.func @swap
  // CHECK:       %[[V:.*]] = vector.load {{.*}} {alignment = 8 : i64} : memref<?x2xf32>, vector<2xf32>
  // CHECK-NEXT:  %[[A:.*]] = vector.extract %[[V]][0]
  // CHECK-NEXT:  %[[B:.*]] = vector.extract %[[V]][1]
  // CHECK-NEXT:  %[[W:.*]] = vector.from_elements %[[B]], %[[A]]
  // CHECK-NEXT:  vector.store %[[W]], {{.*}} {alignment = 8 : i64}
  // CHECK-NEXT:  gpu.return
  gpu.func @swap(%x: !pairs {llvm.align = 16}) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %t = gpu.thread_id x
    %b = memref.load %x[%t, %c1] : !pairs
    %a = memref.load %x[%t, %c0] : !pairs
    %again = memref.load %x[%t, %c1] : !pairs
    memref.store %again, %x[%t, %c0] : !pairs
    memref.store %a, %x[%t, %c1] : !pairs
    gpu.return
  }

  // The first store may change what the second load reads.
  // CHECK-LABEL: gpu.func @may_overlap
  // CHECK-NOT:   vector.
  gpu.func @may_overlap(%x: !pairs {llvm.align = 16}, %y: !pairs {llvm.align = 16}) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %t = gpu.thread_id x
    %a = memref.load %x[%t, %c0] : !pairs
    memref.store %a, %y[%t, %c0] : !pairs
    %b = memref.load %x[%t, %c1] : !pairs
    memref.store %b, %y[%t, %c1] : !pairs
    gpu.return
  }

  // CHECK-LABEL: gpu.func @disjoint
  // CHECK:       vector.load
  // CHECK:       vector.store
  gpu.func @disjoint(%x: !pairs {llvm.align = 16, llvm.noalias}, %y: !pairs {llvm.align = 16}) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %t = gpu.thread_id x
    %a = memref.load %x[%t, %c0] : !pairs
    memref.store %a, %y[%t, %c0] : !pairs
    %b = memref.load %x[%t, %c1] : !pairs
    memref.store %b, %y[%t, %c1] : !pairs
    gpu.return
  }

  // CHECK-LABEL: gpu.func @across_a_barrier
  // CHECK-NOT:   vector.
  gpu.func @across_a_barrier(%x: !pairs {llvm.align = 16}, %v: f32) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %t = gpu.thread_id x
    memref.store %v, %x[%t, %c0] : !pairs
    gpu.barrier
    memref.store %v, %x[%t, %c1] : !pairs
    gpu.return
  }

  // CHECK-LABEL: gpu.func @odd_rows
  // CHECK-NOT:   vector.
  // REMARK:      remark: consecutive accesses stay apart: they may not be 8-byte aligned
  // REMARK:      note: the address moves in steps of 4 bytes
  gpu.func @odd_rows(%x: memref<?x3xf32> {llvm.align = 16}) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %t = gpu.thread_id x
    %a = memref.load %x[%t, %c0] : memref<?x3xf32>
    %b = memref.load %x[%t, %c1] : memref<?x3xf32>
    gpu.return
  }

  // A vector packs its bits, and a memref gives each a byte.
  // CHECK-LABEL: gpu.func @bits
  // CHECK-NOT:   vector.
  gpu.func @bits(%x: memref<2xi1> {llvm.align = 16}) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %a = memref.load %x[%c0] : memref<2xi1>
    %b = memref.load %x[%c1] : memref<2xi1>
    gpu.return
  }
}
