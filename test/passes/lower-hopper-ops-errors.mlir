// RUN: lowerdeck-opt %s --split-input-file --verify-diagnostics --lower-hopper-ops=chip=sm_90a
// RUN: not lowerdeck-opt %repo/examples/hopper_matmul.mlir --lower-hopper-ops=chip=sm_90 2>&1 \
// RUN:   | FileCheck %s --check-prefix=SM90
// RUN: not lowerdeck compile %repo/examples/hopper_matmul.mlir --target gfx942 2>&1 \
// RUN:   | FileCheck %s --check-prefix=AMD

// SM90: hopper_matmul.mlir:{{[0-9]+}}:{{[0-9]+}}: error: sm_90 does not support 'nvgpu.warpgroup.mma.init.accumulator'; sm_90a does
// AMD: hopper_matmul.mlir:{{[0-9]+}}:{{[0-9]+}}: error: {{.*}}gfx942

!map = !nvgpu.tensormap.descriptor<tensor = memref<8x8xf32, 3>, swizzle = none,
                                   l2promo = none, oob = zero, interleave = none>
gpu.module @kernels {
  gpu.func @takes_a_map(%map: !map) kernel {
    gpu.return
  }
}
func.func @other_box(%array: memref<*xf32>) {
  %c4 = arith.constant 4 : index
  // expected-error @below {{the box must be the constants [8, 8], as in the result type}}
  %map = nvgpu.tma.create.descriptor %array box[%c4, %c4] : memref<*xf32> -> !map
  return
}

// -----

!map = !nvgpu.tensormap.descriptor<tensor = memref<8x3xf32, 3>, swizzle = none,
                                   l2promo = none, oob = zero, interleave = none>
gpu.module @kernels {
  // expected-error @below {{a box's rows must be a multiple of 16 bytes: 12}}
  gpu.func @narrow_box(%map: !map) kernel {
    gpu.return
  }
}

// -----

!map = !nvgpu.tensormap.descriptor<tensor = memref<8xf32, 3>, swizzle = none,
                                   l2promo = none, oob = zero, interleave = none>
gpu.module @kernels {
  gpu.func @makes_a_map(%array: memref<*xf32>, %n: index) kernel {
    // expected-error @below {{a tensor map is made in host code, and passed to the kernel}}
    %map = nvgpu.tma.create.descriptor %array box[%n] : memref<*xf32> -> !map
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @half_sums() kernel {
    // expected-error @below {{warpgroups accumulate in f32, not in f16}}
    %sums = nvgpu.warpgroup.mma.init.accumulator -> <fragmented = vector<64x8xf16>>
    gpu.return
  }
}

// -----

!lhs = !nvgpu.warpgroup.descriptor<tensor = memref<64x32xf8E5M2, 3>>
!rhs = !nvgpu.warpgroup.descriptor<tensor = memref<32x8xf8E5M2, 3>>
!sums = !nvgpu.warpgroup.accumulator<fragmented = vector<64x8xf32>>
gpu.module @kernels {
  func.func @transposed_bytes(%lhs: !lhs, %rhs: !rhs, %sums: !sums) {
    // expected-error @below {{wgmma transposes only 16-bit elements, not f8E5M2}}
    %next = nvgpu.warpgroup.mma %lhs, %rhs, %sums {transposeB} : !lhs, !rhs, !sums -> !sums
    return
  }
}
