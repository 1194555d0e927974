// RUN: lowerdeck-opt %s --lower-small-floats=chip=sm_80 | FileCheck %s --check-prefixes=CHECK,EMULATED
// RUN: lowerdeck-opt %s --lower-small-floats=chip=gfx942 | FileCheck %s --check-prefixes=CHECK,EMULATED
// RUN: lowerdeck-opt %s --lower-small-floats=chip=sm_90 | FileCheck %s --check-prefixes=CHECK,NVVM
// RUN: lowerdeck-opt %s --lower-small-floats=chip=gfx950 | FileCheck %s --check-prefixes=CHECK,ROCDL

gpu.module @kernels {
  // CHECK-LABEL:  func.func @root
  // EMULATED-NOT: {{llvm\.|arith\.extf}}
  // NVVM:         "llvm.nvvm.e4m3x2.to.f16x2.rn"
  // ROCDL:        arith.extf %arg0 : f8E4M3FN to f32
  // CHECK:        math.sqrt %{{.*}} : f32
  // EMULATED-NOT: {{llvm\.|arith\.truncf}}
  // NVVM:         "llvm.nvvm.ff.to.e4m3x2.rn"
  // ROCDL:        arith.truncf %{{.*}} : f32 to f8E4M3FN
  // CHECK:        return
  func.func @root(%x: f8E4M3FN) -> f8E4M3FN {
    %r = math.sqrt %x : f8E4M3FN
    return %r : f8E4M3FN
  }

  // CHECK-LABEL: func.func @unchanged
  // CHECK-NEXT:  arith.select
  // CHECK-NEXT:  math.sqrt %arg3 : f16
  // CHECK-NEXT:  return
  func.func @unchanged(%p: i1, %a: f8E5M2, %b: f8E5M2, %h: f16) -> (f8E5M2, f16) {
    %moved = arith.select %p, %a, %b : f8E5M2
    %root = math.sqrt %h : f16
    return %moved, %root : f8E5M2, f16
  }
}
