// RUN: lowerdeck-opt %s --split-input-file --outline-kernels | FileCheck %s

// Constants move into the kernel, and a constant block size becomes known.
// CHECK:      gpu.launch_func @fill_kernel::@fill_kernel {{.*}} args(%arg0 : memref<8xf32>)
// CHECK:      gpu.func @fill_kernel(%{{[a-z0-9]+}}: memref<8xf32>) kernel
// CHECK-SAME: known_block_size = array<i32: 8, 1, 1>
// CHECK:      arith.constant 2.0
func.func @fill(%out: memref<8xf32>) {
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %two = arith.constant 2.0 : f32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%x, %y, %z) in (%sx = %c8, %sy = %c1, %sz = %c1) {
    memref.store %two, %out[%x] : memref<8xf32>
    gpu.terminator
  }
  return
}

// -----

// CHECK-LABEL: func.func @no_launch
// CHECK-NOT:   gpu.
func.func @no_launch() {
  return
}
