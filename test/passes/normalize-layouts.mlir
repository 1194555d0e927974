// RUN: lowerdeck-opt %s --split-input-file --normalize-layouts --verify-diagnostics | FileCheck %s

!tiled = memref<6x8xf32, affine_map<(i, j) -> (i floordiv 4, j, i mod 4)>, 3>
!padded = memref<8x8xf32, strided<[9, 1]>, 3>
gpu.module @kernels {
  // CHECK-LABEL:   gpu.func @k
  // CHECK-SAME:    workgroup(%{{.*}} : memref<2x8x4xf32, 3>, %{{.*}} : memref<8x8xf32, strided<[9, 1]>, 3>)
  // CHECK-COUNT-3: affine.apply
  // CHECK-NEXT:    memref.store {{.*}} : memref<2x8x4xf32, 3>
  gpu.func @k(%x: f32, %i: index) workgroup(%tiled: !tiled, %padded: !padded) kernel {
    memref.store %x, %tiled[%i, %i] : !tiled
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @k() kernel {
    // expected-error @+1 {{may lead before the buffer's start}}
    %buffer = memref.alloca() : memref<8xf32, affine_map<(i) -> (i mod 4 - 1, i floordiv 4)>>
    gpu.return
  }
}
