// RUN: lowerdeck-opt %s --split-input-file --lower-to-loops --verify-diagnostics | FileCheck %s

gpu.module @kernels {
  // CHECK-LABEL: gpu.func @copy
  // CHECK:       %[[ROWS:.*]] = memref.dim %arg0
  // CHECK:       scf.for %[[I:.*]] = %{{.*}} to %[[ROWS]]
  // CHECK:       scf.for %[[J:.*]] = %{{.*}} to %c4
  // CHECK-NEXT:  %[[V:.*]] = memref.load %arg0[%[[I]], %[[J]]]
  // CHECK-NEXT:  memref.store %[[V]], %arg1[%[[I]], %[[J]]]
  gpu.func @copy(%from: memref<?x4xf32, strided<[9, 2]>>, %to: memref<?x4xf32>) kernel {
    memref.copy %from, %to : memref<?x4xf32, strided<[9, 2]>> to memref<?x4xf32>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @shared_among_threads
  // CHECK:       gpu.thread_id x
  // CHECK:       scf.for
  // CHECK:       memref.store
  // CHECK-NEXT:  }
  // CHECK-NEXT:  gpu.barrier
  gpu.func @shared_among_threads(%x: f32, %out: memref<100xf32>) kernel {
    scf.forall (%i) in (100) {
      memref.store %x, %out[%i] : memref<100xf32>
    } {mapping = [#gpu.thread<x>]}
    gpu.return
  }

  // CHECK-LABEL: gpu.func @linalg_and_affine
  // CHECK-NOT:   {{linalg\.|affine\.|gpu\.thread_id}}
  // CHECK:       gpu.return
  gpu.func @linalg_and_affine(%x: f32, %out: memref<100xf32>) kernel {
    linalg.fill ins(%x : f32) outs(%out : memref<100xf32>)
    affine.for %i = 0 to 50 {
      affine.store %x, %out[%i * 2] : memref<100xf32>
    }
    gpu.return
  }
}

// CHECK-LABEL: func.func @host
// CHECK-NEXT:  memref.copy
func.func @host(%from: memref<4xf32>, %to: memref<4xf32>) {
  memref.copy %from, %to : memref<4xf32> to memref<4xf32>
  return
}

// -----

gpu.module @kernels {
  gpu.func @warps() kernel {
    // expected-error @+1 {{scf.forall can be mapped to blocks, warps, threads or lanes}}
    scf.forall (%i) in (4) {
    } {mapping = [#gpu.warp<linear_dim_0>, #gpu.mask<0x33>]}
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @threads_inside_warps(%x: memref<4x32xindex>) kernel {
    // expected-note @+1 {{this is the outer loop}}
    scf.forall (%i) in (4) {
      // expected-error @+1 {{mapped to #gpu.thread cannot be inside one mapped to #gpu.warp}}
      scf.forall (%j) in (32) {
        memref.store %i, %x[%i, %j] : memref<4x32xindex>
      } {mapping = [#gpu.thread<x>]}
    } {mapping = [#gpu.warp<x>]}
    gpu.return
  }
}
