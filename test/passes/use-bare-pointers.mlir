// RUN: lowerdeck-opt %s --split-input-file --verify-diagnostics --record-kernel-signatures \
// RUN:   --convert-kernels-to-llvm --use-bare-pointers --use-bare-pointers | FileCheck %s

gpu.module @kernels {
  // CHECK:      llvm.func @k(%arg0: !llvm.ptr {llvm.noalias}, %arg1: f32, %arg2: !llvm.ptr)
  // CHECK-SAME: lowerdeck.bare_pointers
  gpu.func @k(%x: memref<4x8xf32> {llvm.noalias}, %scale: f32,
              %out: memref<4xf32, strided<[2], offset: 1>>) kernel {
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @+1 {{a bare pointer cannot describe argument 'arg1'}}
  gpu.func @k(%x: memref<4xf32>, %rows: memref<?x4xf32>) kernel {
    gpu.return
  }
}
