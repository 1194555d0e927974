// RUN: lowerdeck-opt %s --hoist-invariants | FileCheck %s

gpu.module @kernels {
  // With %n zero the loop does not run, and a remainder before it would be undefined.
  // CHECK:      arith.muli
  // CHECK-NEXT: arith.divui
  // CHECK-NEXT: scf.for
  // CHECK-NEXT:   arith.remui
  // CHECK-NEXT:   affine.apply
  // CHECK-NEXT:   memref.assume_alignment
  // CHECK-NEXT:   arith.addi
  // CHECK-NEXT:   scf.for
  // CHECK-NEXT:     memref.load
  gpu.func @nest(%x: memref<?xf32>, %n: index, %t: index) kernel {
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    scf.for %i = %c0 to %n step %c2 {
      %rest = arith.remui %t, %n : index
      %also = affine.apply affine_map<(d)[s] -> (d mod s)>(%t)[%n]
      %aligned = memref.assume_alignment %x, 16 : memref<?xf32>
      scf.for %j = %c0 to %n step %c2 {
        %square = arith.muli %t, %t : index
        %half = arith.divui %square, %c2 : index
        %at = arith.addi %half, %i : index
        %v = memref.load %x[%t] : memref<?xf32>
      }
    }
    gpu.return
  }
}
