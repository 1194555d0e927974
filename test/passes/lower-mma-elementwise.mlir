// RUN: lowerdeck-opt %s --split-input-file --lower-mma-elementwise --verify-diagnostics | FileCheck %s

!halves = !gpu.mma_matrix<16x16xf16, "COp">
gpu.module @kernels {
  // CHECK-LABEL:   func.func @maximum
  // CHECK-COUNT-4: arith.maximumf %{{.*}} : vector<2xf16>
  // CHECK:         gpu.subgroup_mma_store_matrix
  func.func @maximum(%a: !halves, %out: memref<16x16xf16>, %i: index) {
    %m = gpu.subgroup_mma_elementwise maxf %a, %a : (!halves, !halves) -> !halves
    gpu.subgroup_mma_store_matrix %m, %out[%i, %i] {leadDimension = 16 : index} : !halves, memref<16x16xf16>
    return
  }
}

// -----

!halves = !gpu.mma_matrix<16x16xf16, "COp">
gpu.module @kernels {
  func.func @widen(%a: !halves) {
    // expected-error @+1 {{cannot lower an elementwise extf}}
    %w = gpu.subgroup_mma_elementwise extf %a : (!halves) -> !gpu.mma_matrix<16x16xf32, "COp">
    return
  }
}
