// RUN: lowerdeck-opt %s --split-input-file --lower-subgroup-mma=chip=sm_80 --verify-diagnostics | FileCheck %s --check-prefix NVVM
// RUN: lowerdeck-opt %s --split-input-file --lower-subgroup-mma=chip=gfx942 --verify-diagnostics | FileCheck %s --check-prefix ROCDL

!halves = !gpu.mma_matrix<16x16xf16, "COp">
gpu.module @kernels {
  // NVVM-LABEL:   gpu.func @maximum
  // NVVM:         gpu.subgroup_mma_load_matrix
  // NVVM-COUNT-4: arith.maximumf %{{.*}} : vector<2xf16>
  // NVVM:         gpu.subgroup_mma_store_matrix

  // ROCDL-LABEL:   gpu.func @maximum
  // ROCDL-COUNT-4: memref.load
  // ROCDL:         arith.maximumf %{{.*}} : vector<4xf16>
  // ROCDL-COUNT-4: memref.store
  gpu.func @maximum(%x: memref<16x16xf16>, %i: index) kernel attributes {known_block_size = array<i32: 64, 1, 1>} {
    %a = gpu.subgroup_mma_load_matrix %x[%i, %i] {leadDimension = 16 : index} : memref<16x16xf16> -> !halves
    %m = gpu.subgroup_mma_elementwise maxf %a, %a : (!halves, !halves) -> !halves
    gpu.subgroup_mma_store_matrix %m, %x[%i, %i] {leadDimension = 16 : index} : !halves, memref<16x16xf16>
    gpu.return
  }

  // The block may have 32 threads, so 32 lanes hold the matrix.
  // ROCDL-LABEL: gpu.func @any_block
  // ROCDL:       vector.broadcast %{{.*}} : f16 to vector<8xf16>
  gpu.func @any_block(%x: f16) kernel {
    %a = gpu.subgroup_mma_constant_matrix %x : !halves
    gpu.return
  }
}

// -----

!halves = !gpu.mma_matrix<16x16xf16, "COp">
gpu.module @kernels {
  func.func @integer_kind(%a: !halves) {
    // expected-error @+1 {{an elementwise addi of these operands cannot give}}
    %w = gpu.subgroup_mma_elementwise addi %a, %a : (!halves, !halves) -> !halves
    return
  }
}

// -----

gpu.module @kernels {
  gpu.func @too_wide(%x: f32) kernel {
    // expected-error @+1 {{32 lanes cannot hold}}
    %a = gpu.subgroup_mma_constant_matrix %x : !gpu.mma_matrix<8x128xf32, "COp">
    gpu.return
  }
}
