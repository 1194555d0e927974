// RUN: lowerdeck-opt %s --annotate-arguments | FileCheck %s

#entry = {kernel = "general", preconditions = [
  {quantity = "base", relation = "multiple_of", bound = 16, argument = 0},
  {quantity = "overlaps", relation = "equals", bound = 0, argument = 0},
  {quantity = "overlaps", relation = "equals", bound = 0, argument = 1}
]}

gpu.module @kernels {
  // CHECK: @alone(%arg0: memref<f32> {llvm.align = 16 : i64, llvm.noalias, llvm.readonly}, %arg1: memref<f32> {llvm.noalias})
  gpu.func @alone(%x: memref<f32>, %out: memref<f32>) kernel attributes {lowerdeck.entry = #entry} {
    %v = memref.load %x[] : memref<f32>
    memref.store %v, %out[] : memref<f32>
    gpu.return
  }

  // With noalias, LLVM would keep %out in a register across the barrier.
  // CHECK: @together(%arg0: memref<f32> {{{.*}}llvm.readonly}, %arg1: memref<f32>)
  gpu.func @together(%x: memref<f32>, %out: memref<f32>) kernel attributes {lowerdeck.entry = #entry} {
    %v = memref.load %x[] : memref<f32>
    gpu.barrier
    memref.store %v, %out[] : memref<f32>
    gpu.return
  }

  // CHECK: @general(%arg0: memref<f32>) kernel
  gpu.func @general(%x: memref<f32>) kernel {
    gpu.return
  }
}
