// RUN: lowerdeck-opt %s --lower-to-nvvm=chip=sm_90 --pass-tensor-maps-by-value | FileCheck %s
// RUN: lowerdeck-opt %s --lower-to-nvvm=chip=sm_90 --pass-tensor-maps-by-value=undo \
// RUN:   | FileCheck %s --check-prefix=UNDO

// UNDO: llvm.func @kernel({{.*}}%arg5: !llvm.ptr, %arg6: !llvm.ptr)

!map = !nvgpu.tensormap.descriptor<tensor = memref<8xf32, 3>, swizzle = none,
                                   l2promo = none, oob = zero, interleave = none>

// The memref before it has become five parameters, and the plain pointer after it stays one.
// CHECK:      llvm.func @kernel(
// CHECK-SAME: %arg4: i64{{( {[^}]*})?}},
// CHECK-SAME: %arg5: !llvm.ptr {llvm.align = 64 : i64, llvm.byval = !llvm.array<128 x i8>, nvvm.grid_constant},
// CHECK-SAME: %arg6: !llvm.ptr)
gpu.module @kernels {
  gpu.func @kernel(%out: memref<?xf32>, %map: !map, %other: !llvm.ptr) kernel {
    nvgpu.tma.prefetch.descriptor %map : !map
    gpu.return
  }
}
