// RUN: lowerdeck-opt %s --lower-to-nvvm --serialize-kernels=chip=sm_90 | FileCheck %s --check-prefixes=CHECK,NVVM
// RUN: lowerdeck-opt %s --lower-to-rocdl --serialize-kernels=chip=gfx942 | FileCheck %s --check-prefixes=CHECK,ROCDL
// RUN: lowerdeck-opt %s --serialize-kernels --verify-diagnostics

// CHECK-NOT: gpu.module
// CHECK: gpu.binary @kernels
// NVVM-SAME: #nvvm.target<chip = "sm_90">, assembly = "{{.*}}.visible .entry clear(
// ROCDL-SAME: #rocdl.target<chip = "gfx942">, bin = "\7FELF
// CHECK: gpu.launch_func @kernels::@clear
module attributes {gpu.container_module} {
  gpu.module @kernels {
    // expected-error @below {{run 'lower-to-nvvm' before 'serialize-kernels'}}
    gpu.func @clear(%out: memref<f32>) kernel {
      %zero = arith.constant 0.0 : f32
      memref.store %zero, %out[] : memref<f32>
      gpu.return
    }
  }
  func.func @main(%out: memref<f32>) {
    %c1 = arith.constant 1 : index
    gpu.launch_func @kernels::@clear blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) args(%out : memref<f32>)
    return
  }
}
