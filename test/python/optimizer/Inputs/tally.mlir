// Each block counts its share of a grid-stride loop, and adds the counts to its own place.
!counts = memref<16xi32, #gpu.address_space<workgroup>>
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @tally(%x: memref<?xi32>, %out: memref<?xi32>)
        workgroup(%counts: !counts) kernel {
      %c0 = arith.constant 0 : index
      %c16 = arith.constant 16 : index
      %c0_i32 = arith.constant 0 : i32
      %c1_i32 = arith.constant 1 : i32
      %c15_i32 = arith.constant 15 : i32
      %t = gpu.thread_id x
      %0 = arith.cmpi slt, %t, %c16 : index
      scf.if %0 {
        memref.store %c0_i32, %counts[%t] : !counts
      }
      gpu.barrier
      %1 = gpu.global_id x
      %2 = memref.dim %x, %c0 : memref<?xi32>
      %3 = gpu.block_dim x
      %4 = gpu.grid_dim x
      %5 = arith.muli %3, %4 : index
      scf.for %i = %1 to %2 step %5 {
        %6 = memref.load %x[%i] : memref<?xi32>
        %7 = arith.andi %6, %c15_i32 : i32
        %8 = arith.index_cast %7 : i32 to index
        %old = memref.atomic_rmw addi %c1_i32, %counts[%8] : (i32, !counts) -> i32
      }
      gpu.barrier
      %9 = gpu.block_id x
      %10 = arith.muli %9, %c16 : index
      %slot = arith.addi %10, %t : index
      %11 = arith.cmpi slt, %t, %c16 : index
      %12 = memref.dim %out, %c0 : memref<?xi32>
      %13 = arith.cmpi slt, %slot, %12 : index
      %inside = arith.andi %11, %13 : i1
      scf.if %inside {
        %14 = memref.load %counts[%t] : !counts
        %old1 = memref.atomic_rmw addi %14, %out[%slot] : (i32, memref<?xi32>) -> i32
      }
      gpu.return
    }
  }
  func.func @main(%x: memref<?xi32>, %out: memref<?xi32>) {
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %c128 = arith.constant 128 : index
    gpu.launch_func @kernels::@tally blocks in (%c3, %c1, %c1) threads in (%c128, %c1, %c1)
        args(%x : memref<?xi32>, %out : memref<?xi32>)
    return
  }
}
