// RUN: lowerdeck-opt %s --lower-to-nvvm='chip=sm_80 opt-level=0' | FileCheck %s --check-prefixes=CHECK,NVVM
// RUN: lowerdeck-opt %s --lower-to-rocdl='chip=gfx1100 opt-level=0' | FileCheck %s --check-prefixes=CHECK,ROCDL
// RUN: lowerdeck-opt %s --lower-to-nvvm='opt-level=0 last-stage=legalize' | lowerdeck-opt --lower-to-nvvm='first-stage=matrix' | FileCheck %s --check-prefixes=CHECK,NVVM
// RUN: not lowerdeck-opt %s --lower-to-nvvm=chip=gfx942 2>&1 | FileCheck %s --check-prefix=VENDOR

// Host code stays as it is, but for the launch, which now asks for the pool.
// CHECK-LABEL: func.func @main(%arg0: memref<64xf32>)
// CHECK: %[[BYTES:.*]] = arith.constant 256 : i32
// CHECK: gpu.launch_func {{.*}} dynamic_shared_memory_size %[[BYTES]]
// CHECK: llvm.func @main_kernel
// CHECK-SAME: lowerdeck.shared_bytes = 256
// NVVM: nvvm.read.ptx.sreg.tid.x
// NVVM: nvvm.barrier
// ROCDL: rocdl.workitem.id.x
// ROCDL: rocdl.{{.*}}barrier
// CHECK-NOT: free

// VENDOR: error: lower-to-nvvm cannot target gfx942; use lower-to-rocdl

func.func @main(%data: memref<64xf32>) {
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {
    %c63 = arith.constant 63 : index
    %tile = memref.alloc() : memref<64xf32, 3>
    %mine = memref.load %data[%tx] : memref<64xf32>
    memref.store %mine, %tile[%tx] : memref<64xf32, 3>
    gpu.barrier
    %mirror = arith.subi %c63, %tx : index
    %theirs = memref.load %tile[%mirror] : memref<64xf32, 3>
    memref.store %theirs, %data[%tx] : memref<64xf32>
    memref.dealloc %tile : memref<64xf32, 3>
    gpu.terminator
  }
  return
}
