// RUN: lowerdeck-opt %s --lower-math=chip=sm_90 | FileCheck %s --check-prefixes=CHECK,NVVM
// RUN: lowerdeck-opt %s --lower-math=chip=gfx942 | FileCheck %s --check-prefixes=CHECK,ROCDL

// CHECK-LABEL: gpu.module @native
// CHECK-NOT:   llvm.func
gpu.module @native {
  // CHECK: llvm.intr.maximum(%{{.*}}) : (vector<4xf16>, vector<4xf16>) -> vector<4xf16>
  // CHECK: llvm.intr.fma(%arg1, %arg1, %arg1) {fastmathFlags = #llvm.fastmath<nnan>}
  // NVVM:  "llvm.nvvm.rsqrt.approx.f"
  // ROCDL: "llvm.amdgcn.rsq"
  // CHECK: llvm.fptrunc %{{.*}} : f32 to bf16
  // CHECK: arith.truncf %{{.*}} : f32 to f16
  gpu.func @k(%v: vector<2x2xf16>, %x: f32) kernel {
    %m = arith.maximumf %v, %v : vector<2x2xf16>
    %f = math.fma %x, %x, %x fastmath<nnan> : f32
    %r = math.rsqrt %f : f32
    %b = arith.truncf %r : f32 to bf16
    %h = arith.truncf %r : f32 to f16
    gpu.return
  }
}

// CHECK-LABEL: gpu.module @library
gpu.module @library {
  // CHECK:         llvm.fpext %arg0 : vector<2xf16> to vector<2xf32>
  // NVVM-COUNT-2:  llvm.call @__nv_sinf
  // ROCDL-COUNT-2: llvm.call @__ocml_sin_f32
  // NVVM:          llvm.call @__nv_fast_sinf
  // ROCDL:         llvm.call @__ocml_native_sin_f32
  // NVVM:          llvm.call @__nv_sin(
  // ROCDL:         llvm.call @__ocml_sin_f64
  gpu.func @k(%v: vector<2xf16>, %x: f32, %d: f64) kernel {
    %a = math.sin %v : vector<2xf16>
    %b = math.sin %x fastmath<afn> : f32
    %c = llvm.intr.sin(%d) : (f64) -> f64
    gpu.return
  }
}

// CHECK-LABEL: func.func @host
// CHECK-NEXT:  math.sin
func.func @host(%x: f32) -> f32 {
  %r = math.sin %x : f32
  return %r : f32
}
