// RUN: lowerdeck-opt %s --lower-dynamic-shared-memory=chip=sm_90 | FileCheck %s --check-prefixes=CHECK,NVVM
// RUN: lowerdeck-opt %s --lower-dynamic-shared-memory=chip=gfx942 | FileCheck %s --check-prefixes=CHECK,ROCDL

!pool = memref<?xi8, #gpu.address_space<workgroup>>

// CHECK-LABEL: gpu.module @kernels
// CHECK-NEXT:  memref.global @__dynamic_shared_memory__ : memref<0xi8, #gpu.address_space<workgroup>> {alignment = 256 : i64}
gpu.module @kernels {
  // CHECK-LABEL: gpu.func @asks_for_the_size
  // CHECK-NEXT:  %[[BASE:.*]] = memref.get_global @__dynamic_shared_memory__
  // NVVM-NEXT:   %[[BYTES:.*]] = llvm.call_intrinsic "llvm.nvvm.read.ptx.sreg.dynamic_smem_size"
  // ROCDL-NEXT:  %[[PACKET:.*]] = llvm.call_intrinsic "llvm.amdgcn.dispatch.ptr"
  // ROCDL-NEXT:  %[[FIELD:.*]] = llvm.getelementptr %[[PACKET]][28]
  // ROCDL-NEXT:  %[[BYTES:.*]] = llvm.load %[[FIELD]]
  // CHECK-NEXT:  %[[SIZE:.*]] = arith.index_castui %[[BYTES]]
  // CHECK:       %[[POOL:.*]] = memref.view %[[BASE]][%c0][%[[SIZE]]]
  // CHECK-NEXT:  memref.dim %[[POOL]]
  gpu.func @asks_for_the_size(%axis: index) kernel {
    %pool = gpu.dynamic_shared_memory : !pool
    %size = memref.dim %pool, %axis : !pool
    gpu.return
  }

  // CHECK-LABEL: gpu.func @only_takes_views
  // CHECK-NOT:   llvm.call_intrinsic
  gpu.func @only_takes_views(%at: index) kernel attributes {lowerdeck.shared_alignment = 256} {
    %pool = gpu.dynamic_shared_memory : !pool
    %aligned = memref.assume_alignment %pool, 256 : !pool
    %tile = memref.view %aligned[%at][] : !pool to memref<4xf32, #gpu.address_space<workgroup>>
    gpu.return
  }
}

// CHECK-LABEL: gpu.module @without_a_pool
// CHECK-NOT:   memref.global
gpu.module @without_a_pool {
}
