// RUN: rm -rf %t && mkdir %t && cd %t

// The outputs are the arguments that may be written, or else the results.
// RUN: lowerdeck run %s --target gfx942 --input 3xf32=1,2,3 --input 2 --input 3xf32=0 \
// RUN:   | FileCheck %s --check-prefix=PRINTED
// PRINTED-NOT: x:
// PRINTED: y: 3xf32=[2.0 4.0 6.0]

// A bundle needs no target, and saved outputs read back as inputs and expectations.
// RUN: lowerdeck compile %s --target sm_90 --emit bundle -o scale.bundle
// RUN: lowerdeck run scale.bundle --device sim --input 9xf32=random --input 1 --input 9xf32=0 \
// RUN:   --output @y.npy --output x=@x.npy
// RUN: lowerdeck run scale.bundle --device sim --kernel scale --grid 9 --block 1 --shuffle 1 \
// RUN:   --input @y.npy --input 1.001 --input 9xf32=0 --expected-output @x.npy --rtol 0.002

// RUN: not lowerdeck run scale.bundle --device sim --input 3xf32=1,2,3 --input 2 --input 3xf32=0 \
// RUN:   --expected-output 3xf32=2,5,6 2>&1 | FileCheck %s --check-prefix=WRONG
// WRONG: error: output 'y': 1 of 3 elements differ; the first, at [1], is 4.0 where 5.0 was expected

// RUN: not lowerdeck run %s --target gfx1100 --input 3xf32=1 --input 2 --input 2xf32=0 2>&1 \
// RUN:   | FileCheck %s --check-prefix=FAULT
// FAULT: run.mlir:{{[0-9]+}}:7: error: out-of-bounds: {{.*}} of argument 'y' (8 bytes)
// FAULT-NEXT: memref.store %scaled

// RUN: not lowerdeck run scale.bundle --device sim 2>&1 | FileCheck %s --check-prefix=DYNAMIC
// DYNAMIC: error: argument 'x' (memref<?xf32>) has no static shape, so it needs an input, such as --input 64xf32=random

// RUN: not lowerdeck run scale.bundle --target sm_80 2>&1 | FileCheck %s --check-prefix=CHIP
// CHIP: error: scale.bundle is a bundle for sm_90, not sm_80

// RUN: not lowerdeck run %s --target sm_90 --kernel scale 2>&1 | FileCheck %s --check-prefix=SHAPE
// SHAPE: error: --kernel needs --grid and --block

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @scale(%x: memref<?xf32>, %factor: f32, %y: memref<?xf32>) kernel {
      %i = gpu.block_id x
      %value = memref.load %x[%i] : memref<?xf32>
      %scaled = arith.mulf %value, %factor : f32
      memref.store %scaled, %y[%i] : memref<?xf32>
      gpu.return
    }
  }
  func.func @main(%x: memref<?xf32>, %factor: f32, %y: memref<?xf32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %n = memref.dim %x, %c0 : memref<?xf32>
    gpu.launch_func @kernels::@scale blocks in (%n, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%x : memref<?xf32>, %factor : f32, %y : memref<?xf32>)
    return
  }
}
