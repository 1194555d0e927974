// RUN: lowerdeck-opt %s --split-input-file --lower-hopper-ops=chip=sm_90a | FileCheck %s

!group = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>, num_barriers = 3>

// CHECK-LABEL: gpu.func @mbarriers
// CHECK:       %[[MEMORY:.*]] = memref.alloc() : memref<3xi64, #gpu.address_space<workgroup>>
// CHECK:       memref.extract_aligned_pointer_as_index %[[MEMORY]]
// CHECK:       scf.if
// CHECK:         nvvm.mbarrier.init
// CHECK-NEXT:  }
// CHECK:       %[[TOKEN:.*]] = nvvm.mbarrier.arrive %{{.*}} -> i64
// CHECK:       nvvm.mbarrier.test.wait %{{.*}}, %[[TOKEN]]
// CHECK:       nvvm.mbarrier.arrive.nocomplete
// CHECK:       nvvm.mbarrier.arrive.expect_tx
// CHECK:       scf.while
// CHECK-NEXT:    nvvm.mbarrier.try_wait
// CHECK-NOT:   nvgpu
// CHECK:       gpu.return
gpu.module @kernels {
  gpu.func @mbarriers(%n: index, %flag: i1) kernel {
    %group = nvgpu.mbarrier.create -> !group
    nvgpu.mbarrier.init %group[%n], %n, predicate = %flag : !group
    %token = nvgpu.mbarrier.arrive %group[%n] : !group -> !nvgpu.mbarrier.token
    %done = nvgpu.mbarrier.test.wait %group[%n], %token : !group, !nvgpu.mbarrier.token
    %early = nvgpu.mbarrier.arrive.nocomplete %group[%n], %n : !group -> !nvgpu.mbarrier.token
    nvgpu.mbarrier.arrive.expect_tx %group[%n], %n : !group
    nvgpu.mbarrier.try_wait.parity %group[%n], %flag, %n : !group
    %address = nvgpu.mbarrier.get %group[%n] : !group -> i32
    gpu.return
  }
}

// -----

!group = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
!swizzled = !nvgpu.tensormap.descriptor<tensor = memref<8x32xf32, 3>, swizzle = swizzle_128b,
                                        l2promo = none, oob = zero, interleave = none>
!plain = !nvgpu.tensormap.descriptor<tensor = memref<16xf32, 3>, swizzle = none,
                                     l2promo = none, oob = zero, interleave = none>

// Each buffer gets the alignment that its copy needs, and the launch follows the kernel's type.
// CHECK-LABEL: gpu.func @copies
// CHECK-SAME:  (%[[FROM:.*]]: !llvm.ptr, %[[TO:.*]]: !llvm.ptr,
// CHECK-DAG:   memref.assume_alignment %{{.*}}, 1024 : memref<8x32xf32, 3>
// CHECK-DAG:   memref.assume_alignment %{{.*}}, 128 : memref<16xf32, 3>
// CHECK:       nvvm.prefetch tensormap, %[[FROM]]
// CHECK:       nvvm.cp.async.bulk.tensor.shared.cluster.global %{{.*}}, %[[FROM]], %{{.*}} multicast_mask
// CHECK:       nvvm.cp.async.bulk.tensor.global.shared.cta %[[TO]],
// CHECK-LABEL: func.func @launch
// CHECK:       gpu.launch_func {{.*}} args(%{{.*}} : !llvm.ptr, %{{.*}} : !llvm.ptr,
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @copies(%from: !swizzled, %to: !plain, %n: index, %mask: i16)
        workgroup(%tile: memref<8x32xf32, 3>, %row: memref<16xf32, 3>) kernel {
      %group = nvgpu.mbarrier.create -> !group
      nvgpu.tma.fence.descriptor %from : !swizzled
      nvgpu.tma.prefetch.descriptor %from : !swizzled
      nvgpu.tma.async.load %from[%n, %n], %group[%n] to %tile multicast_mask = %mask
          : !swizzled, !group -> memref<8x32xf32, 3>
      nvgpu.tma.async.store %row to %to[%n] : memref<16xf32, 3> -> !plain
      gpu.return
    }
  }
  func.func @launch(%from: !swizzled, %to: !plain, %n: index, %mask: i16) {
    gpu.launch_func @kernels::@copies blocks in (%n, %n, %n) threads in (%n, %n, %n)
        args(%from : !swizzled, %to : !plain, %n : index, %mask : i16)
    return
  }
}

// -----

!lhs = !nvgpu.warpgroup.descriptor<tensor = memref<128x32xbf16, 3>>
!rhs = !nvgpu.warpgroup.descriptor<tensor = memref<32x8xbf16, 3>>
!sums = !nvgpu.warpgroup.accumulator<fragmented = vector<128x8xf32>>

// Two steps of 16 for each 64 rows. The accumulator keeps its place in the loop.
// CHECK-LABEL: func.func @multiply(%{{.*}}: i64, %{{.*}}: i64,
// CHECK:       scf.for {{.*}} -> (!llvm.struct<(struct<(f32, f32, f32, f32)>, struct<(f32, f32, f32, f32)>)>)
// CHECK:         nvvm.wgmma.fence.aligned
// CHECK-COUNT-4: nvvm.wgmma.mma_async {{.*}} <m = 64, n = 8, k = 16>, {{.*}}<bf16>{{.*}}<row>]{{.*}}<col>]
// CHECK-NEXT:    nvvm.wgmma.commit.group.sync.aligned
// CHECK-NEXT:    nvvm.wgmma.wait.group.sync.aligned 1
// CHECK:       nvvm.wgmma.wait.group.sync.aligned 0
// CHECK-COUNT-8: memref.store
// CHECK-NEXT:  return
gpu.module @kernels {
  func.func @multiply(%lhs: !lhs, %rhs: !rhs, %n: index, %out: memref<128x8xf32>) {
    %zeros = nvgpu.warpgroup.mma.init.accumulator -> !sums
    %total = scf.for %i = %n to %n step %n iter_args(%sums = %zeros) -> !sums {
      %next = nvgpu.warpgroup.mma %lhs, %rhs, %sums : !lhs, !rhs, !sums -> !sums
      scf.yield %next : !sums
    }
    nvgpu.warpgroup.mma.store %total, %out : !sums to memref<128x8xf32>
    return
  }
}

// -----

// The conversion lowers nvgpu's other ops itself.
// CHECK-LABEL: gpu.func @untouched
// CHECK-NEXT:  nvgpu.device_async_create_group
// CHECK-NEXT:  nvgpu.device_async_wait
gpu.module @kernels {
  gpu.func @untouched() kernel {
    %group = nvgpu.device_async_create_group
    nvgpu.device_async_wait %group
    gpu.return
  }
}
