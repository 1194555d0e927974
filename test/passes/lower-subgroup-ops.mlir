// RUN: lowerdeck-opt %s --lower-subgroup-ops=chip=sm_90 | FileCheck %s --check-prefixes=CHECK,NVVM
// RUN: lowerdeck-opt %s --lower-subgroup-ops=chip=gfx942 | FileCheck %s --check-prefixes=CHECK,ROCDL

gpu.module @kernels {
  // CHECK-LABEL:   gpu.func @two_words
  // NVVM-COUNT-2:  nvvm.shfl.sync bfly
  // ROCDL-COUNT-2: rocdl.ds_swizzle
  // CHECK:         arith.bitcast %{{.*}} : i64 to f64
  gpu.func @two_words(%x: f64) kernel {
    %one = arith.constant 1 : i32
    %width = arith.constant 32 : i32
    %r, %valid = gpu.shuffle xor %x, %one, %width : f64
    gpu.return
  }

  // CHECK-LABEL:   gpu.func @known_block
  // CHECK-NOT:     scf.
  // NVVM-COUNT-5:  nvvm.shfl.sync bfly
  // ROCDL-COUNT-5: rocdl.ds_swizzle
  // ROCDL:         rocdl.ds_bpermute
  // NVVM:          memref.alloc() : memref<8xf32, #gpu.address_space<workgroup>>
  // ROCDL:         memref.alloc() : memref<4xf32, #gpu.address_space<workgroup>>
  // CHECK:         gpu.barrier
  // CHECK-NOT:     {{scf\.|gpu\.barrier}}
  // CHECK:         gpu.return
  gpu.func @known_block(%x: f32) kernel attributes {known_block_size = array<i32: 256, 1, 1>} {
    %r = gpu.all_reduce add %x {} : (f32) -> f32
    gpu.return
  }

  // CHECK-LABEL: gpu.func @one_subgroup
  // CHECK-NOT:   {{memref\.alloc|gpu\.barrier}}
  // CHECK:       gpu.return
  gpu.func @one_subgroup(%x: f32) kernel attributes {known_block_size = array<i32: 32, 1, 1>} {
    %r = gpu.all_reduce add %x uniform {} : (f32) -> f32
    gpu.return
  }

  // CHECK-LABEL: gpu.func @divergent
  // NVVM:        llvm.nvvm.activemask
  // ROCDL:       rocdl.ballot
  gpu.func @divergent(%x: f32, %n: index) kernel {
    %t = gpu.thread_id x
    %inside = arith.cmpi ult, %t, %n : index
    scf.if %inside {
      %r = gpu.subgroup_reduce add %x : (f32) -> f32
    }
    gpu.return
  }

  // CHECK-LABEL: gpu.func @size
  // NVVM-NEXT:   arith.constant 32 : index
  // ROCDL-NEXT:  arith.constant 64 : index
  gpu.func @size() kernel {
    %size = gpu.subgroup_size : index
    gpu.return
  }
}
